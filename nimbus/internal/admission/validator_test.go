package admission

import (
	"context"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestTheStrictValidatorRefusesDots(t *testing.T) {
	strict := Policy{Conf: conf.Config{conf.TopologyValidator.Name: "org.apache.storm.nimbus.StrictTopologyValidator"}}
	for want, names := range map[string][4]string{
		"": {"t", "s", "b", "x"}, `topology name "t.1"`: {"t.1", "s", "b", "x"}, `spout name "s.1"`: {"t", "s.1", "b", "x"},
		`bolt name "b.1"`: {"t", "s", "b.1", "x"}, `stream name "x.1"`: {"t", "s", "b", "x.1"},
	} {
		args := storm.SubmitArgs{Name: names[0], Topology: storm.StormTopology{
			Spouts: map[string]storm.SpoutSpec{names[1]: {}},
			Bolts:  map[string]storm.Bolt{names[2]: {Common: storm.ComponentCommon{Streams: map[string]storm.StreamInfo{names[3]: {}}}}},
		}}
		if err := strict.runValidator(&args); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", names, err)
		}
		if err := (Policy{}).runValidator(&args); err != nil {
			t.Errorf("without a validator: %v", err)
		}
	}
}

// A labellingValidator notes the configuration that it is shown, and adds a key.
type labellingValidator struct{ shown conf.Config }

func (v *labellingValidator) Validate(_ context.Context, args *storm.SubmitArgs) (err error) {
	v.shown, err = stormwire.ParseConf(args.JSONConf)
	if err != nil {
		return err
	}
	return setConf(args, conf.Merge(v.shown, conf.Config{"label": "checked"}))
}

func TestAValidatorSeesNoKeyOfTheClusterInAnUpdate(t *testing.T) {
	p, old, jar := admit(t, nil, `{"own": 1, "drpc.port": 99, "topology.message.timeout.secs": 30}`)
	class := &labellingValidator{}
	p.Conf, p.Validator = conf.Merge(p.Conf, conf.Config{conf.TopologyValidator.Name: "com.example.Own"}), class
	updated, err := p.Update(old, nil, `{"ui.port": 8080}`, jar)
	check(t, err)
	secret := conf.TransportSecret.Name
	for key, want := range map[string]bool{
		"own": true, "drpc.port": true, "topology.message.timeout.secs": true, "ui.port": true,
		"nimbus.thrift.port": false, "supervisor.slots.ports": false, secret: false,
	} {
		if _, shown := class.shown[key]; shown != want || updated.Conf[key] == nil {
			t.Errorf("%s: shown is %t, and %v is stored", key, shown, updated.Conf[key])
		}
	}
	if updated.Conf["label"] != "checked" || updated.Conf[secret] != old.Conf[secret] {
		t.Errorf("got %v", updated.Conf)
	}
}
