package schemas

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestComposeLoadsItsFile(t *testing.T) {
	options, err := cli.NewProjectOptions([]string{"../compose.yaml"})
	check(t, err)
	project, err := options.LoadProject(t.Context())
	check(t, err)
	if names := project.ServiceNames(); !slices.Equal(names, []string{"nimbus", "supervisor", "ui", "zookeeper"}) {
		t.Errorf("the services are %q", names)
	}
	build := project.Services["nimbus"].Build
	_, err = os.Stat(filepath.Join(build.Context, build.Dockerfile))
	check(t, err)
	for name, service := range project.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes port %d beyond loopback", name, port.Target)
			}
		}
	}
}

func TestBuildKitParsesTheDockerfile(t *testing.T) {
	file, err := os.Open("../Dockerfile")
	check(t, err)
	defer file.Close()
	parsed, err := parser.Parse(file)
	check(t, err)
	warn := func(rule, _, _, message string, _ []parser.Range) { t.Errorf("%s: %s", rule, message) }
	stages, _, err := instructions.Parse(parsed.AST, linter.New(&linter.Config{Warn: warn}))
	check(t, err)
	if len(parsed.Warnings) > 0 || len(stages) != 2 || stages[0].Name != "build" {
		t.Errorf("got %d stages, and the warnings %v", len(stages), parsed.Warnings)
	}
}
