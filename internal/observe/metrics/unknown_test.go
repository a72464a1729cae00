package metrics

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

func TestTheFirstRatesAreOfThePresent(t *testing.T) {
	now := time.Unix(1000, 0)
	old := bolt(10, 1000)
	old.Workers[0].Age = time.Minute
	if r := new(Meter).Measure(old, now); r.MissingWorkers() != 1 || r.Component("b").HasCounts {
		t.Errorf("a report of a minute ago reads %+v", r.Component("b"))
	}

	hung := bolt(360, 1000)
	hung.Workers[0].Previous = bolt(300, 1000).Workers[0].Stats
	if b := new(Meter).Measure(hung, now).Component("b"); b.ExecuteRate != 0 || !b.HasCounts {
		t.Errorf("a bolt that has stopped reads %+v", b)
	}
}

func TestFailuresOfUntrackedTuplesAreTheTopologys(t *testing.T) {
	s := bolt(10, 1000)
	s.Workers[0].Stats.Tasks[0].Inputs = []gale.InputStats{{Component: "z", Executed: 1000, Acked: 750, Failed: 250}}
	if r := new(Meter).Measure(s, time.Unix(1000, 0)); r.FailRate != 25 || r.Failed != 250 || r.FailShare() != 0.25 {
		t.Errorf("%v fail a second, %v in all, which is %v", r.FailRate, r.Failed, r.FailShare())
	}
}
