package admission

import (
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

func TestAProgramThatCannotResumeDropsNoStateInSilence(t *testing.T) {
	left := &cluster.Retained{TopologyID: "wc-1", Storage: gale.Storage{Lineage: "wc-1", Checkpoint: 7}}
	for _, c := range []struct {
		cfg      conf.Config
		previous *cluster.Retained
		refused  bool
	}{
		{conf.Config{}, left, true},
		{conf.Config{}, nil, false},
		{conf.Config{conf.CheckpointFresh.Name: true}, left, false},
		{conf.Config{conf.ProgramResumes.Name: true}, left, false},
	} {
		s := &Submission{Record: cluster.Record{Runtime: cluster.NativeRuntime, Platforms: []string{"linux/amd64"}}, Conf: c.cfg}
		if err := s.PlaceCheckpoints("wc-2", nil, c.previous); (err != nil) != c.refused {
			t.Errorf("%v after %v: %v", c.cfg, c.previous, err)
		}
	}
}
