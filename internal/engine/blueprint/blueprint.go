// Package blueprint is a topology together with its Go code. It is the inside of topology.Topology.
package blueprint

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
)

// Blueprint is what a program has declared.
type Blueprint struct {
	components []*Component
	conf       conf.Config
	consumers  []Consumer
	err        error
	connectors ConnectorCode
}

// ConnectorCode returns the code of a component of the kind connector.
type ConnectorCode func(model.Component) (*Component, error)

// ForConnectors returns a blueprint that stands for any topology of shell components and connectors.
func ForConnectors(code ConnectorCode) *Blueprint { return &Blueprint{connectors: code} }

// Connectors returns what was given to ForConnectors, or nil for a program's own topology.
func (b *Blueprint) Connectors() ConnectorCode { return b.connectors }

// Component is a declaration and its code.
type Component struct {
	model.Component
	// New returns a topology.Spout or a topology.Bolt.
	New func() any
	// Tick, if not 0, is finer than the whole seconds of topology.tick.tuple.freq.secs.
	Tick time.Duration
	// Choosers make the custom groupings, by source component and stream.
	Choosers map[[2]string]func(tasks []int) flow.CustomGrouping
	// StateBytes, if set, bounds the memory of each task's keyed state.
	StateBytes int
	// MayHaveState marks a bolt whose Open is unknown. NeedsCheckpoints marks one that is known to need them, and EventTime one that needs watermarks.
	MayHaveState, NeedsCheckpoints, EventTime bool
	// PayloadTime marks a connector's spout that finds event time in its records, and Decodes one that has a format.
	PayloadTime, Decodes bool
	// Reads are the fields that a connector's bolt needs of its inputs.
	Reads []string
	// Validate, if set, returns what is wrong with a window, a join or the like that has these inputs.
	Validate func([]model.Input) []error
	// Replays, if set, reports whether a spout can resume from a position.
	Replays func() bool
}

// Add declares a component.
func (b *Blueprint) Add(c *Component) { b.components = append(b.components, c) }

// AddError records an error in a declaration, for Describe to return. The builder's methods chain, so they cannot return it.
func (b *Blueprint) AddError(err error) { b.err = errors.Join(b.err, err) }

// Err returns the errors that were recorded.
func (b *Blueprint) Err() error { return b.err }

// Set changes the configuration.
func (b *Blueprint) Set(key string, value any) { b.conf = conf.Merge(b.conf, conf.Config{key: value}) }

// Empty returns a blueprint with b's configuration and no components.
func (b *Blueprint) Empty() *Blueprint { return &Blueprint{conf: b.conf} }

// Clone returns a blueprint that can be added to without changing b.
func (b *Blueprint) Clone() *Blueprint {
	return &Blueprint{components: slices.Clone(b.components), conf: b.conf, consumers: b.consumers, err: b.err}
}

// Components returns the components in the order of their declaration.
func (b *Blueprint) Components() []*Component { return b.components }

// Chooser makes the function of a custom grouping.
func (b *Blueprint) Chooser(stream *flow.Stream, bolt *flow.Component) flow.CustomGrouping {
	return b.Component(bolt.ID).Choosers[[2]string{stream.Source.ID, stream.ID}](bolt.Tasks())
}

// Component returns the component with this id, or nil.
func (b *Blueprint) Component(id string) *Component {
	for _, c := range b.components {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// Describe returns the declarations without the code, or what is wrong with them.
func (b *Blueprint) Describe() (*model.Description, error) {
	return b.describe(conf.ExactlyOnce.Get(b.conf))
}

// DescribeForSubmit is Describe for a configuration that may yet ask for exactly once.
func (b *Blueprint) DescribeForSubmit() (*model.Description, error) {
	d, err := b.describe(true)
	if err == nil {
		d.Conf = conf.Merge(d.Conf, conf.Config{conf.ProgramResumes.Name: true})
	}
	return d, err
}

// describe returns every error that it finds, so that one submit shows them all.
// It makes an instance of each spout only if it must, since a constructor may count its calls.
func (b *Blueprint) describe(askSpouts bool) (*model.Description, error) {
	topologyConf, confErr := conf.Check(b.conf)
	d := &model.Description{Conf: topologyConf}
	errs := []error{b.err, b.checkConsumers(), confErr}
	for _, c := range b.components {
		declared := c.Component
		if checked, err := conf.Check(c.Conf); err != nil {
			errs = append(errs, fmt.Errorf("component %q: %w", c.ID, err))
		} else {
			declared.Conf = checked
		}
		declared.Source.Replays = askSpouts && c.Replays != nil && c.Replays()
		d.Topology.Components = append(d.Topology.Components, declared)
	}
	errs = append(errs, model.Validate(&d.Topology))
	for _, c := range b.components {
		errs = append(errs, c.checkChoosers(), c.checkEventTime(&d.Topology), d.Topology.RequireFields(&c.Component, c.Reads), c.validate())
	}
	return d, errors.Join(errs...)
}

func (c *Component) validate() (all error) {
	if c.Validate != nil {
		for _, err := range c.Validate(c.Inputs) {
			all = errors.Join(all, fmt.Errorf("bolt %q: %w", c.ID, err))
		}
	}
	return all
}

func (c *Component) checkChoosers() error {
	for _, in := range c.Inputs {
		if in.Grouping.Kind == model.Custom && c.Choosers[[2]string{in.Component, in.Stream}] == nil {
			return fmt.Errorf("bolt %q: the function of its custom grouping of %q is nil", c.ID, in.Component)
		}
	}
	return nil
}

func (c *Component) checkEventTime(t *model.Topology) error {
	if c.EventTime && !t.GetsWatermarks(c.ID) {
		return fmt.Errorf("bolt %q goes by event time, but no watermarks reach it; call Watermarks on the spout or bolt that sets the time", c.ID)
	}
	if !c.PayloadTime {
		return nil
	}
	if bolt := t.BoltNotWaitingFor(c.ID); bolt != "" {
		return fmt.Errorf("spout %q finds event time but has no watermarks, so bolt %q would not wait for its records; call Watermarks on it", c.ID, bolt)
	}
	return nil
}

// AddConnectorError records an error in a connector's settings, unless it is nil.
func (b *Blueprint) AddConnectorError(id string, invalid error) {
	if invalid != nil {
		b.AddError(fmt.Errorf("connector %q: %w", id, invalid))
	}
}
