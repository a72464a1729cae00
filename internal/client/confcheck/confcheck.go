// Package confcheck finds what is wrong with a configuration. [Run] checks a storm.yaml, for gale conf check.
// [IneffectiveChanges] and [IneffectiveInSubmitted] warn of a topology's keys that its workers do not read.
package confcheck

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
)

// Daemon has the checks that a daemon makes when it starts. The caller supplies them, as a client imports no daemon.
type Daemon struct {
	Name  string
	Check func(conf.Config) error
}

// Report is the result of [Run].
type Report struct {
	// Findings has one entry for each key that is set, then one for each daemon that would not start, and then one for
	// each runtime that cannot be used.
	Findings []conf.KeyReport

	text string
	// failures are the reasons why the check fails.
	failures []string
}

// String returns the findings as text for a terminal.
func (r Report) String() string { return r.text }

// Err sums up why the check fails, or returns nil.
func (r Report) Err() error {
	if len(r.failures) == 0 {
		return nil
	}
	return errors.New(strings.Join(r.failures, "; "))
}

// Run checks each key of a configuration, and then whether the named daemons, or else all, would start with it.
// An error means that the check could not be made; what it found is in the report.
func Run(sources conf.Sources, daemons []Daemon, names []string) (Report, error) {
	findings, err := conf.ClassifyKeys(sources)
	if err != nil {
		return Report{}, err
	}
	r := Report{Findings: append([]conf.KeyReport{}, findings...), text: findingsText(findings)}
	counts := map[conf.KeyStatus]int{}
	for _, f := range findings {
		counts[f.Status]++
	}
	if misspelt, refused := counts[conf.Misspelt], counts[conf.Refused]; misspelt+refused > 0 {
		r.failures = append(r.failures, fmt.Sprintf("of %d keys, %d misspelt and %d refused", len(findings), misspelt, refused))
	}
	// Every daemon would stop at a refused key, so their checks would only repeat it.
	if counts[conf.Refused] > 0 {
		return r, nil
	}
	cfg, err := conf.Load(sources)
	if err != nil {
		return Report{}, err
	}
	refusals, err := checkDaemons(cfg, daemons, names)
	if err != nil {
		return Report{}, err
	}
	r.addRefusals(refusals)
	if len(names) == 0 || slices.Contains(names, "supervisor") {
		r.addUnusableRuntimes(runtimes.CheckHomes(cfg))
	}
	return r, nil
}

func (r *Report) addRefusals(refusals []conf.KeyReport) {
	var daemons []string
	for _, f := range refusals {
		daemons = append(daemons, f.Where)
		r.Findings = append(r.Findings, f)
		r.text += fmt.Sprintf("%s would not start: %s\n", f.Where, f.Note)
	}
	if len(daemons) > 0 {
		r.failures = append(r.failures, strings.Join(daemons, ", ")+" would not start; if this host does not run them, name its daemons with --daemon")
	}
}

func (r *Report) addUnusableRuntimes(reasons []string) {
	for _, reason := range reasons {
		r.Findings = append(r.Findings, conf.KeyReport{Where: "supervisor", Status: conf.NoEffect, Note: reason})
		r.text += "supervisor would go on without " + reason + "\n"
	}
	if len(reasons) > 0 {
		r.failures = append(r.failures, "a runtime that is named cannot be used")
	}
}

// checkDaemons returns a finding for each daemon that would not start. If names is not empty, only those daemons are
// checked.
func checkDaemons(cfg conf.Config, daemons []Daemon, names []string) (refusals []conf.KeyReport, _ error) {
	var known, earlier []string
	for _, d := range daemons {
		known = append(known, d.Name)
		if len(names) > 0 && !slices.Contains(names, d.Name) {
			continue
		}
		err := cmp.Or(d.Check(conf.ForDaemon(cfg, d.Name)), conf.CheckPorts(cfg, d.Name, earlier), checkLocalDir(cfg, d.Name))
		earlier = append(earlier, d.Name)
		if err != nil {
			refusals = append(refusals, conf.KeyReport{Where: d.Name, Status: conf.Refused, Note: conf.MaskedText(err.Error())})
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--daemon takes one of %s, not %.100q", strings.Join(known, ", "), name)
		}
	}
	return refusals, nil
}

// checkLocalDir fails if a file is in the place where a daemon creates its directory.
func checkLocalDir(cfg conf.Config, daemon string) error {
	if daemon != "nimbus" && daemon != "supervisor" {
		return nil
	}
	dir := conf.StormLocalDir.Get(cfg)
	if _, err := os.Stat(dir + "/"); errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("%s: %s is a file, or lies in one; name a folder", conf.StormLocalDir.Name, dir)
	}
	return nil
}

func findingsText(findings []conf.KeyReport) string {
	if len(findings) == 0 {
		return "No key is set. Name a file, or set STORM_CONF_DIR.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		verdict := string(f.Status)
		if f.ReadBy != 0 {
			verdict += " by " + f.ReadBy.String()
		}
		fmt.Fprintln(table, strings.TrimSuffix(fmt.Sprintf("%s\t%s\t%s: %s", f.Where, f.Key, verdict, f.Note), ": "))
	}
	_ = table.Flush() // a builder does not fail
	return text.String()
}
