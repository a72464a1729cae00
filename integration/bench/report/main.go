// Command report writes the results of the benchmark into the docs: RESULTS PAGE CHART.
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
	if len(os.Args) != 4 {
		log.Fatal("usage: report RESULTS PAGE CHART")
	}
	if err := report(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func report(resultsPath, pagePath, chartPath string) error {
	runs, err := result.Read(resultsPath)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	r, page := index(runs), string(text)
	tables := map[string]string{
		"rates": r.rates(), "costs": r.costs("gale", true), "java-rates": r.javaRates(), "java-costs": r.costs(galeJava, false),
		"modes": r.modes(), "guarantees": r.guarantees(), "kafka": r.kafka(), "python": r.python(), "settings": r.settings(),
	}
	for name, table := range tables {
		page, err = splice(page, name, table)
		if err != nil {
			return fmt.Errorf("%s: %w", pagePath, err)
		}
	}
	chart, err := r.chart()
	if err != nil {
		return err
	}
	if len(r.absent) > 0 {
		return fmt.Errorf("%s lacks %s; run make bench to its end", resultsPath, r.absent[0])
	}
	return errors.Join(os.WriteFile(pagePath, []byte(page), 0o644), os.WriteFile(chartPath, chart, 0o644))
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
