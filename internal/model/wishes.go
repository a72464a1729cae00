package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/conf"
)

// Wish is a worker that a JStorm topology asks for. What is zero is left to the scheduler.
type Wish struct {
	Tasks     []int32 `thrift:"1,required"`
	Host      string  `thrift:"2,optional"`
	Node      string  `thrift:"3,optional"`
	Port      int32   `thrift:"4,optional"`
	HeapBytes int64   `thrift:"5,optional"`
	// JVM holds further options for a Java worker.
	JVM string `thrift:"6,optional"`
}

// WishFor returns the wish that a worker with these executors fulfils, or a zero one.
func WishFor(wishes []Wish, executors []Executor) Wish {
	for _, w := range wishes {
		if slices.ContainsFunc(executors, func(e Executor) bool { return e.First <= w.Tasks[0] && w.Tasks[0] <= e.Last }) {
			return w
		}
	}
	return Wish{}
}

// TaskIDs returns the ids of each component's tasks, in order.
func TaskIDs(tasks []ComponentTasks) map[string][]int32 {
	ids := map[string][]int32{}
	for _, run := range tasks {
		for id := run.First; id <= run.Last; id++ {
			ids[run.Component] = append(ids[run.Component], id)
		}
	}
	return ids
}

// Wishes reads use.userdefine.assignment. As in JStorm, each worker takes the lowest tasks that are left, and one that gets none is dropped.
func Wishes(cfg conf.Config, tasks []ComponentTasks) (wishes []Wish, _ error) {
	left := TaskIDs(tasks)
	for i, item := range conf.UserAssignment.Get(cfg) {
		wish, err := parseWish(item, left)
		if err != nil {
			return nil, fmt.Errorf("%s: worker %d: %w", conf.UserAssignment.Name, i+1, err)
		}
		if len(wish.Tasks) > 0 {
			wishes = append(wishes, wish)
		}
	}
	return wishes, nil
}

func parseWish(item any, left map[string][]int32) (Wish, error) {
	fields, err := textFields(item)
	if err != nil {
		return Wish{}, err
	}
	counts, err := textFields(fields["componentToNum"])
	if err != nil {
		return Wish{}, fmt.Errorf("componentToNum: %w", err)
	}
	number := func(from map[string]string, name string, size int) int64 {
		n, bad := strconv.ParseUint(cmp.Or(from[name], "0"), 10, size)
		if bad != nil {
			err = fmt.Errorf("%.100s is %.100q, and must be a number below 2^%d", name, from[name], size)
		}
		return int64(n)
	}
	w := Wish{Host: fields["hostName"], Node: fields["nodeId"], JVM: fields["jvm"], Port: int32(number(fields, "port", 16)), HeapBytes: number(fields, "mem", 62)}
	for _, component := range slices.Sorted(maps.Keys(counts)) {
		ids := left[component]
		taken := min(int(number(counts, component, 31)), len(ids))
		w.Tasks, left[component] = append(w.Tasks, ids[:taken]...), ids[taken:]
	}
	return w, err
}

// textFields reads a map, or JSON text of one. JStorm writes each value as text, nulls and maps too.
func textFields(v any) (map[string]string, error) {
	text, isText := v.(string)
	if !isText {
		encoded, _ := json.Marshal(v) // it has come from JSON or YAML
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
