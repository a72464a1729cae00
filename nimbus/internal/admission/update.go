package admission

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
)

// Running is a topology with the content of its blobs.
type Running struct {
	cluster.Topology
	Code storm.StormTopology
	Conf conf.Config
}

// Client returns the kind of client that has submitted the topology.
func (r Running) Client() dialect.Client { return dialect.ClientOf(r.Record.Runtime, r.Conf) }

// SubmitArgs returns the arguments that would submit the topology again, with changes laid over its configuration.
func (r Running) SubmitArgs(changes string) (storm.SubmitArgs, error) {
	cfg, err := overlay(conf.Merge(r.Conf, conf.Config{conf.TopologyWorkers.Name: r.Base.NumWorkers}), changes)
	if err != nil {
		return storm.SubmitArgs{}, err
	}
	if _, stated := conf.TopologyRuntime.Lookup(cfg); !stated {
		cfg[conf.TopologyRuntime.Name] = r.Record.Runtime
	}
	text, err := cfg.MarshalJSON()
	return storm.SubmitArgs{Name: r.Base.Name, JSONConf: string(text), Topology: r.Code}, err
}

const updateCure = "old and new workers could not work together; kill the topology and submit it again, from a savepoint if it has state"

// Update checks new code for a topology. code is nil if only the jar or the configuration changes.
func (p Policy) Update(old Running, code *storm.StormTopology, changes, jarPath string) (*Submission, error) {
	args, err := old.SubmitArgs(changes)
	if code != nil {
		args.Topology = *code
	}
	p.Client, p.Caller = old.Client(), auth.Caller{Principal: old.Base.Principal}
	if err != nil {
		return nil, err
	}
	p.Validator = updateValidator{p.Validator, p.addedKeys(old, changes)}
	s, err := p.Submit(args, jarPath)
	if err != nil {
		return nil, err
	}
	keepIdentity(s.Conf, old.Conf)
	if old.Conf[conf.TopologySubmitterUser.Name] == nil {
		s.Conf[conf.TopologySubmitterUser.Name] = cmp.Or(old.Base.Owner, p.User)
	}
	s.Conf[conf.TopologyRuntime.Name] = old.Conf[conf.TopologyRuntime.Name]
	if !jvm.Serves([]string{s.Record.Runtime}, old.Record.Runtime) {
		return nil, fmt.Errorf("an update cannot go from %s to %s workers: %s", old.Record.Runtime, s.Record.Runtime, updateCure)
	}
	if err := keepTransport(s.Conf, old, changes); err != nil {
		return nil, err
	}
	// A key that the stored configuration leaves out has the cluster's value.
	before, after := conf.Merge(p.Conf, old.Conf), conf.Merge(p.Conf, s.Conf)
	for _, key := range append(slices.Clone(fixedKeys), conf.NettySyncMode.Name) {
		if _, stored := old.Conf[key]; (stored || key != conf.TopologySubmitterUser.Name) && !reflect.DeepEqual(before[key], after[key]) {
			return nil, fmt.Errorf("an update cannot change %s: %s", key, updateCure)
		}
	}
	if err := sameShape(old, s); err != nil {
		return nil, fmt.Errorf("%w: %s", err, updateCure)
	}
	// Only the changes are checked for warnings, since the stored configuration was checked at the submit.
	own, _ := stormwire.ParseConf(changes) // SubmitArgs has checked it.
	s.Warnings = conf.MisplacedInTopology(own, p.Conf, conf.WorkersOf(old.Record.Runtime))
	s.Conf[conf.TopologyWorkers.Name] = int64(old.Base.NumWorkers)
	if overrides := old.Record.Needs.Overrides; len(overrides) > 0 {
		s.Record.Needs = old.Record.Needs
	}
	return s, nil
}

// sameShape fails if an update changes the tasks, the streams or the inputs of any component.
func sameShape(old Running, next *Submission) error {
	before, err := stormwire.ToModel(&old.Code)
	if err != nil {
		return err
	}
	after, err := stormwire.ToModel(&next.Code)
	if err != nil {
		return err
	}
	had, has := model.TaskIDs(old.Record.Tasks), model.TaskIDs(next.Record.Tasks)
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(has)), slices.Sorted(maps.Keys(had))) {
		if len(had[id]) != len(has[id]) {
			return fmt.Errorf("the update gives %q %d tasks, and it has %d", id, len(has[id]), len(had[id]))
		}
	}
	for _, c := range after.Components {
		// The printed forms are compared, so that an empty list equals a nil one.
		if was := before.Component(c.ID); was == nil || fmt.Sprint(was.Role, was.Streams, was.Inputs) != fmt.Sprint(c.Role, c.Streams, c.Inputs) {
			return fmt.Errorf("the update changes the streams or the inputs of %q", c.ID)
		}
	}
	return nil
}

// RequireNoUpdate refuses a change to a topology whose update has not reached every worker.
func RequireNoUpdate(top cluster.Topology) error {
	if top.Record.UpdatePending() {
		return Invalid(fmt.Errorf("the update of %q is %s: finish it with gale update --resume, or undo it with --rollback", top.Base.Name, top.Record.Update.Phase))
	}
	return nil
}
