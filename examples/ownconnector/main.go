// Ownconnector shows how to write a spout and a sink with the packages connector/source and connector/sink, which
// handle offsets, batching, retries and dead letters. It posts the lines of log files to a web service:
//
//	gale local ./examples/ownconnector /var/log/shop http://localhost:9000/lines
package main

import (
	"log"
	"os"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: ownconnector DIR URL")
	}
	worker.Main(declare(os.Args[1], os.Args[2]))
}

func declare(dir, url string) *topology.Topology {
	t := topology.New()
	AddLines(t, "lines", Lines{Dir: dir, Reading: connector.Reading{Fields: []string{"topic", "value"}}})
	AddWebhook(t, "post", Webhook{URL: url}).From("lines", topology.Shuffle())
	return t
}
