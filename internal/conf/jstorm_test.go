package conf

import (
	"fmt"
	"testing"
)

func TestAFileTellsItsDialect(t *testing.T) {
	isolate(t)
	for text, want := range map[string]string{
		"storm.zookeeper.root: /jstorm":                           "/jstorm 8627 6627 6900",
		"\ufeffworker.memory.size: 1\r\nnimbus.thrift.port: 7627": "/jstorm 7627 6627 6900",
		"jstorm.log.dir: l\nsupervisor.slots.ports.base: 6800":    "/jstorm 8627 6627 6800",
		"jstorm.log.dir: l\nsupervisor.slots.ports: [7000]":       "/jstorm 8627 6627 7000",
		"worker.memory.size: 1\nnimbus.seeds: [a]":                "/storm 6627 6627 6700",
		"storm.zookeeper.root: /jstorm\ngale.dialect: storm":      "/jstorm 6627 6627 6700",
		"nimbus.host: a": "/storm 6627 6627 6700",
	} {
		c, err := Load(Sources{File: write(t, mainFile, text)})
		if got := fmt.Sprint(ZooKeeperRoot.Get(c), " ", NimbusThriftPort.Get(c), NimbusPort(c), SlotPorts(c)[0]); err != nil || got != want {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestJStormsSlotFormula(t *testing.T) {
	const giB = 1 << 30
	weights := Config{slotsCPUWeight.Name: 0.5, slotsMemoryWeight.Name: 1, workerMemorySize.Name: giB}
	got := fmt.Sprint(jstormSlots(nil, 24, 128*giB), jstormSlots(nil, 24, 17*giB), jstormSlots(nil, 2, 128*giB), jstormSlots(weights, 24, 40*giB))
	if got != "20 10 4 40" {
		t.Errorf("got %s", got)
	}
}
