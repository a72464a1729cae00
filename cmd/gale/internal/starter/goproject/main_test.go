package main

import (
	"fmt"
	"testing"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestSplit(t *testing.T) {
	result := workertest.RunBolt(t, wordCount(), "split", workertest.From("lines", topology.String("wind and rain")))
	if got := fmt.Sprint(result.Emitted("split")); got != "[[wind] [and] [rain]]" {
		t.Error(got)
	}
}

func TestCount(t *testing.T) {
	wind := workertest.From("split", topology.String("wind"))
	if got := fmt.Sprint(workertest.RunBolt(t, wordCount(), "count", wind, wind).Emitted("count")); got != "[[wind 1] [wind 2]]" {
		t.Error(got)
	}
}
