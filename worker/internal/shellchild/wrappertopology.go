package shellchild

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
)

type handshake struct {
	Conf    conf.Config `json:"conf"`
	PidDir  string      `json:"pidDir"`
	Context struct {
		Task       int32            `json:"taskid"`
		Components map[int32]string `json:"task->component"`
		// Outputs and Inputs have the fields of each stream. Older parents lack them.
		Outputs map[string][]string            `json:"stream->outputfields"`
		Inputs  map[string]map[string][]string `json:"source->stream->fields"`
	} `json:"context"`
}

// wrapperTopology is the small topology around the component.
type wrapperTopology struct {
	handshake
	program *blueprint.Blueprint
	// own is the component, under the id that the parent knows it by.
	own blueprint.Component

	code blueprint.Blueprint
	// tasks has the parent's numbering, followed by that of the stubs. Only the tasks in executors run here.
	tasks     []model.ComponentTasks
	executors []model.Executor
}

func newWrapperTopology(setup []byte, program *blueprint.Blueprint, component string) (*wrapperTopology, error) {
	s := &wrapperTopology{program: program}
	if err := json.Unmarshal(setup, &s.handshake); err != nil {
		return nil, fmt.Errorf("the first message is no handshake: %w", err)
	}
	id := s.Context.Components[s.Context.Task]
	if id == "" {
		return nil, errors.New("the handshake does not name this task's component")
	}
	own, programConf, err := findComponent(program, component, id)
	if err != nil {
		return nil, err
	}
	s.own, s.own.ID = *own, id
	s.Conf = conf.Merge(conf.Defaults(), programConf, s.Conf)
	for _, task := range slices.Sorted(maps.Keys(s.Context.Components)) {
		if last := len(s.tasks) - 1; last >= 0 && s.tasks[last].Component == s.Context.Components[task] {
			s.tasks[last].Last = task
		} else if task > 0 {
			s.tasks = append(s.tasks, model.ComponentTasks{Component: s.Context.Components[task], First: task, Last: task})
		}
	}
	if len(s.tasks) == 0 {
		return nil, errors.New("the handshake has no tasks")
	}
	return s, nil
}

// stubID returns an id that no topology may have.
func stubID(name string) string { return "__guest_" + name }

// addStub adds a component that the parent does not know, with one task.
func (s *wrapperTopology) addStub(c *blueprint.Component) {
	task := s.tasks[len(s.tasks)-1].Last + 1
	s.tasks = append(s.tasks, model.ComponentTasks{Component: c.ID, First: task, Last: task})
	s.add(c, task, task)
}

func (s *wrapperTopology) add(c *blueprint.Component, first, last int32) {
	s.code.Add(c)
	s.executors = append(s.executors, model.Executor{First: first, Last: last})
}

// addTap adds the bolt that gets what the component emits. A stream that the
// parent has not declared would be fatal to it, and so goes nowhere.
func (s *wrapperTopology) addTap(source string, tap any) {
	c := model.Component{ID: stubID("tap"), Role: model.Bolt}
	for _, stream := range s.own.Streams {
		if _, known := s.Context.Outputs[stream.ID]; known || s.Context.Outputs == nil {
			c.Inputs = append(c.Inputs, everyTuple(source, stream.ID))
		}
	}
	s.addStub(&blueprint.Component{Component: c, New: func() any { return tap }})
}

func everyTuple(source, stream string) model.Input {
	return model.Input{Component: source, Stream: stream, Grouping: model.Grouping{Kind: model.Global}}
}

// inputs returns the fields of the bolt's inputs, by source and stream.
func (s *wrapperTopology) inputs() map[string]map[string][]string {
	if s.Context.Inputs != nil {
		return s.Context.Inputs
	}
	inputs := map[string]map[string][]string{}
	for _, in := range s.own.Inputs {
		if inputs[in.Component] == nil {
			inputs[in.Component] = map[string][]string{}
		}
		inputs[in.Component][in.Stream] = s.program.Component(in.Component).Stream(in.Stream).Fields
	}
	return inputs
}
