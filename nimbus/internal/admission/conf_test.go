package admission

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/status"
)

func TestStormsWorkersGetNoValueThatTheyDieOf(t *testing.T) {
	const spoilt = `{"topology.stats.sample.rate": 5, "topology.max.spout.pendng": 3}`
	p, stock, jar := admit(t, nil, `{"gale.runtime": "storm"}`)
	_, native, _ := admit(t, nil, spoilt)
	args, err := stock.SubmitArgs(spoilt)
	check(t, err)
	_, submitErr := p.Submit(args, jar)
	_, updateErr := p.Update(stock, nil, spoilt, jar)
	_, moveErr := p.ChangeRuntime(&Stored{native.Code, native.Conf, jar}, native.Record, "storm")
	stock.Base, err = status.Rebalance(stock.Base, storm.RebalanceOptions{TopologyConfOverrides: spoilt}, 0)
	check(t, err)
	for verb, err := range map[string]error{"submit": submitErr, "update": updateErr, "move": moveErr, "rebalance": p.Rebalance(stock.Topology, stock.Conf)} {
		if !strings.Contains(fmt.Sprint(err), "topology.stats.sample.rate: want") {
			t.Errorf("%s: got %v", verb, err)
		}
	}
	if got := p.RebalanceWarnings(stock.Topology); !strings.Contains(fmt.Sprint(got), "did you mean topology.max.spout.pending") {
		t.Errorf("got %v", got)
	}
}
