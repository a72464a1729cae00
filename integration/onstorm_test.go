package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
)

const (
	squares   = "./integration/internal/squares"
	fluxClass = "org.apache.storm.flux.Flux"
)

// TestBesideRealStorm runs one jar of Flux's Java wrappers, and one that gale has packed, on both engines.
func TestBesideRealStorm(t *testing.T) {
	fixture.Slow(t, "test-extended")
	binary, zookeeper, install, tools := fixture.Gale(t), fixture.ZooKeeper(t), fixture.InstallStorm(t), provisionConformance(t)
	fixture.Build(t, squares)
	fixture.Sandbox(t, func() {
		client := fixture.WriteFile(t, filepath.Join(t.TempDir(), "storm.yaml"), "")
		gale := func(args ...string) *exec.Cmd {
			cmd := exec.Command(binary, append([]string{"--config", client}, args...)...)
			cmd.Dir = fixture.Root(t)
			return cmd
		}
		packed := filepath.Join(t.TempDir(), "squares.jar")
		fixture.Run(t, gale("pack", squares, packed))
		s := tools.newSuite(t, jsonLibraries, portableOrders, "borrowed.yaml")
		fixture.Unzip(t, packed, "resources", s.dir)
		fixture.Unzip(t, tools.jars.Path("flux-wrappers"), "org", s.dir)
		jar := fixture.Jar(t, s.dir)

		t.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto")
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		storm := fixture.StartStorm(t, install, "nimbus.monitor.freq.secs: 1\nsupervisor.monitor.frequency.secs: 1\n")
		onStorm, args := s.newRun(t)
		flux := storm.Command(tools.jars.Path("flux-core")+":"+jar, append([]string{"-Dstorm.jar=" + jar, fluxClass}, args...)...)
		flux.Dir = s.dir
		fixture.Run(t, flux)
		squaresOnStorm, squaresOnGale := t.TempDir(), t.TempDir()
		fixture.Run(t, gale("submit", packed, "squares", "-c", "test.dir="+squaresOnStorm,
			"-c", "topology.subprocess.timeout.secs=10", "-c", "test.pause=13", "-c", "topology.message.timeout.secs=300"))

		t.Run("conversations", func(t *testing.T) {
			var borrowed []string
			for n := range len(parse(t, s.orders).([]any)) {
				borrowed = append(borrowed, fmt.Sprintf(`[%d,"borrowed 0/1"]`, (n+1)*(n+1)))
			}
			onGale, args := s.newRun(t)
			// This is what sparse run asks for.
			fixture.Start(t, "gale jar", gale(append([]string{"jar", jar, fluxClass, "--local", "--no-splash", "--sleep", "9223372036854775807"}, args...)...))
			s.check(t, onGale, map[string][]string{"borrowed default": borrowed})
			s.check(t, onStorm, map[string][]string{"borrowed default": borrowed})
			for _, l := range jsonLibraries {
				fixture.Until(t, "Storm has sent a heartbeat", func() bool {
					return strings.Contains(compact(onStorm.messages(t, l.name+"-bolt")), `"stream":"__heartbeat"`)
				})
				for _, id := range []string{l.name + "-spout", l.name + "-bolt"} {
					if diff := cmp.Diff(onStorm.conversation(t, id), onGale.conversation(t, id)); diff != "" {
						t.Errorf("to %s, -Storm +gale:\n%s", id, diff)
					}
				}
			}
		})

		t.Run("Go", func(t *testing.T) {
			lines := func(dir, file string) []string {
				text, _ := os.ReadFile(filepath.Join(dir, file))
				return slices.Collect(strings.Lines(string(text)))
			}
			fixture.Run(t, gale("local", packed, "-c", "test.dir="+squaresOnGale))
			fixture.Until(t, "the spout on Storm has all acks, or has started again", func() bool { return len(lines(squaresOnStorm, "spout")) > 1 })
			if got := lines(squaresOnStorm, "spout"); !slices.Equal(got, []string{"open\n", "all acked\n"}) {
				t.Errorf("the spout's life was %q", got)
			}
			theirs, ours := lines(squaresOnStorm, "squares"), lines(squaresOnGale, "squares")
			slices.Sort(theirs)
			slices.Sort(ours)
			if len(ours) != 500 || !slices.Equal(theirs, ours) {
				t.Errorf("%d results, -Storm +gale:\n%s", len(ours), cmp.Diff(theirs, ours))
			}
			wantMatch(t, fixture.Run(t, gale("get-errors", "squares")), "the first batch is refused")
		})

		t.Run("obstacles", func(t *testing.T) {
			const cause = `bolt "digest" takes "walk" with a local_first grouping`
			jar, dir := filepath.Join(t.TempDir(), "duplicates.jar"), t.TempDir()
			wantMatch(t, fixture.Run(t, gale("pack", "./examples/duplicates", jar)), "Storm cannot run this jar: "+cause)
			refusal, _ := fixture.Try(t, gale("submit", jar, "duplicates"))
			wantMatch(t, refusal, "not gale's.*"+cause)
			fixture.Unzip(t, jar, "resources", dir)
			launch := exec.Command("sh", filepath.Join(dir, "resources/gale-topology/launch.sh"))
			launch.Stdin = strings.NewReader(`{"context": {"taskid": 1, "task->component": {"1": "match"}}}` + "\nend\n")
			refusal, _ = fixture.Try(t, launch)
			wantMatch(t, refusal, "needs a gale cluster, because "+cause)
		})
	})
}
