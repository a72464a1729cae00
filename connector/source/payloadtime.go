package source

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/jsonpath"
	"github.com/gale/gale/topology"
)

// timeFinder returns the event time of a record.
type timeFinder = func(key, value []byte) (time.Time, error)

// timeFinderOf returns nil if records keep the time that their queue gives them.
func timeFinderOf(r connector.Reading) (timeFinder, error) {
	switch {
	case r.TimePath == "" && r.TimeFormat+r.TimeZone != "":
		return nil, errors.New("time_format and time_zone need a time_path")
	case r.TimePath == "":
		return r.EventTime, nil
	case r.EventTime != nil:
		return nil, errors.New("set EventTime or TimePath, and not both")
	}
	steps, err := jsonpath.Parse(r.TimePath)
	if err != nil {
		return nil, fmt.Errorf("time_path %w", err)
	}
	path := steps.GJSON()
	parse, err := connector.Times{TimeFormat: r.TimeFormat, TimeZone: r.TimeZone}.Parser()
	return func(_, value []byte) (time.Time, error) {
		found := gjson.GetBytes(bytes.TrimPrefix(value, []byte("\uFEFF")), path)
		if found.Type != gjson.String && found.Type != gjson.Number {
			return time.Time{}, fmt.Errorf("the value is no JSON with a text or a number at time_path %s", r.TimePath)
		}
		text := found.Raw
		if found.Type == gjson.String {
			text = found.Str
		}
		t, err := parse(topology.String(text))
		if err != nil {
			err = fmt.Errorf("at %s: %w", r.TimePath, err)
		}
		return t, err
	}, err
}
