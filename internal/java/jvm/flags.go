package jvm

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

const probeTimeout = time.Minute

// These patterns are compiled on first use, since most processes start no JVM.
var (
	// collectorFlag matches the flags for garbage collectors, their logs, and the permanent generation.
	collectorFlag = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^-XX:[+-]?(\w*(?:GC|CMS|ConcMarkSweep|ParNew|G1|Perm|Tenuring|Promotion|AdaptiveSize|FLS)\w*)(?:=|$)`)
	})
	listedFlag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*\w+ (\w+) +:?=`) })
)

// FilterGCFlags splits JVM options into those to pass on, and the garbage collector flags that this Java no longer
// has. A JVM refuses to start with an unknown flag, and old configurations are full of them.
func FilterGCFlags(ctx context.Context, java string, options []string) (kept, dropped []string, _ error) {
	var known map[string]bool
	for _, option := range options {
		m := collectorFlag().FindStringSubmatch(option)
		if m != nil && known == nil {
			var err error
			known, err = supportedFlags(ctx, java)
			if err != nil {
				return nil, nil, err
			}
		}
		if m != nil && !known[m[1]] || option == "-Xincgc" {
			dropped = append(dropped, option)
		} else {
			kept = append(kept, option)
		}
	}
	return kept, dropped, nil
}

// supportedFlags asks a JVM for the names of its -XX flags.
func supportedFlags(ctx context.Context, java string) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, java, "-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions", "-XX:+PrintFlagsFinal", "-version").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s -version: %w: %.500s", java, err, strings.TrimSpace(string(out)))
	}
	known := map[string]bool{}
	for _, m := range listedFlag().FindAllSubmatch(out, -1) {
		known[string(m[1])] = true
	}
	return known, nil
}
