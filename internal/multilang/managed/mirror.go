package managed

import (
	"fmt"
	"math"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

const maxUnsavableKeys = 1000

var timeDomains = map[string]state.TimeDomain{"processing": state.ProcessingTime, "event": state.EventTime}

// mirror keeps a copy of a child's keyed state in the task's store, as of the last barrier. Checkpoints save and
// restore that copy as they do a Go bolt's state. The child has the timers, and the mirror only knows the next ones.
type mirror struct {
	tables map[string]*state.Table[topology.Value]
	timers map[string]*state.ExternalTimers
	// keys is nil if there is nothing to save.
	keys *keyCodec
	// stale says that the child has run the user's code since the last save.
	stale bool
}

func newMirror(info *taskinfo.Info, declared []value.Value, fire func(clock string, until instant.T) error) (m *mirror, err error) {
	m = &mirror{tables: map[string]*state.Table[topology.Value]{}, timers: map[string]*state.ExternalTimers{}}
	for _, declaration := range declared {
		name, clock := fieldsOf(declaration).text("name"), fieldsOf(declaration).text("clock")
		m.tables[name], err = state.NewPassiveTable[topology.Value](info.State, name)
		if domain, timed := timeDomains[clock]; err == nil && timed && m.timers[clock] == nil {
			m.timers[clock], err = state.NewExternalTimers(info.State, domain, func(until instant.T) error { return fire(clock, until) })
		}
		if err != nil {
			return nil, err
		}
	}
	if len(m.tables) > 0 && takesCheckpoints(info) {
		m.keys = newKeyCodec(info)
	}
	return m, nil
}

func (m *mirror) noteInput(t flow.InFlightTuple) {
	if m.keys != nil {
		m.keys.noteInput(t)
	}
}

func (m *mirror) noteResult(result fields) {
	m.stale = true
	for clock, timers := range m.timers {
		reported := fieldsOf(fieldsOf(result.get("timers")).get(clock))
		timers.Set(reported.instant("next"), reported.instant("latest"))
	}
}

// load sends the restored state to the child.
func (m *mirror) load(c *client) (err error) {
	if m.keys == nil && len(m.tables) > 0 {
		return fmt.Errorf("%s is false on the bolt alone; set it on the topology, or unset it", conf.CheckpointsEnabled.Name)
	}
	for name, table := range m.tables {
		var entries []byte
		send := func() {
			c.begin("load", object{"state": name})
			c.request = append(append(append(c.request, `,"entries":[`...), entries[1:]...), ']')
			entries = entries[:0]
			var result fields
			result, err = c.finish(nil)
			m.noteResult(result)
		}
		table.All(func(key state.Key, v topology.Value) bool {
			entry := []value.Value{m.keys.encode(key.WithPart(0)), value.Value(v), nanosOf(table.Find(key).Due())}
			if key.Part() != 0 {
				entry = append(entry, value.Int64(int64(key.Part())))
			}
			entries = shellwire.AppendTypedList(append(entries, ','), entry)
			if len(entries) >= maxInputBytes {
				send()
			}
			return err == nil
		})
		if len(entries) > 0 {
			send()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save takes the keys that the child has changed since the last save.
func (m *mirror) save(c *client) error {
	if m.keys == nil || !m.stale {
		return nil
	}
	m.stale = false
	var table *state.Table[topology.Value]
	var refused []value.Value
	result, err := c.call("save", nil, func(action value.Value) error {
		if action.IsString() {
			table = m.tables[action.Text()]
			return nil
		} else if table == nil || action.Kind() != value.KindList {
			return errUnknownAction(action)
		}
		err := m.apply(table, action.Items())
		if err != nil {
			refused = action.Items()[:min(len(action.Items()), 1)]
		}
		return err
	})
	m.keys.forgetUnused(m.has)
	// The next child checks these keys after each of their tuples, which finds the poison one.
	suspects := slices.Concat(c.info.Load.UnsavableKeys, result.list("unsavable"), refused)
	c.info.Load.UnsavableKeys = suspects[max(len(suspects)-maxUnsavableKeys, 0):]
	return err
}

// apply takes a key with its value and its deadline, or a key alone that is deleted. Either may be followed by the
// number of a part of that key.
func (m *mirror) apply(table *state.Table[topology.Value], change []value.Value) error {
	var part uint32
	if n := len(change); n == 0 || n > 4 {
		return errUnknownAction(shellwire.List(change...))
	} else if n%2 == 0 {
		number := widen(change[n-1])
		if number.Kind() != value.KindInt64 || uint64(number.Int()) > math.MaxUint32 {
			return errUnknownAction(shellwire.List(change...))
		}
		part, change = uint32(number.Int()), change[:n-1]
	}
	key, plain, aliased := m.keys.decode(change[0])
	key, plain = key.WithPart(part), plain.WithPart(part)
	if aliased {
		remove(table, plain)
	}
	switch {
	case len(change) == 1:
		remove(table, key)
	// A checkpoint with such a value could be written, but not read.
	case change[1].Size() > state.MaxValueBytes:
		return fmt.Errorf("the value of the key %.200v is larger than %d MiB, or nests deeper than %d levels", topology.Value(change[0]), state.MaxValueBytes>>20, value.MaxDepth)
	default:
		e := table.Edit(key)
		e.Value = topology.Value(change[1])
		table.SetDue(e, instantOf(change[2]))
	}
	return nil
}

func remove(table *state.Table[topology.Value], key state.Key) {
	if e := table.Find(key); e != nil {
		table.Remove(e)
	}
}

func (m *mirror) has(key state.Key) bool {
	for _, table := range m.tables {
		if table.Find(key) != nil {
			return true
		}
	}
	return false
}
