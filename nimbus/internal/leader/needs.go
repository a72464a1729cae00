package leader

import (
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/thrift/storm"
)

// needsAfter returns what a topology asks for once a rebalance is applied.
func (t *Term) needsAfter(r cluster.Record, options storm.RebalanceOptions) (cluster.Needs, error) {
	cfg, err := t.storedConf(r)
	if err == nil {
		cfg, err = admission.Reconfigure(cfg, options)
	}
	if err != nil {
		return r.Needs, err
	}
	content, err := t.Blobs.Read(r.Code)
	if err != nil {
		return r.Needs, err
	}
	code, err := stormwire.DecodeCode(content)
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
	if record.Needs, err = t.needsAfter(record, options); err != nil {
		return err
	}
	if err = t.wrote(t.State.PutRecord(t.ctx, top.ID, record)); err == nil {
		top.Record = record
	}
	return err
}
