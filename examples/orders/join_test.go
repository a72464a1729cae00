package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestJoin(t *testing.T) {
	got := workertest.RunBolt(t, orders(time.Hour), "join",
		workertest.From("payments", topology.Int(1), topology.Int(70)),
		workertest.From("orders", topology.Int(2), topology.Int(5)),
		workertest.From("orders", topology.Int(2), topology.Int(5)),
		workertest.From("orders", topology.Int(1), topology.Int(100)),
	)
	if s := fmt.Sprint(got.Emitted("join"), got.EmittedOn("join", "unmatched"), got.Acked); s != "[[1 30]] [[2 orders]] 4" {
		t.Error(s)
	}
}

func TestEveryEventIsAcked(t *testing.T) {
	if got := workertest.Run(t, orders(time.Hour), workertest.Workers(2)); got.Acked != 15 {
		t.Errorf("%d of 15 were acked", got.Acked)
	}
}
