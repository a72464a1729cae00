// Command report writes the results of the benchmark into the docs: RESULTS PAGE CHART, or -nexmark RESULTS PAGE.
// Each table replaces what stands between its two markers in the page.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gale/gale/integration/bench/result"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) != 3:
		err = errors.New("usage: report RESULTS PAGE CHART, or report -nexmark RESULTS PAGE")
	case args[0] == "-nexmark":
		_, err = rewrite(args[1], args[2], (*results).nexmarkTables)
	default:
		err = report(args[0], args[1], args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func report(resultsPath, pagePath, chartPath string) error {
	r, err := rewrite(resultsPath, pagePath, (*results).peerTables)
	if err != nil {
		return err
	}
	chart, err := r.chart()
	if err != nil {
		return err
	}
	return os.WriteFile(chartPath, chart, 0o644)
}

func (r *results) peerTables() map[string]string {
	return map[string]string{
		"rates": r.rates(), "costs": r.costs("gale"), "java-rates": r.javaRates(), "java-costs": r.costs(galeJava),
		"modes": r.modes(), "guarantees": r.guarantees(), "kafka": r.kafka(), "python": r.python(), "settings": r.settings(),
	}
}

// rewrite leaves the page as it is if a table lacks a run.
func rewrite(resultsPath, pagePath string, tables func(*results) map[string]string) (*results, error) {
	runs, err := result.Read(resultsPath)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(pagePath)
	if err != nil {
		return nil, err
	}
	r, page := index(runs), string(text)
	for name, table := range tables(r) {
		page, err = splice(page, name, table)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pagePath, err)
		}
	}
	if len(r.absent) > 0 {
		return nil, fmt.Errorf("%s lacks %s; run make bench to its end", resultsPath, r.absent[0])
	}
	return r, os.WriteFile(pagePath, []byte(page), 0o644)
}

func splice(page, name, table string) (string, error) {
	begin, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("the markers %q and %q are missing", begin, end)
	}
	return before + begin + table + end + after, nil
}
