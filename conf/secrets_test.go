package conf

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSecretsAreHiddenAndNoMore(t *testing.T) {
	for _, form := range []string{
		`{"topology.environment":{"MAPS_API_KEY":"%"}}`,
		`{"db":["redis://:%@cache:6379/0","postgres://shop:%@db/orders"]}`,
		`{"db":"jdbc:mysql://db:3306/orders?password=%;user=a@b"}`,
		`{"worker.childopts":"-Djavax.net.ssl.keyStorePassword=% -Xmx1g"}`,
		`{"home":"http://example.com:8080/@shop","storm.thrift.tokens":3}`,
	} {
		var cfg Config
		err := cfg.UnmarshalJSON([]byte(strings.ReplaceAll(form, "%", "p@ss:word")))
		if got, _ := json.Marshal(Masked(cfg)); err != nil || string(got) != strings.ReplaceAll(form, "%", Hidden) {
			t.Errorf("%s became %s, %v", form, got, err)
		}
	}
}
