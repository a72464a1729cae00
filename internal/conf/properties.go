package conf

import (
	"os"
	"slices"
	"strings"
)

// daemonKey holds the name of the daemon that a configuration was loaded for. It is never in a file.
const daemonKey = "gale.daemon.name"

// ForDaemon returns c for the daemon with this name, whose childopts then count.
func ForDaemon(c Config, name string) Config { return Merge(c, Config{daemonKey: name}) }

// DaemonOf returns the name that [ForDaemon] has noted, or "" for a command.
func DaemonOf(c Config) string {
	name, _ := c[daemonKey].(string)
	return name
}

// SystemProperty returns the value that -DNAME=VALUE would give a property in the JVM of Storm's daemon or command.
func SystemProperty(c Config, name string) (value string, set bool) {
	own := strings.Fields(os.Getenv("STORM_JAR_JVM_OPTS"))
	if daemon := DaemonOf(c); daemon != "" {
		own = childopts(c, daemon)
	}
	fromEnvironment := func(variable string) []string { return strings.Fields(os.Getenv(variable)) }
	return lastProperty(slices.Concat(fromEnvironment("JAVA_TOOL_OPTIONS"), fromEnvironment("JDK_JAVA_OPTIONS"), own, fromEnvironment("_JAVA_OPTIONS")), name)
}

// InheritedProperty returns a property of nimbus.childopts to a command, and nothing to a daemon. The commands that
// read ZooKeeper thus log in as Nimbus does, unless they are told otherwise.
func InheritedProperty(c Config, name string) (value string, set bool) {
	if DaemonOf(c) != "" || IsJStorm(c) {
		return "", false
	}
	return lastProperty(childopts(c, "nimbus"), name)
}

func childopts(c Config, daemon string) []string {
	raw, _ := normalize(c[daemon+".childopts"], 0)
	if line, ok := raw.(string); ok {
		return strings.Fields(line)
	}
	options, _ := listOf(text)(raw) // A value of another type holds no options.
	return options
}

func lastProperty(options []string, name string) (value string, set bool) {
	for _, option := range options {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(option, `"'`), "-D"+name+"="); ok {
			value, set = strings.Trim(rest, `"'`), true
		}
	}
	return value, set
}

// Property is like Lookup, for a key that Java reads as a system property. If c lacks the key, it looks for the
// property.
func (k Key[T]) Property(c Config) (T, bool) {
	if v, set := k.Lookup(c); set {
		return v, true
	}
	value, set := SystemProperty(c, k.Name)
	if !set {
		value, set = InheritedProperty(c, k.Name)
	}
	if !set {
		return k.defaultValue, false
	}
	if _, isFlag := any(k.defaultValue).(bool); isFlag {
		// Java takes every other word for false.
		return k.Lookup(Config{k.Name: strings.EqualFold(value, "true")})
	}
	return k.Lookup(Config{k.Name: value})
}
