package flux

import (
	"testing"

	"github.com/gale/gale/internal/model"
)

// What is accepted must be a topology that Nimbus accepts too.
func FuzzRead(f *testing.F) {
	for _, text := range []string{
		spout + bolt + "streams: [{from: s, to: b, grouping: {type: FIELDS, args: [a], streamId: default}}]",
		spout + bolt + "streams: [{from: s, to: b, grouping: {type: CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping}}}]",
		"name: ${n}\nconfig: {a: &x [1, 2], b: *x}\nincludes: [{file: main.yaml, resource: true, override: true}]\n" + spout,
		"components: [{id: m, className: java.util.HashMap, configMethods: [{name: put, args: [k, '${list[0]}']}]}, {id: l, className: java.util.ArrayList, constructorArgs: [{reflist: [m]}]}]\n" +
			"spouts: [{id: s, " + spoutClass + ", constructorArgs: [[sh], [a]], numTasks: 2, properties: [{name: env, ref: m}], configMethods: [{name: setNamedStream, args: [x, [y]]}]}]",
	} {
		f.Add(text, "n=words\nlist=a,b")
	}
	f.Fuzz(func(t *testing.T, text, properties string) {
		if got := read(t, map[string]string{"main.yaml": text, "properties": properties}); got.err == nil {
			if err := model.Validate(&got.Topology); err != nil {
				t.Fatal(err)
			}
		}
	})
}
