package pack

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const buildAJar = "build its jar, and run gale jar JAR CLASS"

// foreignFiles says, by suffix, what a file is that gale cannot run, and what to do instead.
var foreignFiles = map[string]string{
	".clj":    "Clojure source: build its jar with lein uberjar, and run gale jar JAR CLASS. For streamparse before 3.0, rewrite the definition as topologies/NAME.py",
	".java":   "Java source: " + buildAJar,
	".class":  "a Java class: " + buildAJar,
	".scala":  "Scala source: " + buildAJar,
	".kt":     "Kotlin source: " + buildAJar,
	".groovy": "Groovy source: " + buildAJar,
	".sql":    "Storm SQL, which gale does not compile: write the query as a topology",
	".js":     "JavaScript: name it as a shell component in a Flux file, or let its library submit to Nimbus",
	".rb":     "Ruby: name it as a shell component in a Flux file. For RedStorm, " + buildAJar,
}

// foreignProjects says the same of a directory without Go code, by a file in it.
var foreignProjects = [][2]string{
	{"config.json", "a streamparse project: name one of its topologies, as in topologies/NAME.py"},
	{"pyleus_topology.yaml", "a pyleus project: build it with pyleus build, and submit that jar with pyleus submit"},
	{"pom.xml", "a Maven project: name its Flux file, or " + buildAJar},
	{"build.gradle", "a Gradle project: name its Flux file, or " + buildAJar},
	{"build.gradle.kts", "a Gradle project: name its Flux file, or " + buildAJar},
	{"build.sbt", "an sbt project: name its Flux file, or " + buildAJar},
	{"project.clj", "a Leiningen project: name its Flux file, or " + buildAJar},
}

// refuseForeign fails for a path that would be taken for a Go package, but is none. It leaves an import path to Go.
func refuseForeign(path string) error {
	info, err := os.Stat(path)
	suffix := strings.ToLower(filepath.Ext(path))
	switch {
	case err != nil || suffix == ".go":
		return nil
	case !info.IsDir() && foreignFiles[suffix] != "":
		return fmt.Errorf("%s is %s", path, foreignFiles[suffix])
	case !info.IsDir():
		return fmt.Errorf("%s is no source of a topology: name a Go package, a Python program, a Flux file, a streamparse topology or a jar", path)
	}
	entries, _ := os.ReadDir(path) // The compiler reports the error.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".go" {
			return nil
		}
	}
	for _, project := range foreignProjects {
		if exists(filepath.Join(path, project[0])) {
			return fmt.Errorf("%s is %s", path, project[1])
		}
	}
	return nil
}

var fluxKey = regexp.MustCompile(`(?m)^\x{feff}?(spouts|includes|topologySource) *:|^[\s{]*"(spouts|includes|topologySource)" *:`)

// looksLikeFlux recognizes a Flux file by its content, since Flux takes a file of any name.
func looksLikeFlux(path string) bool {
	const examined = 1 << 20
	suffix := strings.ToLower(filepath.Ext(path))
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || suffix == ".go" || foreignFiles[suffix] != "" {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, examined))
	return fluxKey.Match(text)
}
