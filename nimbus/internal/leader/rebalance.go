package leader

import (
	"bytes"
	"io"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/status"
)

// lockedCopyWait bounds the wait for copies of a blob while the write lock is held, since that delays every other change.
const lockedCopyWait = 5 * time.Second

// applyRebalance stores the configuration and the resources of a rebalance that is due, and returns the topology
// with its new status. That status is stored last, with the assignment, so the rebalance is repeated after a crash.
func (rc *reconciler) applyRebalance(top topologies.Topology) topologies.Topology {
	options := status.PendingRebalance(top.Base)
	if options.TopologyConfOverrides != "" {
		if record, err := rc.reconfigure(top.Topology, options); err != nil {
			rc.Term.Log.Error("cannot apply the configuration of a rebalance", "topology", top.ID, "error", err)
		} else {
			top.Record = record
		}
	}
	if err := rc.applyNeeds(&top, options); err != nil {
		rc.Term.Log.Error("cannot apply the resources of a rebalance", "topology", top.ID, "error", err)
	}
	return top.WithBase(status.Rebalanced(top.Base))
}

// reconfigure stores the configuration that a rebalance gives a topology, and returns the new record.
func (rc *reconciler) reconfigure(top cluster.Topology, options storm.RebalanceOptions) (cluster.Record, error) {
	record := top.Record
	cfg, err := rc.Loader.Conf(record)
	if err == nil {
		cfg, err = admission.Reconfigure(cfg, options)
	}
	if err != nil {
		return record, err
	}
	content, err := stormwire.EncodeConf(cfg)
	if err != nil || blobs.Version(content) == record.Conf.Version {
		return record, err
	}
	record, err = retasked(rc.Loader, record, options)
	if err != nil {
		return record, err
	}
	record.Conf.Version = blobs.Version(content)
	record.CodeVersion, record.Update = record.CodeVersion+1, nil
	record.MessageTimeoutSecs = int32(conf.TopologyMessageTimeoutSecs.Get(cfg))
	release, err := rc.Blobs.Replicate(map[gale.Blob]io.Reader{record.Conf: bytes.NewReader(content)}, cfg, lockedCopyWait)
	if err != nil {
		return record, err
	}
	defer release()
	if err = rc.Term.StepDownOnError(rc.State.Records.Put(rc.Term.Context(), top.ID, record)); err == nil {
		rc.Blobs.DropUnused(top.Record, record)
		top.Record = record
		rc.Blobs.Commit(topologies.BlobEntries(top)...)
		rc.Blobs.KeepLegacyFiles(top)
	}
	return record, err
}

// applyNeeds stores what a rebalance changes of a topology's needs.
func (rc *reconciler) applyNeeds(top *topologies.Topology, options storm.RebalanceOptions) (err error) {
	if options.TopologyConfOverrides == "" && len(options.TopologyResourcesOverrides) == 0 {
		return nil
	}
	record := top.Record
	record.Needs, err = needsAfter(rc.Loader, record, options)
	if err != nil {
		return err
	}
	if err = rc.Term.StepDownOnError(rc.State.Records.Put(rc.Term.Context(), top.ID, record)); err == nil {
		top.Record = record
	}
	return err
}

// reconfigured returns a topology's code, and its configuration before and after a rebalance.
func reconfigured(loader *topologies.Loader, r cluster.Record, options storm.RebalanceOptions) (code *model.Topology, before, after conf.Config, err error) {
	var content []byte
	before, err = loader.Conf(r)
	if err == nil {
		after, err = admission.Reconfigure(before, options)
	}
	if err == nil {
		content, err = loader.Blobs.Read(r.Code)
	}
	if err == nil {
		code, err = stormwire.DecodeCode(content)
	}
	return code, before, after, err
}

// retasked returns r with the tasks that a rebalance gives it.
func retasked(loader *topologies.Loader, r cluster.Record, options storm.RebalanceOptions) (cluster.Record, error) {
	if options.TopologyConfOverrides == "" {
		return r, nil
	}
	code, before, after, err := reconfigured(loader, r, options)
	if err != nil {
		return r, err
	}
	return admission.Retask(r, code, before, after)
}

// needsAfter returns the resources that a topology asks for once a rebalance is applied.
func needsAfter(loader *topologies.Loader, r cluster.Record, options storm.RebalanceOptions) (cluster.Needs, error) {
	code, _, cfg, err := reconfigured(loader, r, options)
	if err != nil {
		return r.Needs, err
	}
	needs, err := admission.Needs(code, cfg, r.Needs.Overrides, options.TopologyResourcesOverrides)
	needs.Shared = r.Needs.Shared
	r.Needs = needs
	return admission.SystemNeeds(r, cfg), err
}
