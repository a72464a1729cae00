package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// jstormDefault is a key in the defaults of every JStorm, and of no Storm.
const jstormDefault = "supervisor.use.ip"

// jstormSummary has the fields that the cluster summaries of all releases of JStorm share.
type jstormSummary struct {
	Topologies []struct {
		ID         string `thrift:"1,required"`
		Name       string `thrift:"2,required"`
		Status     string `thrift:"3,required"`
		NumWorkers int32  `thrift:"6,required"`
	} `thrift:"3,required"`
}

var getJStormSummary = thrift.NewMethod[thrift.Void, jstormSummary](jstorm.GetClusterInfo.Name)

// isJStorm reports whether the Nimbus with this configuration is JStorm's own.
func (s source) isJStorm(ctx context.Context) bool {
	_, has := s.conf[jstormDefault]
	return has && nimbusclient.IsJava(ctx, s)
}

func (s source) readJStorm(ctx context.Context) (source, error) {
	summary, err := getJStormSummary.Call(ctx, s, thrift.Void{})
	if err != nil {
		return s, err
	}
	for _, t := range summary.Topologies {
		s.summary.Topologies = append(s.summary.Topologies, storm.TopologySummary{ID: t.ID, Name: t.Name, Status: t.Status, NumWorkers: t.NumWorkers})
	}
	version, err := jstorm.GetVersion.Call(ctx, s, thrift.Void{})
	s.java, s.old = true, nimbusclient.IsUnknown(err)
	if s.old {
		version, err = "0.9", nil
	}
	s.jstorm = jvm.Runtime(jvm.JStorm, version)
	return s, err
}

// code returns a topology as it was submitted. JStorm's getUserTopology answers null, so for JStorm it fetches the
// system topology and removes the system components and streams.
func (s source) code(ctx context.Context, id string) (storm.StormTopology, error) {
	if s.jstorm == "" {
		return s.TopologyCode(ctx, id)
	}
	code, err := jstorm.GetTopology.Call(ctx, s, storm.IDArgs{ID: id})
	system := func(id string) bool { return strings.HasPrefix(id, "__") }
	strip := func(c storm.ComponentCommon) {
		maps.DeleteFunc(c.Streams, func(id string, _ storm.StreamInfo) bool { return system(id) })
		maps.DeleteFunc(c.Inputs, func(in storm.GlobalStreamID, _ storm.Grouping) bool {
			return system(in.ComponentID) || system(in.StreamID)
		})
	}
	maps.DeleteFunc(code.Bolts, func(id string, _ storm.Bolt) bool { return system(id) })
	for _, spout := range code.Spouts {
		strip(spout.Common)
	}
	for _, bolt := range code.Bolts {
		strip(bolt.Common)
	}
	return code, err
}

// info returns a topology's TopologyInfo. For JStorm, only the id, name and status are filled in.
func (s source) info(ctx context.Context, id string) (storm.TopologyInfo, error) {
	if s.jstorm == "" {
		return storm.GetTopologyInfo.Call(ctx, s, storm.IDArgs{ID: id})
	}
	t := s.summary.Topologies[slices.IndexFunc(s.summary.Topologies, func(t storm.TopologySummary) bool { return t.ID == id })]
	return storm.TopologyInfo{ID: id, Name: t.Name, Status: t.Status}, nil
}

func (s source) readJar(ctx context.Context, id string, w io.Writer) error {
	if s.old || s.jstorm != "" && jvm.Before(s.jstorm, 2, 2) {
		return s.readOldJar(ctx, id, w)
	}
	return s.ReadBlob(ctx, stormwire.JarKey(id), w)
}

// rebuildAdvice says what to do about Java code from a cluster that is too old to take over.
func (s source) rebuildAdvice() error {
	if s.jstorm != "" {
		return jvm.ErrOldJStorm
	}
	return javacode.ErrOldPackages
}

// keepJStormSettings makes the copy of a JStorm topology keep its hash for fields groupings and its number of
// workers, and drops the keys that held only in the old cluster.
func (s source) keepJStormSettings(t fetchedTopology, cfg conf.Config) {
	if s.jstorm == "" {
		return
	}
	cfg[conf.FieldsHash.Name] = conf.JStormDialect
	if jvm.Before(s.jstorm, 2, 2) {
		cfg[conf.FieldsHash.Name] = conf.OldJStormHash
	}
	for _, key := range []string{"topology.id", conf.TopologyLibraries.Name, conf.UserAssignment.Name} {
		delete(cfg, key)
	}
	for _, listed := range s.summary.Topologies {
		if listed.ID == t.ID && listed.NumWorkers > 0 {
			cfg[conf.TopologyWorkers.Name] = listed.NumWorkers
		}
	}
}

// jstormRuntime returns the runtime on which a topology of this JStorm cluster would keep running.
func (s source) jstormRuntime(status Status) string {
	var offered []string
	for _, sup := range status.Supervisors {
		offered = append(offered, sup.Runtimes...)
	}
	return cmp.Or(jvm.Closest(offered, s.jstorm), s.jstorm)
}

func (s source) jstormSteps() []string {
	nimbus := "stop every Nimbus of JStorm, the leader last, and start gale nimbus on its host with the same storm.yaml"
	if jvm.Before(s.jstorm, 2, 2) {
		nimbus += ", since only there lie the topologies' files"
	}
	return []string{
		"copy the leader's storm.local.dir: a Nimbus of JStorm deletes each topology whose code it lacks",
		fmt.Sprintf("on each supervisor's host, see that gale runtime list shows %s, with Java 8", s.jstorm),
		nimbus,
		"host by host, stop the Java supervisor but not its workers, and start gale supervisor; gale migrate status shows what is left",
	}
}

// jstormLeader returns the Nimbus that JStorm's clients find, and whether it is JStorm's own.
func jstormLeader(ctx context.Context, state *cluster.State) (found Nimbus, isJava bool, _ error) {
	address, elected, err := state.Nimbuses.JavaLeader(ctx)
	if state.Layout.Family() != jvm.JStorm || !elected {
		return found, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := thrift.NewClient("tcp", address.Dialable())
	defer client.Close()
	_, err = jstorm.GetBlobMeta.Call(ctx, client, storm.KeyArgs{Key: "any"})
	return Nimbus{Address: address.String(), Implementation: implJava, Leads: true, noBlobStore: nimbusclient.IsUnknown(err)}, nimbusclient.IsJava(ctx, client), nil
}

// withoutLostBlobs drops the keys of blobs that JStorm's cleaner has deleted while leaving their ZooKeeper nodes.
// A standby can never copy those.
func withoutLostBlobs(ctx context.Context, state *cluster.State, keys []string) []string {
	address, elected, _ := state.Nimbuses.JavaLeader(ctx)
	if !elected {
		return keys
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := thrift.NewClient("tcp", address.Dialable())
	defer client.Close()
	return slices.DeleteFunc(keys, func(key string) bool {
		_, err := jstorm.GetBlobMeta.Call(ctx, client, storm.KeyArgs{Key: key})
		return errors.As(err, new(*storm.KeyNotFoundException))
	})
}

// homeVariable names the variable that points to an install of a runtime.
func homeVariable(runtime string) string { return strings.ToUpper(jvm.Family(runtime)) + "_HOME" }
