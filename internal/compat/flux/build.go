package flux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

var (
	objectKeys = []string{"id", "className", "constructorArgs", "properties", "configMethods", "factory", "factoryArgs"}
	// numericSettings maps the numeric fields of a spout or bolt to the configuration keys that Storm stores them
	// under.
	numericSettings = map[string]string{
		"numTasks": conf.TopologyTasks.Name, "cpuLoad": conf.ComponentCPU.Name,
		"onHeapMemoryLoad": conf.ComponentHeapMB.Name, "offHeapMemoryLoad": conf.ComponentOffHeapMB.Name,
	}
	wrappers  = map[model.Role]string{model.Spout: "flux.wrappers.spouts.FluxShellSpout", model.Bolt: "flux.wrappers.bolts.FluxShellBolt"}
	groupings = map[string]model.GroupingKind{
		"SHUFFLE": model.Shuffle, "FIELDS": model.Fields, "ALL": model.All, "GLOBAL": model.Global, "NONE": model.None,
		"DIRECT": model.Direct, "LOCAL_OR_SHUFFLE": model.LocalOrShuffle, "CUSTOM": model.PartialKey,
	}
)

// connectorPackage begins the class names that stand for gale's connectors.
const connectorPackage = "gale.connector."

// logInfoClass is the one bolt of Flux's own that is no wrapper.
const logInfoClass = "flux.wrappers.bolts.LogInfoBolt"

// classOf returns an object's class name, without the prefix org.apache.storm or backtype.storm.
func classOf(object node) string {
	return strings.TrimPrefix(strings.TrimPrefix(object.require("className").text(), "org.apache.storm."), "backtype.storm.")
}

func (d *definition) build(warn func(string)) (t model.Topology) {
	if len(d.hooks) > 0 {
		d.hooks[0].fail("%w: remove the hooks", ErrJava)
	}
	for _, spout := range d.spouts {
		t.Components = append(t.Components, d.component(spout, model.Spout))
	}
	for _, bolt := range d.bolts {
		t.Components = append(t.Components, d.component(bolt, model.Bolt))
	}
	for _, stream := range d.streams {
		stream.allowKeys("name", "from", "to", "grouping")
		to := stream.require("to")
		if bolt := t.Component(to.text()); bolt != nil && bolt.Role == model.Bolt {
			in := d.input(stream)
			same := func(other model.Input) bool { return other.Component == in.Component && other.Stream == in.Stream }
			bolt.Inputs = append(slices.DeleteFunc(bolt.Inputs, same), in)
		} else {
			to.fail("there is no bolt %q", to.text())
		}
	}
	t.Components = slices.DeleteFunc(t.Components, func(c model.Component) bool {
		noInput := c.Role == model.Bolt && len(c.Inputs) == 0
		if noInput {
			warn(fmt.Sprintf("no stream goes to the bolt %q; as in Flux, it is left out", c.ID))
		}
		return noInput
	})
	return t
}

func (d *definition) component(n node, kind model.Role) model.Component {
	n.allowKeys(append([]string{"parallelism", "numTasks", "cpuLoad", "onHeapMemoryLoad", "offHeapMemoryLoad", "config"}, objectKeys...)...)
	c := model.Component{ID: n.get("id").text(), Role: kind, Parallelism: 1, Conf: conf.Config{}}
	connector, isConnector := strings.CutPrefix(classOf(n), connectorPackage)
	isLog := kind == model.Bolt && classOf(n) == logInfoClass
	if classOf(n) != wrappers[kind] && !isConnector && !isLog {
		n.fail("%w for the class %s: a %s without is org.apache.storm.%s", ErrJava, n.get("className").text(), kind, wrappers[kind])
	}
	if hint := n.get("parallelism"); hint.value != nil {
		c.Parallelism = hint.count()
		if c.Parallelism < 1 {
			hint.fail("want at least 1")
		}
	}
	args := n.get("constructorArgs").list()
	switch fits := len(args) == 1 || len(args) == 2; {
	case isLog && len(args)+len(callsOf(n)) == 0:
		c.Kind, c.Connector = model.Connector, model.ConnectorSpec{Name: model.LogInfoConnector}
	case isLog:
		n.fail("LogInfoBolt takes no constructorArgs, properties or configMethods")
		return c
	case isConnector && fits:
		c.Kind, c.Connector = model.Connector, model.ConnectorSpec{Name: connector, Settings: d.resolve(args[0]).entries()}
	case isConnector:
		n.fail("constructorArgs are the connector's settings, as a map, and then perhaps the output fields, as a list")
		return c
	case fits && len(d.resolve(args[0]).texts()) > 0:
		c.Kind, c.Command = model.Shell, d.resolve(args[0]).texts()
	default:
		n.fail("constructorArgs are the command, as a list, and then the output fields, as another")
		return c
	}
	if len(args) == 2 {
		declare(&c, model.DefaultStream, d.resolve(args[1]))
	}
	for _, call := range callsOf(n) {
		d.apply(&c, call)
	}
	for key, setting := range numericSettings {
		if amount := n.get(key).count(); amount >= 0 {
			c.Conf[setting] = amount
		}
	}
	// This key comes with the release after Storm 2.8. There it is applied last, and so wins over all of the above.
	maps.Copy(c.Conf, n.get("config").entries())
	// The stored form is checked, as Nimbus will check it. A file may also write a connector as its command.
	stored := c.Encode()
	var err error
	stored.Conf, err = conf.Check(stored.Conf)
	if err != nil {
		n.fail("%w", err)
		return c
	}
	return stored.Decode()
}

func declare(c *model.Component, stream string, fields node) {
	c.Streams = slices.DeleteFunc(c.Streams, func(s model.Stream) bool { return s.ID == stream })
	c.Streams = append(c.Streams, model.Stream{ID: stream, Fields: fields.texts()})
}

// call is a method that a file calls on an object.
type call struct {
	node
	name string
	args []node
}

func (c call) is(name string, args int) bool { return c.name == name && len(c.args) == args }

// callsOf returns an object's properties as calls of their setters, and then its methods.
func callsOf(object node) (calls []call) {
	for _, property := range object.get("properties").list() {
		property.allowKeys("name", "value", "ref")
		value := property.get("value")
		if ref := property.get("ref"); ref.value != nil {
			value.value = map[string]any{"ref": ref.value}
		}
		name := property.require("name").text()
		first := min(len(name), 1)
		calls = append(calls, call{property, "set" + strings.ToUpper(name[:first]) + name[first:], []node{value}})
	}
	for _, method := range object.get("configMethods").list() {
		method.allowKeys("name", "args")
		calls = append(calls, call{method, method.require("name").text(), method.get("args").list()})
	}
	return calls
}

func (d *definition) apply(c *model.Component, call call) {
	arg := func(i int) node { return d.resolve(call.args[i]) }
	switch {
	case call.is("setDefaultStream", 1):
		declare(c, model.DefaultStream, arg(0))
	case call.is("setNamedStream", 2):
		declare(c, arg(0).text(), arg(1))
	case call.is("addComponentConfig", 2):
		c.Conf[arg(0).text()] = arg(1).value
	case call.is("setEnv", 1):
		c.Conf[conf.ShellEnvironment.Name] = arg(0).entries()
	case call.is("changeChildCWD", 1):
		c.Conf[conf.ShellInResources.Name] = arg(0).flag()
	default:
		call.fail("a shell component has no %s of %d arguments, only setDefaultStream(fields), setNamedStream(name, fields), "+
			"addComponentConfig(key, value), setEnv(map) and changeChildCWD(flag)", call.name, len(call.args))
	}
}

// resolve replaces a reference by its bean, if that is plain data.
func (d *definition) resolve(n node) node {
	ref, _ := n.value.(map[string]any)
	if len(ref) != 1 || ref["ref"] == nil {
		return n
	}
	at := indexOf(d.beans, n.get("ref").text())
	if at < 0 {
		n.fail("there is no component %q", n.get("ref").text())
		return n
	}
	bean := d.beans[at]
	bean.allowKeys(objectKeys...)
	// As in Flux, a bean sees only the earlier ones, so references cannot form a cycle.
	earlier := &definition{beans: d.beans[:at]}
	class, args := classOf(bean), bean.get("constructorArgs").list()
	n.value = nil
	if len(args) == 1 {
		n.value = earlier.resolve(args[0]).value
	}
	isList := class == "java.util.ArrayList" || class == "tuple.Fields"
	isMap := class == "java.util.HashMap" || class == "java.util.LinkedHashMap"
	if !isList && !isMap && class != "java.lang.String" || len(args) > 1 || bean.get("factory").value != nil {
		bean.fail("%w to make a %s: write the value in place of the reference", ErrJava, class)
	}
	for _, call := range callsOf(bean) {
		switch list, _ := n.value.([]any); {
		case isList && call.is("add", 1):
			n.value = append(slices.Clip(list), call.args[0].value)
		case isMap && call.is("put", 2):
			n.value = map[string]any(conf.Merge(n.entries(), conf.Config{call.args[0].text(): call.args[1].value}))
		default:
			call.fail("%w to call %s", ErrJava, call.name)
		}
	}
	return n
}

func (d *definition) input(stream node) model.Input {
	g := stream.require("grouping")
	g.allowKeys("type", "streamId", "args", "customClass")
	in := model.Input{Component: stream.require("from").text(), Stream: cmp.Or(g.get("streamId").text(), model.DefaultStream)}
	name := g.require("type")
	in.Grouping.Kind = groupings[strings.ToUpper(name.text())]
	switch in.Grouping.Kind {
	case "":
		name.fail("want SHUFFLE, FIELDS, ALL, GLOBAL, NONE, DIRECT, LOCAL_OR_SHUFFLE or CUSTOM, not %q", name.text())
	case model.Fields:
		in.Grouping.Fields = g.require("args").texts()
		if len(in.Grouping.Fields) == 0 {
			in.Grouping = model.Grouping{Kind: model.Global}
		}
	case model.PartialKey:
		custom := g.require("customClass")
		args := custom.get("constructorArgs").list()
		if classOf(custom) != "grouping.PartialKeyGrouping" || len(args) > 1 {
			custom.fail("%w: the one custom grouping without is org.apache.storm.grouping.PartialKeyGrouping", ErrJava)
		} else if len(args) == 1 {
			in.Grouping.Fields = d.resolve(args[0]).texts()
		}
	}
	return in
}
