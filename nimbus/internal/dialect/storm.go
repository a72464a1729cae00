package dialect

import (
	"context"
	"io/fs"
	"os"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// Storm is the dialect of Apache Storm. gale's own model follows Storm's, so it has little to do.
type Storm struct{}

// Family implements [Admission].
func (Storm) Family() string { return jvm.Storm }

// MarkConf implements [Admission]. A configuration without a dialect has Storm's.
func (Storm) MarkConf(cfg conf.Config) { delete(cfg, conf.Dialect.Name) }

// CheckJavaClient implements [Admission]. The service of another kind of client refuses its Java code by itself.
func (Storm) CheckJavaClient(Client) error { return nil }

// DescribeWorkers implements [Admission]. Storm has no settings for single workers.
func (Storm) DescribeWorkers(*model.Topology, []model.ComponentTasks, conf.Config) (cluster.WorkerSpec, error) {
	return cluster.WorkerSpec{}, nil
}

// TrimConf implements [Admission]. The whole configuration is stored.
func (Storm) TrimConf(_, _ conf.Config, _ string) {}

// PreviousPlacement implements [Admission]. Storm keeps none.
func (Storm) PreviousPlacement(context.Context, string, []model.ComponentTasks) ([]model.PlacementConstraint, error) {
	return nil, nil
}

// SetID implements [Admission].
func (Storm) SetID(cfg conf.Config, id string) { cfg[TopologyIDKey] = id }

// Renumbered implements [Takeover]. Storm never changes a topology's tasks.
func (Storm) Renumbered(context.Context, cluster.Topology) bool { return false }

// CompleteRecord implements [Takeover]. The code and the configuration say everything.
func (Storm) CompleteRecord(context.Context, *cluster.Record, LegacyTopology, Warn) error { return nil }

// StoresWholeBase implements [Takeover].
func (Storm) StoresWholeBase() bool { return true }

// OpenFile implements [Takeover]. Storm has only its blob store.
func (Storm) OpenFile(_, _ string) (*os.File, error) { return nil, fs.ErrNotExist }

// KeepFiles implements [LegacyFiles].
func (Storm) KeepFiles(cluster.Topology, *blobs.Store, Warn) {}

// RemoveFiles implements [LegacyFiles].
func (Storm) RemoveFiles(string) error { return nil }

// BlobSource implements [Dialect].
func (Storm) BlobSource(nimbus thrift.Caller) thrift.Caller { return nimbus }

// StormClient is Storm's client, or any other that speaks Storm's Thrift service, such as gale's.
type StormClient struct{}

// Family implements [Client].
func (StormClient) Family() string { return jvm.Storm }

// ValidateName implements [Client].
func (StormClient) ValidateName(name string) error { return model.ValidateName(name) }

// Normalize implements [Client].
func (StormClient) Normalize(_ *storm.StormTopology, _, _ conf.Config) error { return nil }
