package leader

import (
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
)

// reconfigured returns a topology's code, and its configuration before and after a rebalance.
func (t *Term) reconfigured(r cluster.Record, options storm.RebalanceOptions) (code *model.Topology, before, after conf.Config, err error) {
	var content []byte
	before, err = t.storedConf(r)
	if err == nil {
		after, err = admission.Reconfigure(before, options)
	}
	if err == nil {
		content, err = t.Blobs.Read(r.Code)
	}
	if err == nil {
		code, err = stormwire.DecodeCode(content)
	}
	return code, before, after, err
}

// needsAfter returns what a topology asks for once a rebalance is applied.
func (t *Term) needsAfter(r cluster.Record, options storm.RebalanceOptions) (cluster.Needs, error) {
	code, _, cfg, err := t.reconfigured(r, options)
	if err != nil {
		return r.Needs, err
	}
	needs, err := admission.Needs(code, cfg, r.Needs.Overrides, options.TopologyResourcesOverrides)
	needs.Shared = r.Needs.Shared
	r.Needs = needs
	return admission.SystemNeeds(r, cfg), err
}

// applyNeeds stores what a rebalance changes of a topology's needs.
func (t *Term) applyNeeds(top *topology, options storm.RebalanceOptions) (err error) {
	if options.TopologyConfOverrides == "" && len(options.TopologyResourcesOverrides) == 0 {
		return nil
	}
	record := top.Record
	record.Needs, err = t.needsAfter(record, options)
	if err != nil {
		return err
	}
	if err = t.wrote(t.State.Records.Put(t.ctx, top.ID, record)); err == nil {
		top.Record = record
	}
	return err
}
