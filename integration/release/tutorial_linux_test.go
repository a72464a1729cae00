package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

var (
	// A step is a block of commands, perhaps followed by a block with a part of what the last one prints.
	tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)\n```)?")
	// A command is one line, or one that begins a here-document together with that document.
	tutorialCommand = regexp.MustCompile(`(?m)^.*<<EOF\n(?:.*\n)*?EOF$|^.+$`)
)

func TestTheTutorial(t *testing.T) {
	zookeeper := fixture.ZooKeeper(t)
	fetchModules(t)
	fixture.Sandbox(t, func() {
		page, err := os.ReadFile(filepath.Join(fixture.Root(t), "docs", "tutorial.md"))
		fixture.Check(t, err)
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		user := &terminal{t: t, env: append(offlineGo(t), "HOME="+t.TempDir())}
		steps := tutorialStep.FindAllStringSubmatch(string(page), -1)
		if len(steps) != strings.Count(string(page), "```sh\n") || len(steps) == 0 {
			t.Fatalf("only %d steps were recognized", len(steps))
		}
		for _, step := range steps {
			commands := tutorialCommand.FindAllString(step[1], -1)
			for i, command := range commands {
				if i == len(commands)-1 && step[2] != "" {
					user.repeatUntilPrinted(command, step[2])
				} else {
					user.enter(command)
				}
			}
		}
	})
}

// terminal runs each command in a new shell, after the earlier ones that have changed the shell itself.
type terminal struct {
	t       *testing.T
	env     []string
	prelude string
}

func (u *terminal) command(line string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", u.prelude+line)
	cmd.Dir, cmd.Env = fixture.Root(u.t), append(os.Environ(), u.env...)
	return cmd
}

func (u *terminal) enter(line string) {
	switch {
	case strings.HasPrefix(line, "cd "), strings.HasPrefix(line, "export "):
		u.prelude += line + "\n"
	case strings.HasSuffix(line, " 2>/dev/null &"):
		fixture.Start(u.t, line, u.command("exec "+strings.TrimSuffix(line, " 2>/dev/null &")))
	case strings.HasSuffix(line, "# runs until Ctrl-C"):
		dev := fixture.Start(u.t, line, u.command("exec "+line))
		dev.UntilPrinted(counting)
		dev.Signal(os.Interrupt)
		fixture.Check(u.t, dev.Wait())
	default:
		fixture.Run(u.t, u.command(line))
	}
}

// repeatUntilPrinted takes any run of spaces for any other, since columns are padded.
func (u *terminal) repeatUntilPrinted(line, want string) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var out []byte
	defer func() {
		if u.t.Failed() {
			u.t.Logf("%s has printed:\n%s", line, out)
		}
	}()
	fixture.Until(u.t, line+" prints "+want, func() bool {
		var err error
		out, err = u.command(line).CombinedOutput()
		return err == nil && strings.Contains(squeeze(string(out)), squeeze(want))
	})
}
