package integration

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

// classesOf returns the content of each class in Storm's jar of this name.
func classesOf(t *testing.T, name string) map[string][]byte {
	jars, _ := filepath.Glob(strings.TrimSuffix(fixture.Storm(t).ClassPath, "*") + name + "-[0-9]*.jar")
	jar, err := zip.OpenReader(append(jars, name+".jar")[0])
	fixture.Check(t, err)
	defer jar.Close()
	classes := map[string][]byte{}
	for _, file := range jar.File {
		if strings.HasSuffix(file.Name, ".class") {
			classes[file.Name], err = fs.ReadFile(jar, file.Name)
			fixture.Check(t, err)
		}
	}
	return classes
}

// keyConstant matches a key in a class's constants: a tag, a length, and the text.
var keyConstant = regexp.MustCompile(`(?s)\x01\x00.([a-z][a-z0-9]+\.[\w.-]+)`)

func keysIn(class []byte) (keys []string) {
	for _, match := range keyConstant.FindAllSubmatch(class, -1) {
		keys = append(keys, string(match[1]))
	}
	return keys
}

func TestEachKeyOfStormIsJudgedAsItsWorkersReadIt(t *testing.T) {
	const config = "org/apache/storm/Config.class"
	client := classesOf(t, "storm-client")
	// The compiler copies a constant into each class that uses it.
	used, usedByWorkers := map[string]bool{}, map[string]bool{}
	workers := regexp.MustCompile(`storm/(daemon/worker|executor|serialization|messaging|pacemaker|policy|grouping|trident|topology|state|metrics2|stats)/`)
	for name, class := range client {
		for _, key := range keysIn(class) {
			used[key] = used[key] || name != config
			usedByWorkers[key] = usedByWorkers[key] || workers.MatchString(name)
		}
	}
	var options []string
	daemons := keysIn(classesOf(t, "storm-server")["org/apache/storm/DaemonConfig.class"])
	for _, key := range slices.Concat(keysIn(client[config]), daemons) {
		options = append(options, key+"=null")
	}
	findings, err := conf.ClassifyKeys(conf.Sources{File: os.DevNull, Client: true, Options: options})
	if err != nil || len(findings) < 400 {
		t.Fatalf("got %d findings, %v", len(findings), err)
	}
	for _, f := range findings {
		switch {
		case f.Key == "parallelism.hint" || f.Key == "storm.id" || f.Key == "storm.cluster.mode":
			// The first is a part of a value, and the others are not the user's to set.
		case f.Status == conf.Misspelt || strings.Contains(f.Note, "does not know"):
			t.Errorf("a key of Storm is unknown: %+v", f)
		case usedByWorkers[f.Key] && f.ReadBy&conf.StormWorkers == 0:
			t.Errorf("Storm's workers read it: %+v", f)
		case f.ReadBy == conf.StormWorkers && slices.Contains(daemons, f.Key) && !used[f.Key]:
			t.Errorf("only Storm's daemons read it: %+v", f)
		}
	}
}
