package jstormwire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// ParseConstraints reads use.userdefine.assignment. As in JStorm, each worker takes the lowest task ids that are
// still unclaimed, and a worker that gets none is dropped.
func ParseConstraints(cfg conf.Config, tasks []model.ComponentTasks) (constraints []model.PlacementConstraint, _ error) {
	unclaimed := model.TaskIDs(tasks)
	for i, item := range conf.UserAssignment.Get(cfg) {
		constraint, err := parseConstraint(item, unclaimed)
		if err != nil {
			return nil, fmt.Errorf("%s: worker %d: %w", conf.UserAssignment.Name, i+1, err)
		}
		if len(constraint.Tasks) > 0 {
			constraints = append(constraints, constraint)
		}
	}
	return constraints, nil
}

func parseConstraint(item any, unclaimed map[string][]int32) (model.PlacementConstraint, error) {
	fields, err := textFields(item)
	if err != nil {
		return model.PlacementConstraint{}, err
	}
	counts, err := textFields(fields["componentToNum"])
	if err != nil {
		return model.PlacementConstraint{}, fmt.Errorf("componentToNum: %w", err)
	}
	number := func(from map[string]string, name string, size int) int64 {
		n, bad := strconv.ParseUint(cmp.Or(from[name], "0"), 10, size)
		if bad != nil {
			err = fmt.Errorf("%.100s is %.100q, and must be a number below 2^%d", name, from[name], size)
		}
		return int64(n)
	}
	c := model.PlacementConstraint{Host: fields["hostName"], Node: fields["nodeId"], JVM: fields["jvm"], Port: int32(number(fields, "port", 16)), HeapBytes: number(fields, "mem", 62)}
	for _, component := range slices.Sorted(maps.Keys(counts)) {
		ids := unclaimed[component]
		taken := min(int(number(counts, component, 31)), len(ids))
		c.Tasks, unclaimed[component] = append(c.Tasks, ids[:taken]...), ids[taken:]
	}
	return c, err
}

// textFields reads a map, or a map as JSON text. JStorm writes every value as text, even nulls and maps.
func textFields(v any) (map[string]string, error) {
	text, isText := v.(string)
	if !isText {
		encoded, _ := json.Marshal(v) // The value has come from JSON or YAML, so it has a JSON form.
		text = string(encoded)
	}
	var raw map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &raw); err != nil {
		return nil, fmt.Errorf("%.100q is no JSON object", text)
	}
	fields := map[string]string{}
	for name, encoded := range raw {
		value := string(encoded)
		if _ = json.Unmarshal(encoded, &value); value != "null" {
			fields[name] = value
		}
	}
	return fields, nil
}
