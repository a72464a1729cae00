// Command selfsubmit submits its own topology, whose spout writes a word to a file.
//
//	selfsubmit FILE WORD [OTHER WORD FOR THE WORKERS]
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/gale/gale/client"
	"github.com/gale/gale/topology"
)

func main() {
	file, word := os.Args[1], os.Args[2]
	t := topology.New()
	t.Spout(word, func() topology.Spout { return writer{file, word} })
	opts := client.Options{ConfigFile: os.Getenv("CONFIG"), Conf: map[string]any{"topology.max.spout.pending": 7}}
	if len(os.Args) > 3 {
		opts.Args = []string{file, os.Args[3]}
	}
	if err := client.Submit(context.Background(), word, t, opts); err != nil {
		fmt.Println("Submit returned:", err)
		os.Exit(1)
	}
}

type writer struct{ file, word string }

func (w writer) Open(task *topology.Task) error {
	return os.WriteFile(w.file, fmt.Append(nil, w.word, " ", task.Conf()["topology.max.spout.pending"]), 0o644)
}

func (writer) Next(ctx context.Context, _ *topology.SpoutCollector) error {
	<-ctx.Done()
	return nil
}
