package integration

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// askStormClasses runs Wire.java, and returns its facts in sorted order.
func askStormClasses(t *testing.T, args ...string) (facts []string) {
	java := fixture.Storm(t).Compile(t, filepath.Join(fixture.Root(t), "integration", "testdata", "wire", "Wire.java"))
	for line := range strings.Lines(fixture.Run(t, java.Command(append([]string{"Wire"}, args...)...))) {
		if fact, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
			facts = append(facts, fact)
		}
	}
	slices.Sort(facts)
	return facts
}

// wireFacts describes gale's Thrift types by Java class, in the output format of Wire.java.
type wireFacts map[string][]string

func (w wireFacts) addStruct(class string, t reflect.Type) {
	if _, known := w[class]; known {
		return
	}
	w[class] = nil
	for field := range t.Fields() {
		fact := "union"
		if field.Type != reflect.TypeFor[thrift.Union]() {
			id, presence, _ := strings.Cut(field.Tag.Get("thrift"), ",")
			fact = fmt.Sprint(id, " ", strings.ToLower(field.Name), " ", cmp.Or(presence, "default"), " ", w.shape(field.Type))
		}
		w[class] = append(w[class], fact)
	}
}

func (w wireFacts) shape(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return w.shape(t.Elem())
	case t == reflect.TypeFor[thrift.Widened]():
		return "int32"
	case kind == reflect.Struct:
		w.addStruct(strings.Replace(t.Name(), "ID", "Id", 1), t)
		return strings.ToLower(t.Name())
	case kind == reflect.Map:
		return "map<" + w.shape(t.Key()) + "," + w.shape(t.Elem()) + ">"
	case kind != reflect.Slice:
		return kind.String()
	case t.Elem().Kind() == reflect.Uint8:
		return "binary"
	case strings.HasPrefix(t.Name(), "Pairs["):
		return "map<" + w.shape(t.Elem().Field(0).Type) + "," + w.shape(t.Elem().Field(1).Type) + ">"
	case strings.HasPrefix(t.Name(), "Set["):
		return "set<" + w.shape(t.Elem()) + ">"
	}
	return "list<" + w.shape(t.Elem()) + ">"
}

func (w wireFacts) addMethod(service string, m thrift.Signature) {
	w.addStruct(service+"$"+m.Name+"_args", m.Args)
	var reply []string
	if m.Result != reflect.TypeFor[thrift.Void]() {
		reply = append(reply, "0 - default "+w.shape(m.Result))
	}
	for i, exception := range m.Throws {
		reply = append(reply, fmt.Sprint(i+1, " - default ", w.shape(exception)))
	}
	w[service+"$"+m.Name+"_result"] = reply
}

// wireDepartures maps each deliberate difference in gale's types to what Storm 2.8 has in its place, if anything.
var wireDepartures = map[string]string{
	// gale always writes these fields and does not require them, so that it can serve and read every line of Storm.
	"ClusterSummary 2 nimbusuptimesecs default int32":       "",
	"ClusterSummary 4 nimbuses default list<nimbussummary>": "ClusterSummary 4 nimbuses required list<nimbussummary>",
	"ExecutorStats 4 rate default float64":                  "ExecutorStats 4 rate required float64",
	// JStorm's topologies share the type.
	"Grouping 9 localfirst optional nullstruct": "",
	// Both submits share their arguments. Nil options are not written.
	"Nimbus$submitTopology_args 5 options default submitoptions": "",
}

func TestWireTypesMatchStormsClasses(t *testing.T) {
	w := wireFacts{
		"TopologyStatus":        {fmt.Sprintf("%d %[1]s", storm.Active), fmt.Sprintf("%d %[1]s", storm.Inactive), fmt.Sprintf("%d %[1]s", storm.Rebalancing), fmt.Sprintf("%d %[1]s", storm.Killed)},
		"TopologyInitialStatus": {fmt.Sprint(storm.InitiallyActive, " ACTIVE"), fmt.Sprint(storm.InitiallyInactive, " INACTIVE")},
		"NumErrorsChoice":       {fmt.Sprint(storm.AllErrors, " ALL"), fmt.Sprint(storm.NoErrors, " NONE"), fmt.Sprint(storm.OneError, " ONE")},
		"AccessControlType":     {fmt.Sprint(storm.OtherAccess, " OTHER"), fmt.Sprint(storm.UserAccess, " USER")},
		"ComponentType":         {fmt.Sprint(storm.BoltType, " BOLT"), fmt.Sprint(storm.SpoutType, " SPOUT")},
		"LogLevelAction":        {fmt.Sprint(storm.KeepLevel, " UNCHANGED"), fmt.Sprint(storm.UpdateLevel, " UPDATE"), fmt.Sprint(storm.RemoveLevel, " REMOVE")},
	}
	for _, stored := range []any{storm.StormBase{}, storm.Assignment{}, storm.SupervisorInfo{}, storm.ClusterWorkerHeartbeat{}, storm.SettableBlobMeta{}} {
		w.shape(reflect.TypeOf(stored))
	}
	var methods []string
	for _, m := range storm.NimbusMethods() {
		if m.Name != storm.BeginFileDownload.Name { // Storm 2 has dropped it.
			w.addMethod("Nimbus", m)
			methods = append(methods, m.Name)
		}
	}
	for _, m := range []thrift.Signature{storm.SendSupervisorAssignments.Signature, storm.GetLocalAssignmentForStorm.Signature, storm.SendLocalWorkerHeartbeat.Signature} {
		w.addMethod("Supervisor", m)
		w["Supervisor$Iface"] = append(w["Supervisor$Iface"], m.Name)
	}
	w.addMethod("DistributedRPC", storm.Execute.Signature)
	for _, m := range []thrift.Signature{storm.FetchRequest.Signature, storm.Result.Signature, storm.FailRequest.Signature, storm.FailRequestV2.Signature} {
		w.addMethod("DistributedRPCInvocations", m)
		w["DistributedRPCInvocations$Iface"] = append(w["DistributedRPCInvocations$Iface"], m.Name)
	}
	w["DRPCExceptionType"] = []string{
		fmt.Sprint(storm.DRPCInternalError, " INTERNAL_ERROR"), fmt.Sprint(storm.DRPCServerShutdown, " SERVER_SHUTDOWN"),
		fmt.Sprint(storm.DRPCServerTimeout, " SERVER_TIMEOUT"), fmt.Sprint(storm.DRPCFailedRequest, " FAILED_REQUEST"),
	}
	w["Nimbus$Iface"] = methods
	for action := storm.StopProfile; action <= storm.RestartWorker; action++ {
		w["ProfileAction"] = append(w["ProfileAction"], fmt.Sprintf("%d %[1]s", action))
	}

	var ours []string
	for class, facts := range w {
		for _, fact := range facts {
			fact = class + " " + fact
			if instead, departs := wireDepartures[fact]; departs {
				fact = instead
			}
			// Storm misspells this argument. Names are not sent.
			if strings.HasPrefix(class, "Nimbus$") {
				fact = strings.Replace(fact, " heartbeat ", " heatbeat ", 1)
			}
			if fact != "" {
				ours = append(ours, fact)
			}
		}
	}
	slices.Sort(ours)
	theirs := askStormClasses(t, append([]string{"describe"}, slices.Collect(maps.Keys(w))...)...)
	if diff := gocmp.Diff(theirs, ours); diff != "" {
		t.Errorf("-Storm +gale:\n%s", diff)
	}
	t.Logf("%d facts of %d classes", len(theirs), len(w))
}

func TestTaskIDsAreStorms(t *testing.T) {
	topology := new(model.Topology)
	for i, id := range []string{"a", "Z", "_x", "\uff21", "😀", "a1"} {
		topology.Components = append(topology.Components, model.Component{
			ID: id, Role: model.Spout, Kind: model.Shell, Command: []string{"sh", ""}, Parallelism: 1, Conf: conf.Config{"topology.tasks": int64(i + 1)},
		})
	}
	cfg := conf.Merge(conf.Defaults(), conf.Config{
		"topology.workers": 3, "topology.eventlogger.executors": nil,
		"topology.metrics.consumer.register": []any{map[string]any{"class": "X", "parallelism.hint": 2}, map[string]any{"class": "X"}},
	})
	tasks, err := model.Number(topology, cfg)
	fixture.Check(t, err)
	var ours []string
	for task := int32(1); task <= tasks[len(tasks)-1].Last; task++ {
		ours = append(ours, fmt.Sprint(task, " ", url.QueryEscape(model.ComponentOf(tasks, task))))
	}
	slices.Sort(ours)

	wire, err := stormwire.FromModel(topology)
	fixture.Check(t, err)
	if diff := gocmp.Diff(askStormClasses(t, "number", storeTopology(t, wire, cfg)), ours); diff != "" {
		t.Errorf("-Storm +gale:\n%s", diff)
	}
}

// storeTopology returns a directory with the two blobs that Wire.java reads.
func storeTopology(t *testing.T, wire storm.StormTopology, cfg conf.Config) string {
	code, err := stormwire.Encode(wire)
	fixture.Check(t, err)
	stored, err := stormwire.EncodeConf(cfg)
	fixture.Check(t, err)
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "code"), string(code))
	fixture.WriteFile(t, filepath.Join(dir, "conf"), string(stored))
	return dir
}

func TestSystemComponentsAreStorms(t *testing.T) {
	command := []string{"sh", ""}
	topology := &model.Topology{Components: []model.Component{
		{ID: "spout", Role: model.Spout, Kind: model.Shell, Command: command, Parallelism: 1, Streams: []model.Stream{{ID: "default", Fields: []string{"x"}}}},
		{ID: "bolt", Role: model.Bolt, Kind: model.Shell, Command: command, Parallelism: 1, Inputs: []model.Input{{Component: "spout", Stream: "default"}}},
	}}
	cfg := conf.Merge(conf.Defaults(), conf.Config{"topology.eventlogger.executors": 1, "topology.metrics.consumer.register": []any{map[string]any{"class": "X"}}})
	tasks, err := model.Number(topology, cfg)
	fixture.Check(t, err)
	wire, err := stormwire.FromModel(topology)
	fixture.Check(t, err)
	theirs := askStormClasses(t, "system", storeTopology(t, wire, cfg))

	stormwire.AddSystem(&wire, tasks)
	commons := map[string]storm.ComponentCommon{"spout": wire.Spouts["spout"].Common}
	for id, bolt := range wire.Bolts {
		commons[id] = bolt.Common
	}
	var ours []string
	for id, common := range commons {
		for stream, info := range common.Streams {
			ours = append(ours, fmt.Sprintf("%s emits %s %t %v", id, stream, info.Direct, info.OutputFields))
		}
		for source, g := range common.Inputs {
			grouping := map[bool]string{g.Fields != nil: fmt.Sprint(g.Fields), g.Direct != nil: "direct", g.Shuffle != nil: "shuffle"}[true]
			ours = append(ours, fmt.Sprintf("%s takes %s %s %s", id, source.ComponentID, source.StreamID, grouping))
		}
	}
	slices.Sort(ours)
	if diff := gocmp.Diff(theirs, ours); diff != "" {
		t.Errorf("-Storm +gale:\n%s", diff)
	}
}
