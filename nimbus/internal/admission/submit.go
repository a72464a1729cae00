// Package admission checks what clients ask for, and builds what is to be stored, before anything is written. Its
// errors are meant for the client. Start at [Policy.Submit].
package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
)

// Policy holds the settings and the facts of the cluster by which a request is checked.
type Policy struct {
	Conf conf.Config
	// User owns the topologies that name no owner.
	User string
	// Logins says that callers can log in. Owner, if set, then owns the topology, whichever owner the submission
	// names.
	Logins bool
	Owner  string
	// Dialect is the cluster's, and Client is the kind of client that makes this request.
	Dialect dialect.Admission
	Client  dialect.Client
	// Supervisors are the live ones.
	Supervisors []cluster.Supervisor
	// NoJava, if set, is why the client's Java code cannot run.
	NoJava error
	// Validator runs the user's own class in nimbus.topology.validator, and Caller is whom that class sees.
	Validator Validator
	Caller    auth.Caller
}

// WithSupervisors returns the policy for a request that arrives while these supervisors are live.
func (p Policy) WithSupervisors(live []cluster.Supervisor) Policy {
	p.Supervisors = live
	return p
}

// Invalid returns the exception with which a client learns why its request is refused.
func Invalid(cause error) error { return &storm.InvalidTopologyException{Msg: cause.Error()} }

// Submission is an accepted topology. It lacks only its id, launch time and blobs.
type Submission struct {
	Base        storm.StormBase
	Record      cluster.Record
	Conf        conf.Config
	Code        storm.StormTopology
	Credentials map[string]string
	// Warnings name the client's keys that have no effect.
	Warnings []string
}

// Submit checks a new topology and its jar.
func (p Policy) Submit(args storm.SubmitArgs, jarPath string) (*Submission, error) {
	if err := p.Client.ValidateName(args.Name); err != nil {
		return nil, err
	}
	status, err := initialStatus(args.Options)
	if err != nil {
		return nil, err
	}
	if err := p.runValidator(&args); err != nil {
		return nil, err
	}
	cfg, err := overlay(conf.ForTopologies(p.Conf), args.JSONConf)
	if err != nil {
		return nil, err
	}
	p.setIdentity(cfg)
	p.Dialect.MarkConf(cfg)
	p.NoJava = cmp.Or(p.Dialect.CheckJavaClient(p.Client), p.NoJava)
	if err := p.Client.Normalize(&args.Topology, cfg, p.Conf); err != nil {
		return nil, err
	}
	choice, err := p.chooseRuntime(&args.Topology, cfg, jarPath)
	if err != nil {
		return nil, err
	}
	runtime := choice.name
	record, topology, err := describe(&args.Topology, cfg, runtime)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(model.Validate(topology), requireCommands(topology), model.CheckGuarantee(topology, cfg), p.secureTransport(cfg, runtime),
		checkForStorm(runtime, cfg, topology.Components...)); err != nil {
		return nil, err
	}
	record.WhyStock = choice.reason()
	if runtime != cluster.NativeRuntime {
		gatherKryo(topology, cfg)
	}

	record.Workers, err = p.Dialect.DescribeWorkers(topology, record.Tasks, cfg)
	if err != nil {
		return nil, err
	}
	tasks := record.Tasks
	cfg[conf.TopologyName.Name] = args.Name
	// If the key stayed unset, the number of ackers would follow a later change in the number of workers, and renumber
	// the tasks.
	cfg[conf.TopologyAckerExecutors.Name] = int64(taskCounts(tasks)[model.AckerID])
	s := &Submission{
		Base: storm.StormBase{
			Name:               args.Name,
			Status:             status,
			NumWorkers:         int32(conf.TopologyWorkers.Get(cfg)),
			ComponentExecutors: model.InitialExecutors(topology, tasks),
			Owner:              conf.TopologySubmitterUser.Get(cfg),
			Principal:          p.Owner,
			// Java workers fail on a base without this.
			ComponentDebug:  map[string]storm.DebugOptions{},
			TopologyVersion: conf.TopologyVersion.Get(cfg),
		},
		Record:      record,
		Conf:        cfg,
		Code:        args.Topology,
		Credentials: credentialsOf(args.Options),
	}
	own, _ := stormwire.ParseConf(args.JSONConf) // overlay has checked it
	s.Warnings = model.MisplacedKeys(topology, own, p.Conf, runtime)
	defer p.Dialect.TrimConf(cfg, own, runtime)
	return s, cmp.Or(checkSizing(s.Record.Runtime, topology, cfg), p.checkQuotas(s.Base, tasks), s.pinTasks(topology), s.addFiles(), s.addJar(jarPath))
}

func initialStatus(options *storm.SubmitOptions) (storm.TopologyStatus, error) {
	switch {
	case options == nil:
		return storm.Active, nil
	case options.InitialStatus == storm.InitiallyActive:
		return storm.Active, nil
	case options.InitialStatus == storm.InitiallyInactive:
		return storm.Inactive, nil
	}
	return 0, fmt.Errorf("initial status %d is neither ACTIVE nor INACTIVE", options.InitialStatus)
}

func requireCommands(t *model.Topology) error {
	for _, c := range t.Components {
		if c.Kind == model.Shell && c.Command[0] == "" {
			return fmt.Errorf("%s %q is a shell component without a command", c.Role, c.ID)
		}
	}
	return nil
}

func taskCounts(tasks []model.ComponentTasks) map[string]int32 {
	counts := make(map[string]int32, len(tasks))
	for _, run := range tasks {
		counts[run.Component] = run.Last - run.First + 1
	}
	return counts
}

func (p Policy) checkQuotas(base storm.StormBase, tasks []model.ComponentTasks) error {
	if limit, ok := conf.NimbusSlotsPerTopology.Lookup(p.Conf); ok && int(base.NumWorkers) > limit {
		return fmt.Errorf("the topology asks for %d workers, but %s is %d", base.NumWorkers, conf.NimbusSlotsPerTopology.Name, limit)
	}
	executors := len(model.Executors(tasks, base.ComponentExecutors))
	if limit, ok := conf.NimbusExecutorsPerTopology.Lookup(p.Conf); ok && executors > limit {
		return fmt.Errorf("the topology asks for %d executors, but %s is %d", executors, conf.NimbusExecutorsPerTopology.Name, limit)
	}
	return nil
}

// pinTasks writes each component's number of tasks into its own configuration, where Storm reads it.
func (s *Submission) pinTasks(t *model.Topology) error {
	counts := taskCounts(s.Record.Tasks)
	s.Code.Spouts, s.Code.Bolts = maps.Clone(s.Code.Spouts), maps.Clone(s.Code.Bolts)
	for _, c := range t.Components {
		// The model's configuration lacks the reserved keys, so the submitted one is extended.
		err := editCommon(&s.Code, c.ID, func(common *storm.ComponentCommon) error {
			return stormwire.ExtendConf(common, conf.Config{conf.TopologyTasks.Name: int64(counts[c.ID])})
		})
		if err != nil {
			return fmt.Errorf("%s %q: %w", c.Role, c.ID, err)
		}
	}
	return nil
}

// editCommon changes what spouts and bolts have in common, for the one with this id.
func editCommon(code *storm.StormTopology, id string, edit func(*storm.ComponentCommon) error) (err error) {
	if spout, ok := code.Spouts[id]; ok {
		err = edit(&spout.Common)
		code.Spouts[id] = spout
	} else if bolt, ok := code.Bolts[id]; ok {
		err = edit(&bolt.Common)
		code.Bolts[id] = bolt
	}
	return err
}

// addJar checks the jar at path, and notes the platforms that it runs on.
func (s *Submission) addJar(path string) error {
	manifest, err := jar.Inspect(path)
	if err != nil {
		return fmt.Errorf("the uploaded jar is refused: %w", err)
	}
	if manifest != nil {
		s.Record.Platforms = slices.Sorted(maps.Keys(manifest.Binaries))
	}
	return nil
}
