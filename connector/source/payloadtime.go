package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/jsonpath"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/topology"
)

// timeFinder returns the event time of a record.
type timeFinder func(*Record) (time.Time, error)

// timeFieldIndex is the index of the field at time_path among the decoded fields of a value. findColumns adds it first.
const timeFieldIndex = 0

// timeFinderOf returns the function that extracts event time from a payload. It returns nil if the records keep the
// queue's timestamps.
func timeFinderOf(r connector.Reading) (timeFinder, error) {
	switch {
	case r.TimePath == "" && r.TimeFormat+r.TimeZone != "":
		return nil, errors.New("time_format and time_zone need a time_path")
	case r.TimePath == "" && r.EventTime == nil:
		return nil, nil
	case r.TimePath == "":
		return func(record *Record) (time.Time, error) { return r.EventTime(record.Key, record.Value) }, nil
	case r.EventTime != nil:
		return nil, errors.New("set EventTime or TimePath, and not both")
	}
	steps, err := jsonpath.Parse(r.TimePath)
	if err != nil {
		return nil, fmt.Errorf("time_path %w", err)
	}
	times := connector.Times{TimeFormat: r.TimeFormat, TimeZone: r.TimeZone}
	find := inJSON(steps.GJSON())
	if r.Format != nil {
		times = cmp.Or(times, r.Format.Times)
		find = func(record *Record) topology.Value { return record.decoded.value[timeFieldIndex] }
	}
	parse, err := times.Parser()
	return func(record *Record) (time.Time, error) {
		found := find(record)
		if found.IsNull() && r.Format == nil {
			return time.Time{}, fmt.Errorf("the value is no JSON with a text or a number at time_path %s", r.TimePath)
		}
		t, err := parse(found)
		if err != nil {
			err = fmt.Errorf("at time_path %s: %w", r.TimePath, err)
		}
		return t, err
	}, err
}

// inJSON returns a function that finds a string or a number in a JSON value, for a spout that has no format.
func inJSON(path string) func(*Record) topology.Value {
	return func(record *Record) topology.Value {
		switch found := gjson.GetBytes(bytes.TrimPrefix(record.Value, []byte("\uFEFF")), path); found.Type {
		case gjson.String:
			return topology.String(found.Str)
		case gjson.Number:
			return topology.String(found.Raw)
		}
		return topology.Value{}
	}
}

// setTime replaces a record's time with the one in its payload, and reports whether that time counts for the watermark.
// A tombstone has no payload, so it gets the time of the record before it, which does not count.
func (s *spout) setTime(p *partition, r *Record) (counts bool, _ error) {
	if s.findTime == nil {
		return true, nil
	}
	t, err := s.payloadTime(r)
	switch {
	case err == nil:
		r.Time, p.lastTime = t, t
		return true, nil
	case r.Value == nil:
		r.Time = cmp.Or(p.lastTime, p.own.MaxTime().Time(), r.Time)
		return false, nil
	}
	return false, fmt.Errorf("it has no event time: %w", err)
}

// payloadTime calls findTime. A panic in the user's function is treated like an error, which diverts the record.
func (s *spout) payloadTime(r *Record) (t time.Time, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in EventTime: %v", recovered)
		}
	}()
	t, err = s.findTime(r)
	if err == nil && !instant.Of(t).InRange() {
		err = fmt.Errorf("%v lies outside the years 1678 to 2262", t)
	}
	return t, err
}
