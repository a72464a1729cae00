// Package managed is the parent's side of the managed protocol, which the Python package speaks. Unlike on Storm's
// protocol, the child only answers requests, and so its state and positions can be part of checkpoints.
// docs/managed-protocol.md describes the messages. Start reading at bolt.go.
package managed

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/multilang/child"
	"github.com/gale/gale/internal/multilang/session"
	"github.com/gale/gale/topology"
)

type object = shellwire.Object

// client sends requests to a child, and reads the answers. An answer is a stream of actions, and then a result.
type client struct {
	session session.Session
	info    *taskinfo.Info
	request []byte
	// actions are those of the last message that are yet to be taken. answering says that more messages follow.
	actions   []value.Value
	answering bool
	result    fields

	// reading is held during each read, so that watchExit does not explain an exit that a reader is explaining.
	reading    sync.Mutex
	goroutines sync.WaitGroup
}

// open starts the child, has it open its component, and returns the result.
func (c *client) open(task *topology.Task, argv []string) (fields, error) {
	c.session.Argv, c.session.Managed = argv, true
	c.info = (*taskinfo.Task)(task).Info()
	if err := c.session.Open(task); err != nil {
		return nil, err
	}
	var readStreams []string
	for _, s := range c.info.Component.Streams {
		if c.info.IsRead(s.ID) {
			readStreams = append(readStreams, s.ID)
		}
	}
	timeout := c.session.Timeout
	c.session.Timeout = max(timeout, session.MinStartTimeout)
	result, err := c.call("open", object{
		"topology_id": c.info.TopologyID, "checkpoints": takesCheckpoints(c.info), "watermarks": c.info.GetsWatermarks, "read_streams": readStreams,
		"unsavable": shellwire.List(c.info.Load.UnsavableKeys...),
	}, nil)
	c.session.Timeout = timeout
	if err != nil {
		c.session.Close()
	}
	return result, err
}

func takesCheckpoints(info *taskinfo.Info) bool {
	return conf.ExactlyOnce.Get(info.Conf) || conf.CheckpointsEnabled.Get(info.Conf)
}

// watchExit crashes the task if the child ends between two requests.
func (c *client) watchExit() {
	c.goroutines.Go(func() {
		select {
		case <-c.session.Process.Exited():
		case <-c.info.Context.Done():
			return
		}
		c.reading.Lock()
		defer c.reading.Unlock()
		if !c.answering {
			c.info.Crash(c.session.KillAndExplain(child.ErrGone))
		}
	})
}

func (c *client) close() {
	c.session.Close()
	c.goroutines.Wait()
}

// begin starts a request in c.request, as a JSON object that is yet to be closed.
func (c *client) begin(command string, params object) {
	c.request = shellwire.AppendTyped(append(c.request[:0], `{"command":`...), value.String(command))
	for name, v := range params {
		c.request = shellwire.AppendTyped(append(c.request, `,"`+name+`":`...), shellwire.ValueOf(v))
	}
}

// send closes the request, and sends it.
func (c *client) send() error {
	c.reading.Lock()
	c.answering = true
	c.reading.Unlock()
	c.request = shellwire.Terminate(append(c.request, '}'))
	return c.session.Send(c.request)
}

// call sends a request, passes each action of the answer to apply, and returns the result.
func (c *client) call(command string, params object, apply func(value.Value) error) (fields, error) {
	c.begin(command, params)
	return c.finish(apply)
}

// finish is call for a request that has been begun.
func (c *client) finish(apply func(value.Value) error) (fields, error) {
	err := c.send()
	for err == nil {
		var more bool
		more, err = c.hasAction()
		if !more {
			break
		} else if apply == nil {
			err = errUnknownAction(c.takeAction())
		} else {
			err = apply(c.takeAction())
		}
	}
	if err != nil {
		return nil, err
	}
	return c.result, c.resultError()
}

// resultError returns the error that has ended the last request, if one has.
func (c *client) resultError() error {
	if text := c.result.text("error"); text != "" {
		return errors.New(text)
	}
	return nil
}

// hasAction waits until the answer has another action, or has ended.
func (c *client) hasAction() (bool, error) {
	for len(c.actions) == 0 && c.answering {
		if err := c.receive(); err != nil {
			return false, err
		}
	}
	return len(c.actions) > 0, nil
}

func (c *client) takeAction() (action value.Value) {
	action, c.actions = c.actions[0], c.actions[1:]
	return action
}

func (c *client) receive() error {
	c.reading.Lock()
	defer c.reading.Unlock()
	m, err := c.session.Receive()
	switch {
	case err != nil:
	case !slices.Contains([]string{shellwire.Actions, shellwire.Result, shellwire.Error}, m.Command):
		err = fmt.Errorf("the child sent the command %q, which the managed protocol does not have", m.Command)
	default:
		// A child that emits without end must not keep its task from stopping.
		err = c.info.Context.Err()
	}
	if err != nil {
		return c.session.KillAndExplain(err)
	}
	c.actions = m.Actions
	c.updateMetrics(fieldsOf(m.Params).list("metrics"))
	if m.Command == shellwire.Result {
		c.answering, c.result = false, fieldsOf(m.Params)
	}
	return nil
}

func (c *client) updateMetrics(updates []value.Value) {
	for _, update := range updates {
		f := fieldsOf(update)
		metric := c.session.Task.Metric(f.text("name"))
		if set := f.get("set"); set.Kind() == value.KindFloat64 {
			metric.Set(set.Float())
		}
		if add := f.get("add"); add.Kind() == value.KindFloat64 {
			metric.Add(add.Float())
		}
	}
}
