package release

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// TestWhatFormat1StoredStillRuns starts on the directory that the first release's gale dev has left: its store, whose
// nodes are those of ZooKeeper, and its blobs. Never make that anew; add one for each new format.
//
// The spout of "notes" copies its blob to $RESULT. "words" is the packed word count, whose binary only calls $WORDCOUNT.
func TestWhatFormat1StoredStillRuns(t *testing.T) {
	gale, wordcount := fixture.ShippedGale(t), fixture.Build(t, "./examples/wordcount")
	fixture.Sandbox(t, func() {
		dir := t.TempDir()
		fixture.Run(t, exec.Command("tar", "-xzf", "testdata/format1.tar.gz", "--no-same-owner", "-C", dir))
		command := func(args ...string) *exec.Cmd {
			cmd := exec.Command(gale, args...)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "RESULT="+dir+"/result", "WORDCOUNT="+wordcount)
			return cmd
		}
		dev := fixture.Start(t, "gale dev", command("dev"))
		dev.Until("the script has read its blob", func() bool {
			text, _ := os.ReadFile(dir + "/result")
			return string(text) == "second 风\n"
		})
		dev.Until("the words are counted", func() bool {
			out, _ := command("top", "words", "-n", "1").Output()
			return regexp.MustCompile(`(?m)^count +2 +\S+ +[1-9]`).Match(out)
		})
		want := func(pattern string, args ...string) {
			if out := fixture.Run(t, command(args...)); !regexp.MustCompile(pattern).MatchString(out) {
				t.Errorf("gale %s prints no %s:\n%s", args, pattern, out)
			}
		}
		want(`(?s)notes +ACTIVE.*paused +INACTIVE +3 .*words +ACTIVE`, "list")
		want(`u:alice:r--`, "blobstore", "list", "notes")
		want(`an old error`, "get-errors", "notes")
		dev.Signal(os.Interrupt)
		fixture.Check(t, dev.Wait())
		want(`secret`, "admin", "creds", "notes-1-1798546590", "-c", "gale.store.file=.gale/store.db")
	})
}
