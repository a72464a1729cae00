// Package dialect holds the ways in which Nimbus behaves differently on a Storm and on a JStorm cluster, so that the
// leader, admission and the scheduler never ask which one they serve.
//
// A cluster has one [Dialect], which [Of] chooses from its ZooKeeper layout when Nimbus starts. Either kind of
// cluster can be called by either kind of client, so a request also names its [Client]. The differences in ZooKeeper
// itself are behind [cluster.Layout], and those in the Thrift service are in the package jstormd.
package dialect

import (
	"context"
	"os"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// TopologyIDKey is where a topology's configuration holds its id.
const TopologyIDKey = "storm.id"

// A Dialect is all that depends on the kind of cluster. Each user takes only the part that it needs.
type Dialect interface {
	Admission
	Takeover
	LegacyFiles
	// BlobSource adapts a client of this dialect's Java Nimbus, so that Storm's calls can download blobs from it.
	BlobSource(nimbus thrift.Caller) thrift.Caller
}

// Of returns the dialect of a cluster. localDir is Nimbus's storm.local.dir.
func Of(layout cluster.Layout, localDir string) Dialect {
	if own, ok := layout.(*jstormlayout.Layout); ok {
		return JStorm{layout: own, localDir: localDir}
	}
	return Storm{}
}

// Admission shapes a new topology for the cluster. Its methods are listed in the order in which a submit calls them.
type Admission interface {
	// Family returns the family of the cluster's stock workers, such as [jvm.Storm].
	Family() string
	// MarkConf writes the dialect into a topology's configuration, in place of any that the client has named.
	MarkConf(cfg conf.Config)
	// CheckJavaClient says why Java code from this client cannot run on the cluster, if it cannot.
	CheckJavaClient(Client) error
	// DescribeWorkers returns what a topology asks of its workers and their placement.
	DescribeWorkers(t *model.Topology, tasks []model.ComponentTasks, cfg conf.Config) (cluster.WorkerSpec, error)
	// TrimConf removes from cfg what must not be stored with the topology. submitted is the client's own part of it.
	TrimConf(cfg, submitted conf.Config, runtime string)
	// PreviousPlacement returns constraints that repeat the placement of the last topology of a name, if that is kept.
	PreviousPlacement(ctx context.Context, name string, tasks []model.ComponentTasks) ([]model.PlacementConstraint, error)
	// SetID writes a topology's id into its configuration.
	SetID(cfg conf.Config, id string)
}

// A Warn logs an error that does not stop the work. It ignores a nil error.
type Warn func(message string, err error, args ...any)

// LegacyTopology is a topology that a Java Nimbus has run, as its blobs describe it.
type LegacyTopology struct {
	ID                string
	Code              *storm.StormTopology
	Conf, ClusterConf conf.Config
	// Library imports the library with this key, and returns its entry.
	Library func(key string) (gale.BlobEntry, error)
}

// Takeover reads what the dialect's Java Nimbus has stored beyond Storm's model.
type Takeover interface {
	// Renumbered reports whether the Java Nimbus has changed a topology's tasks since gale stored its record.
	Renumbered(ctx context.Context, top cluster.Topology) bool
	// CompleteRecord adds to a record what cannot be derived from the topology's code and configuration alone.
	CompleteRecord(ctx context.Context, r *cluster.Record, top LegacyTopology, warn Warn) error
	// StoresWholeBase reports whether the Java Nimbus stores all of a [storm.StormBase]. If it does not, the layout
	// infers the rest, and a takeover stores the result.
	StoresWholeBase() bool
	// OpenFile opens a topology's blob among the [LegacyFiles].
	OpenFile(topologyID, key string) (*os.File, error)
}

// LegacyFiles are the copies of a topology's blobs that a Java Nimbus keeps outside the blob store.
type LegacyFiles interface {
	// KeepFiles makes those copies, so that the Java Nimbus can take the topology back.
	KeepFiles(top cluster.Topology, from *blobs.Store, warn Warn)
	// RemoveFiles removes them.
	RemoveFiles(topologyID string) error
}

// A Client is the kind of program that submits a topology. It decides how the submission is read.
type Client interface {
	// Family returns the family of the stock workers that its Java code is built for.
	Family() string
	// ValidateName fails for a name that such a client may not give a topology.
	ValidateName(name string) error
	// Normalize rewrites a submission's code and configuration, so that they mean the same under Storm's rules.
	Normalize(code *storm.StormTopology, cfg, clusterConf conf.Config) error
}

// ClientFor returns the client of a family of stock workers. The default is Storm's.
func ClientFor(family string) Client {
	if family == jvm.JStorm {
		return JStormClient{}
	}
	return StormClient{}
}

// ClientOf returns the client that has submitted a topology with this runtime and stored configuration.
func ClientOf(runtime string, cfg conf.Config) Client {
	if conf.HashesAsJStorm(cfg) {
		return JStormClient{}
	}
	return ClientFor(jvm.Family(jvm.Release(runtime)))
}
