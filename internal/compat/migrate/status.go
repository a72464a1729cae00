// Package migrate implements the gale migrate verbs, which help an operator to move a cluster from Storm or JStorm
// to gale, and back. The entry points are [Check], [ReadStatus], [Backup], [Restore] and [Import].
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

const probeTimeout = 5 * time.Second

// The values of a daemon's Implementation.
const (
	implJava    = "java"
	implGale    = "gale"
	implUnknown = "no answer"
)

// Status says how far a migration has come.
type Status struct {
	Nimbuses    []Nimbus     `json:"nimbuses"`
	Supervisors []Supervisor `json:"supervisors"`
	Topologies  []Topology   `json:"topologies"`
	// Next is the step to take.
	Next string `json:"next"`
}

// Nimbus is the status of one registered Nimbus.
type Nimbus struct {
	Address        string `json:"address"`
	Implementation string `json:"make"`
	Leads          bool   `json:"leads"`
	// Lacking counts the blobs that a gale standby has yet to copy from a Java leader.
	Lacking int `json:"lacking"`
	// noBlobStore marks a JStorm before 2.2, which has no blobs that a standby could copy.
	noBlobStore bool
}

// Supervisor is the status of a supervisor that is alive, or that has workers assigned.
type Supervisor struct {
	Host           string   `json:"host"`
	ID             string   `json:"id"`
	Implementation string   `json:"make"`
	Runtimes       []string `json:"runtimes"`
	Workers        int      `json:"workers"`
	// Lacks lists the runtimes of its workers that it could not start again.
	Lacks []string `json:"lacks,omitempty"`
}

// Topology is the status of a live topology. Its Runtime is empty until a gale Nimbus has been the leader.
type Topology struct {
	Name    string `json:"name"`
	Runtime string `json:"runtime"`
	Workers int    `json:"workers"`
}

// ReadStatus reports how far a migration has come. It works without a running Nimbus, and writes nothing.
func ReadStatus(ctx context.Context, cfg conf.Config, state *cluster.State) (s Status, _ error) {
	topologies, err := state.Topologies.All(ctx)
	if err != nil {
		return s, err
	}
	if err := errors.Join(s.readNimbuses(ctx, thriftauth.NewNimbusDialer(cfg), state, topologies), s.readHosts(ctx, state, topologies)); err != nil {
		return s, err
	}
	s.Next = s.next()
	return s, nil
}

func (s *Status) readNimbuses(ctx context.Context, dialer thriftauth.Dialer, state *cluster.State, topologies []cluster.Topology) error {
	leader, _, leaderErr := state.Nimbuses.Leader(ctx)
	all, err := state.Nimbuses.All(ctx)
	if theirs, leads, err := jstormLeader(ctx, state); err != nil {
		return err
	} else if leads {
		s.Nimbuses, leader = append(s.Nimbuses, theirs), cluster.Address{}
	}
	copies := map[string][]string{}
	for _, n := range all {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		client := dialer.Dial(dialer.Address(n.Host, n.Port, n.TLSPort))
		copied, err := gale.GetCopies.Call(probe, client, thrift.Void{})
		found := Nimbus{Address: n.String(), Implementation: implGale, Leads: n.Address == leader}
		if nimbusclient.IsJava(probe, client) {
			found.Implementation = implJava
		} else if errors.As(err, new(*thrift.ConnectionError)) {
			found.Implementation = implUnknown
		}
		client.Close()
		cancel()
		s.Nimbuses = append(s.Nimbuses, found)
		copies[found.Address] = copied
	}
	if s.leader().Implementation != implJava {
		return errors.Join(leaderErr, err)
	}
	needed, blobsErr := neededBlobs(ctx, state, topologies)
	for i, n := range s.Nimbuses {
		for _, key := range needed {
			if n.Implementation == implGale && !slices.Contains(copies[n.Address], key) {
				s.Nimbuses[i].Lacking++
			}
		}
	}
	return errors.Join(leaderErr, err, blobsErr)
}

// neededBlobs returns the keys of the users' blobs, and of those that make up live topologies.
func neededBlobs(ctx context.Context, state *cluster.State, topologies []cluster.Topology) ([]string, error) {
	keysOf := func(id string) []string {
		return []string{stormwire.JarKey(id), stormwire.CodeKey(id), stormwire.ConfKey(id)}
	}
	keys, err := state.Blobs.Announced(ctx)
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return slices.ContainsFunc(keysOf(""), func(suffix string) bool { return strings.HasSuffix(key, suffix) })
	})
	if state.Layout.Family() == jvm.JStorm {
		keys = withoutLostBlobs(ctx, state, keys)
	}
	for _, t := range topologies {
		keys = append(keys, keysOf(t.ID)...)
	}
	return keys, err
}

func (s *Status) leader() Nimbus {
	if i := slices.IndexFunc(s.Nimbuses, func(n Nimbus) bool { return n.Leads }); i >= 0 {
		return s.Nimbuses[i]
	}
	return Nimbus{}
}

func (s *Status) readHosts(ctx context.Context, state *cluster.State, topologies []cluster.Topology) error {
	live, err := state.Supervisors.All(ctx)
	if err != nil {
		return err
	}
	for _, sup := range live {
		found := Supervisor{Host: sup.Host, ID: sup.ID, Implementation: implGale, Runtimes: sup.Runtimes}
		if sup.IsJava() {
			found.Implementation = implJava
		}
		s.Supervisors = append(s.Supervisors, found)
	}
	for _, t := range topologies {
		theirs, err := state.Assignments.Legacy(ctx, t.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		placed, _, err := cluster.Assignment{}.Adopt(theirs, 0)
		if err != nil {
			return err
		}
		s.Topologies = append(s.Topologies, Topology{t.Base.Name, t.Record.Runtime, len(placed.Slots)})
		for _, slot := range placed.Slots {
			i := slices.IndexFunc(s.Supervisors, func(sup Supervisor) bool { return sup.ID == slot.Node })
			if i < 0 {
				i = len(s.Supervisors)
				s.Supervisors = append(s.Supervisors, Supervisor{Host: slot.Host, ID: slot.Node, Implementation: implUnknown})
			}
			sup, runtime := &s.Supervisors[i], t.Record.Runtime
			sup.Workers++
			if sup.Implementation == implGale && runtime != "" && !jvm.Serves(sup.Runtimes, runtime) && !slices.Contains(sup.Lacks, runtime) {
				sup.Lacks = append(sup.Lacks, runtime)
			}
		}
	}
	slices.SortStableFunc(s.Supervisors, func(a, b Supervisor) int { return cmp.Compare(a.Host, b.Host) })
	return nil
}

// next returns the operator's next step.
func (s *Status) next() string {
	standby := slices.IndexFunc(s.Nimbuses, func(n Nimbus) bool { return n.Implementation == implGale })
	lagging := slices.IndexFunc(s.Nimbuses, func(n Nimbus) bool { return n.Lacking > 0 })
	switch leader := s.leader(); {
	case leader.Implementation == "" || leader.Implementation == implUnknown:
		return "no Nimbus leads: start gale nimbus, or the Java one"
	case leader.noBlobStore:
		return "stop every Java Nimbus, the leader last, and start gale nimbus in its place: only there lie the topologies' files"
	case leader.Implementation == implJava && standby < 0:
		return "stop the Java Nimbus and start gale nimbus in its place, or first start that as a standby on another seed"
	case leader.Implementation == implJava && lagging >= 0:
		return "wait until " + s.Nimbuses[lagging].Address + " has copied the blobs"
	case leader.Implementation == implJava:
		return "stop every Java Nimbus, the leader last"
	}
	for _, sup := range s.Supervisors {
		if len(sup.Lacks) > 0 {
			return fmt.Sprintf("on %s, set %s for the supervisor, or run gale runtime install %s", sup.Host, homeVariable(sup.Lacks[0]), sup.Lacks[0])
		}
		if sup.Implementation == implUnknown {
			return "start a supervisor on " + sup.Host
		}
	}
	if i := slices.IndexFunc(s.Supervisors, func(sup Supervisor) bool { return sup.Implementation == implJava }); i >= 0 {
		return fmt.Sprintf("on %s, stop the Java supervisor but not its workers, and start gale supervisor", s.Supervisors[i].Host)
	}
	return "every daemon that leads or runs workers is gale's; gale migrate check names the topologies that can do without a JVM"
}

func (s Status) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Nimbus\tMake\tState")
	for _, n := range s.Nimbuses {
		state := "standby"
		if n.Leads {
			state = "leads"
		} else if n.Lacking > 0 {
			state = fmt.Sprintf("standby, lacks %d blobs", n.Lacking)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", n.Address, n.Implementation, state)
	}
	fmt.Fprintln(table, "\nSupervisor\tMake\tWorkers\tRuntimes")
	for _, sup := range s.Supervisors {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", sup.Host, sup.Implementation, sup.Workers, strings.Join(sup.Runtimes, ","))
	}
	fmt.Fprintln(table, "\nTopology\tRuntime\tWorkers")
	for _, t := range s.Topologies {
		fmt.Fprintf(table, "%s\t%s\t%d\n", t.Name, cmp.Or(t.Runtime, "not taken over"), t.Workers)
	}
	fmt.Fprintf(table, "\nNext: %s.\n", s.Next)
	_ = table.Flush() // a builder does not fail
	return text.String()
}
