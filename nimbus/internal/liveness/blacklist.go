package liveness

import (
	"maps"
	"time"
)

// Blacklist tracks the hosts that fail repeatedly. It is not safe for concurrent use.
type Blacklist struct {
	// Tolerance failures within Period put a host on the list for Duration.
	Tolerance        int
	Period, Duration time.Duration

	failures map[failure]time.Time
	until    map[string]time.Time
}

type failure struct {
	host     string
	incident any
}

// RecordFailure notes a failure, and reports whether it has put the host on the list. Failures with an equal
// incident, which must be comparable, count once.
func (b *Blacklist) RecordFailure(host string, incident any, now time.Time) bool {
	if b.failures == nil {
		b.failures, b.until = map[failure]time.Time{}, map[string]time.Time{}
	}
	b.failures[failure{host, incident}] = now
	count := 0
	for f, at := range b.failures {
		if now.Sub(at) > b.Period {
			delete(b.failures, f)
		} else if f.host == host {
			count++
		}
	}
	if count < b.Tolerance {
		return false
	}
	listed := now.Before(b.until[host])
	b.Clear(host)
	b.until[host] = now.Add(b.Duration)
	return !listed
}

// Clear takes a host off the list, and forgets its failures.
func (b *Blacklist) Clear(host string) {
	delete(b.until, host)
	maps.DeleteFunc(b.failures, func(f failure, _ time.Time) bool { return f.host == host })
}

// Hosts returns the hosts that are on the list now.
func (b *Blacklist) Hosts(now time.Time) map[string]bool {
	hosts := map[string]bool{}
	for host, until := range b.until {
		if now.Before(until) {
			hosts[host] = true
		} else {
			delete(b.until, host)
		}
	}
	return hosts
}
