package runtimes

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// CheckHomes returns a warning for each configured home that holds no install or no Java. These are not errors,
// since a supervisor looks for installs again at each heartbeat.
func CheckHomes(cfg conf.Config) (problems []string) {
	for _, home := range conf.RuntimeHomes.Get(cfg) {
		if _, found := jvm.Inspect(home); !found {
			problems = append(problems, fmt.Sprintf("%s: %q holds no install of Storm or JStorm; name the folder that has its lib/", conf.RuntimeHomes.Name, home))
		}
	}
	javas := conf.RuntimeJavaHomes.Get(cfg)
	for _, runtime := range slices.Sorted(maps.Keys(javas)) {
		if _, err := exec.LookPath(filepath.Join(javas[runtime], "bin", "java")); err != nil {
			problems = append(problems, fmt.Sprintf("%s: %q has no bin/java; name the home of a JDK", conf.RuntimeJavaHomes.Name, javas[runtime]))
		}
	}
	return problems
}
