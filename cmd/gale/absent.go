package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// absentVerbs are those of Storm that gale lacks, with what to do instead.
var absentVerbs = map[string]string{
	"classpath":        "gale has no classes; compile Java code against org.apache.storm:storm-client from Maven",
	"server_classpath": "gale's daemons are one program with no classes; take org.apache.storm:storm-server from Maven",
	"repl":             "there is no Clojure in gale; use gale list, gale admin, or any Thrift client of Nimbus",
	"sql":              "gale compiles no SQL; write the query as a topology, and use gale submit",
	"pacemaker":        "heartbeats go straight to Nimbus; remove this daemon",
	"dev-zookeeper":    "use gale dev, which runs a whole cluster without ZooKeeper",
}

func init() {
	for name, instead := range absentVerbs {
		register(func() *cli.Command { return unsupportedVerb(name, instead) })
	}
}

// unsupportedVerb answers alike, whatever flags a script gives it.
func unsupportedVerb(name, instead string) *cli.Command {
	return &cli.Command{
		Name:            name,
		Usage:           instead,
		Hidden:          true,
		SkipFlagParsing: true,
		Action:          func(*cli.Context) error { return fmt.Errorf("%s is not part of gale: %s", name, instead) },
	}
}
