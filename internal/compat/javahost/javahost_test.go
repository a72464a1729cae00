package javahost

import (
	"strings"
	"testing"
)

func TestCollectorIsChosenOnlyIfTheUserHasNot(t *testing.T) {
	for _, c := range []struct{ options, env, want string }{
		{"-Xmx768m", "", "-XX:+UseParallelGC -XX:NewSize=83886080 -XX:MaxNewSize=268435456 -XX:GCTimeRatio=9"},
		{"-Xmx128m", "JAVA_TOOL_OPTIONS=-Da=b", "-XX:+UseParallelGC -XX:NewSize=33554432 -XX:MaxNewSize=44739242 -XX:GCTimeRatio=9"},
		{"-Xmx8g", "", ""},
		{"", "", ""},
		{"-Xmx768m -XX:+UseG1GC", "", ""},
		{"-Xmx768m -Xmn100m", "", ""},
		{"-Xmx768m @options.txt", "", ""},
		{"-Xmx768m", "JAVA_TOOL_OPTIONS=-Da=b -XX:+UseSerialGC", ""},
		{"-Xmx768m", `_JAVA_OPTIONS="-XX:+UseZGC"`, ""},
	} {
		if got := strings.Join(collectorDefaults(strings.Fields(c.options), []string{c.env}), " "); got != c.want {
			t.Errorf("%q with %q: got %q, want %q", c.options, c.env, got, c.want)
		}
	}
}
