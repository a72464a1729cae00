package shellwire

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/engine/value"
)

// message decodes text, which must be one object, into m.
func (d *decoder) message(text []byte, m *Message) error {
	d.text, d.pos, d.err = text, 0, nil
	m.reset()
	d.each('{', '}', func() {
		key := d.key()
		if d.take("null") {
			return
		}
		// The key may lie in the scratch buffer, so it is invalid once a value has been read.
		switch string(key) {
		case "command":
			m.Command = commandNamed(d.string())
		case "id":
			m.ID = d.raw()
		case "anchors":
			m.Anchors = d.anchors(m.Anchors)
		case "tuple":
			d.each('[', ']', func() { m.Tuple = append(m.Tuple, d.value(0)) })
		case "stream":
			if name := d.string(); string(name) != m.Stream {
				m.Stream = string(name)
			}
		case "task":
			var ok bool
			m.Task, ok = d.integer()
			if !ok {
				d.fail("a task id")
			}
		case "need_task_ids":
			m.NeedTaskIDs = string(d.raw()) != "false"
		case "pid":
			m.Pid, _ = d.integer()
		case "batched":
			m.Batched, _ = d.integer()
		case "managed":
			m.Managed, _ = d.integer()
		case "narrow_integers":
			m.NarrowIntegers = string(d.raw()) == "true"
		case Actions:
			d.each('[', ']', func() { m.Actions = append(m.Actions, d.value(0)) })
		case "msg":
			m.Text = readable(d.value(0))
		case "level":
			if level, ok := d.integer(); ok {
				m.Level = level
			}
		case "name":
			m.Name = readable(d.value(0))
		case "params":
			m.Params = d.value(0)
		case "comp":
			m.Component = string(d.string())
		case "conf", "context", "pidDir":
			m.Setup = text
			d.raw()
		default:
			d.raw()
		}
	})
	d.expectEnd()
	if m.Command == Ack || m.Command == Fail {
		m.Input = inputID(m.ID)
	}
	return d.err
}

func (d *decoder) expectEnd() {
	d.peek()
	if d.pos < len(d.text) {
		d.fail("the end of the message")
	}
}

// commandNamed converts name to a string, with no allocation for the common commands.
func commandNamed(name []byte) string {
	for _, command := range [...]string{Emit, Ack, Sync, Fail} {
		if string(name) == command {
			return command
		}
	}
	return string(name)
}

// anchors reads a list of ids, or just one.
func (d *decoder) anchors(ids []int64) []int64 {
	if d.peek() != '[' {
		return append(ids, inputID(d.raw()))
	}
	d.each('[', ']', func() { ids = append(ids, inputID(d.raw())) })
	return ids
}

// inputID parses the id of a bolt's input, with or without its quotes. It returns 0 if the id is not a number.
func inputID(raw []byte) int64 {
	id, err := strconv.ParseInt(string(bytes.Trim(raw, `"`)), 10, 64)
	if err != nil {
		return 0
	}
	return id
}

func (d *decoder) integer() (int, bool) {
	n, err := strconv.Atoi(string(d.raw()))
	return n, err == nil
}

// readable returns a log message or a name as valid UTF-8, which Thrift's clients expect.
func readable(v value.Value) string { return strings.ToValidUTF8(textOf(v), "\uFFFD") }
