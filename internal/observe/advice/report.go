package advice

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
)

// Report is the result of a diagnosis.
type Report struct {
	// Level is a topology's health level, which a bottleneck does not raise. For a cluster, any finding makes it a
	// warning.
	Level gale.Level `json:"level"`
	// Summary is one sentence that sums the report up.
	Summary string `json:"summary"`
	// Findings is empty if all is well. The most serious come first.
	Findings []Finding `json:"findings"`
}

// Finding is one thing that is wrong.
type Finding struct {
	Kind Kind `json:"kind"`
	// Subject is a component or a host, or empty.
	Subject  string   `json:"subject"`
	Title    string   `json:"title"`
	Evidence []string `json:"evidence"`
	Remedy   string   `json:"cure"`
	// Command is a shell command that applies the remedy, if there is one.
	Command string `json:"command,omitempty"`
}

// Kind identifies the kind of a finding, for scripts.
type Kind string

// The kinds of finding about a topology. The kinds of problem in package topologyhealth occur too.
const (
	Silent        Kind = topologyhealth.Silent
	LongCall      Kind = "long-call"
	NeverAcked    Kind = "never-acked"
	PendingLow    Kind = "pending-too-low"
	CPUBound      Kind = "cpu-bound"
	Waiting       Kind = "waits-outside"
	SlowBolt      Kind = "slow-bolt"
	Skew          Kind = "skew"
	AtMaxRate     Kind = "at-max-rate"
	FewAckers     Kind = "too-few-ackers"
	IdleSpoutTask Kind = "more-tasks-than-partitions"
	SlowSpout     Kind = "slow-spout"
	SyncMode      Kind = "sync-mode"
)

func (r Report) String() string {
	var text strings.Builder
	text.WriteString(r.Summary + "\n")
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "\n%s\n", f.Title)
		for _, line := range f.Evidence {
			fmt.Fprintf(&text, "  - %s\n", strings.ReplaceAll(line, "\n", "\n    "))
		}
		fmt.Fprintf(&text, "  %s\n", f.Remedy)
		if f.Command != "" {
			fmt.Fprintf(&text, "    %s\n", f.Command)
		}
	}
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w.=/:@-]+$`)

// commandLine returns a gale command, with its words quoted for the shell where needed.
func commandLine(words ...string) string {
	line := "gale"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}

func (snap *Snapshot) reconfigure(key string, value any) string {
	override, _ := json.Marshal(map[string]any{key: value}) // It is a number or a boolean.
	return commandLine("rebalance", snap.Name, "-t", string(override))
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// formatNumber rounds to three significant digits, or to a whole number from 100 on. It never uses an exponent.
func formatNumber(x float64) string {
	if x >= 100 || x <= 0 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	scale := math.Pow(10, 2-math.Floor(math.Log10(x)))
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', -1, 64)
}

func formatSeconds(seconds float64) string {
	switch {
	case seconds >= 1:
		return formatNumber(seconds) + " s"
	case seconds >= 1e-3:
		return formatNumber(seconds*1e3) + " ms"
	}
	return formatNumber(seconds*1e6) + " µs"
}
