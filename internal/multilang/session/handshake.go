package session

import (
	"strconv"
	"strings"

	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

type object = shellwire.Object

// handshakeMessage returns the first message to a child, in the shape of Storm's TopologyContext.
func handshakeMessage(info *taskinfo.Info, codec shellwire.Codec) value.Value {
	var components []value.Value
	for _, c := range info.Tasks {
		for task := c.First; task <= c.Last; task++ {
			key := value.String(strconv.Itoa(int(task)))
			if codec == (shellwire.MessagePack{Pyleus: true}) {
				key = value.Int32(task)
			}
			components = append(components, key, value.String(c.Component))
		}
	}
	var streams []string
	outputFields := object{}
	for _, s := range info.Component.Streams {
		streams, outputFields[s.ID] = append(streams, s.ID), s.Fields
	}
	targets := object{}
	for _, c := range info.Topology.Components {
		for _, in := range c.Inputs {
			if in.Component == info.Component.ID {
				put(targets, in.Stream, c.ID, grouping(in.Grouping))
			}
		}
	}
	sources, sourceFields := object{}, object{}
	for _, in := range info.Component.Inputs {
		put(sources, in.Component, in.Stream, grouping(in.Grouping))
		if source := info.Topology.Component(in.Component); source != nil {
			// Storm lists even the streams that the bolt does not read.
			for _, s := range source.Streams {
				put(sourceFields, in.Component, s.ID, s.Fields)
			}
		}
	}
	return shellwire.ValueOf(object{
		"conf":   object(info.Conf),
		"pidDir": info.PidDir,
		"context": object{
			"taskid":                   int64(info.ID),
			"componentid":              info.Component.ID,
			"task->component":          shellwire.Map(components...),
			"streams":                  streams,
			"stream->outputfields":     outputFields,
			"stream->target->grouping": targets,
			"source->stream->grouping": sources,
			"source->stream->fields":   sourceFields,
		},
	})
}

func put(table object, row, column string, v any) {
	cells, ok := table[row].(object)
	if !ok {
		cells = object{}
		table[row] = cells
	}
	cells[column] = v
}

// grouping names g as Storm's Thrift types do.
func grouping(g model.Grouping) object {
	switch g.Kind {
	case model.Fields, model.Global:
		return object{"type": "FIELDS", "fields": g.Fields}
	case model.LocalFirst:
		return object{"type": "LOCAL_OR_SHUFFLE"}
	case model.PartialKey, model.Custom:
		return object{"type": "CUSTOM_SERIALIZED"}
	default:
		return object{"type": strings.ToUpper(string(g.Kind))}
	}
}
