package admission

import (
	"strings"
	"testing"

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
