package conf

import (
	"strings"
	"testing"
)

func TestTheEnvironmentLiesBetweenTheFileAndTheOptions(t *testing.T) {
	isolate(t)
	write(t, "conf/storm.yaml", "nimbus.seeds: [file]\nui.port: 1\ndrpc.port: 1\nlogviewer.port: 1")
	for variable, value := range map[string]string{
		"NIMBUS_SEEDS": `["a","b"]`, "UI_PORT": "2", "DRPC_PORT": "2", "LOGVIEWER_PORT": "", "STORM_ZOOKEEPER_SERVERS": "zk",
		"NIMBUS_THRIFT_MAX_BUFFER_SIZE": "4096", "TOPOLOGY_AUTO_CREDENTIALS": "x.Y", "STORM_DOASUSER": "u",
		"MY_OWN__KEY___A": "1.5", "my_ownKey": "a=b", "DB_PASSWORD": "1e5", "STORM_LOCAL_HOSTNAME": "12e3",
	} {
		t.Setenv(envPrefix+variable, value)
	}
	wantLoaded(t, Sources{Options: []string{"drpc.port=3"}}, Config{
		"nimbus.seeds": []any{"a", "b"}, "ui.port": int64(2), "drpc.port": int64(3), "logviewer.port": int64(1), "storm.zookeeper.servers": []any{"zk"},
		"nimbus.thrift.max_buffer_size": int64(4096), "topology.auto-credentials": []any{"x.Y"}, "storm.doAsUser": "u",
		"my.own_key-a": 1.5, "my.ownKey": "a=b", "db.password": "1e5", "storm.local.hostname": "12e3",
	})
	file, options, err := ForStockClient(Sources{})
	if err != nil || len(options) > 0 || strings.Join(NimbusSeeds.Get(file), " ") != "a b" || file["logviewer.port"] != int64(1) {
		t.Errorf("Storm's client gets the file %v and the options %v: %v", file, options, err)
	}
}

func TestEachKnownKeyHasAVariable(t *testing.T) {
	for _, key := range knownKeys() {
		if got := keyOfVariable(strings.ToUpper(toVariable.Replace(key))); got != key {
			t.Errorf("the variable of %s sets %s", key, got)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	isolate(t)
	t.Setenv("GALE_CONF_UI_PORT", "high")
	t.Setenv("GALE_CONF_NIMBUS_SEDS", "a")
	_, err := Load(Sources{})
	wantError(t, err, "$GALE_CONF_UI_PORT: ui.port: want a whole number")
	reports, err := ClassifyKeys(Sources{})
	if err != nil || len(reports) != 2 || reports[0].Where != "$GALE_CONF_NIMBUS_SEDS" || reports[0].Status != Misspelt || reports[1].Status != Refused {
		t.Errorf("got %+v, %v", reports, err)
	}
	t.Setenv("GALE_CONF_UI_PORT", "1")
	t.Setenv("GALE_CONF_ui_port", "2")
	_, err = Load(Sources{})
	wantError(t, err, "$GALE_CONF_UI_PORT and $GALE_CONF_ui_port both set ui.port")
}

func FuzzEnvironment(f *testing.F) {
	f.Add("UI_PORT=1")
	f.Add(`a___b={"c":[1e400]}`)
	f.Fuzz(func(t *testing.T, pair string) {
		for _, s := range envSettings([]string{envPrefix + pair}) {
			if _, err := checkSetting(s.key, s.value); s.key == "" {
				t.Errorf("%q sets no key: %v", pair, err)
			}
		}
	})
}
