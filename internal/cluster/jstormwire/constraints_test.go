package jstormwire

import (
	"fmt"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

func TestParseConstraints(t *testing.T) {
	tasks := []model.ComponentTasks{{Component: "count", First: 1, Last: 3}}
	const two = `{"hostName": "a", "port": "6800", "componentToNum": "{\"count\": 2}"}`
	for want, workers := range map[string][]any{
		`[{[1 2] a  6800 0 } {[3] a  6800 0 }] <nil>`:                                              {two, two, two},
		`[] use.userdefine.assignment: worker 2: "x" is no JSON object`:                            {two, "x"},
		`[] use.userdefine.assignment: worker 1: componentToNum: "7" is no JSON object`:            {`{"componentToNum": 7}`},
		`[] use.userdefine.assignment: worker 1: port is "70000", and must be a number below 2^16`: {`{"port": 70000, "componentToNum": {}}`},
	} {
		constraints, err := ParseConstraints(conf.Config{conf.UserAssignment.Name: workers}, tasks)
		if got := fmt.Sprintf("%v %v", constraints, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
