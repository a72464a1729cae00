package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

// A stream is a topology whose output the test can see.
type stream interface {
	// progress returns how many numbers are complete without a gap, and the highest number that has arrived, plus one.
	progress() (settled, reached int)
	// record adds the output to a history.
	record(h *history.History, due int)
}

func (c *cluster) submit(pkg, name string, args ...string) {
	cmd := exec.Command(c.gale, append([]string{"--config", c.dir + "/storm.yaml", "submit", pkg, name, "-c", "topology.workers=3"}, args...)...)
	cmd.Dir = fixture.Root(c.t)
	// It may have to compile, which takes longer than a test's waits may.
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// script copies a script from testdata to a directory that has Storm's storm.py, and returns its path.
func (c *cluster) script(name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	fixture.Check(c.t, err)
	fixture.WriteFile(c.t, c.dir+"/scripts/storm.py", c.stormPy)
	return fixture.WriteFile(c.t, c.dir+"/scripts/"+name, string(text))
}

// maxNumbers outlasts the longest soak.
const maxNumbers = 4 << 20

// ackedStream reads the files in which the numbers topology marks each number as arrived or acked.
type ackedStream struct {
	name           string
	acked, arrived []byte
	settled        int
}

func (c *cluster) newAckedStream(name string) (_ *ackedStream, dir string) {
	dir = filepath.Join(c.dir, name)
	marks := func(file string) []byte {
		f, err := os.OpenFile(fixture.WriteFile(c.t, filepath.Join(dir, file), ""), os.O_RDWR, 0)
		fixture.Check(c.t, err)
		fixture.Check(c.t, f.Truncate(maxNumbers))
		mapped, err := unix.Mmap(int(f.Fd()), 0, maxNumbers, unix.PROT_READ, unix.MAP_SHARED)
		fixture.Check(c.t, errors.Join(err, f.Close()))
		return mapped
	}
	return &ackedStream{name: name, acked: marks("acked"), arrived: marks("arrived")}, dir
}

func (c *cluster) startAcked(name, sync string, pause time.Duration) stream {
	s, dir := c.newAckedStream(name)
	c.submit(numbersPackage, name, "-c", conf.NettySyncMode.Name+"="+sync, "-c", "topology.message.timeout.secs=3",
		"-dir", dir, "-pause", pause.String(), "python3", c.script("relay.py"))
	return s
}

// startStateful runs on default settings, with a spout that only a slow bolt holds back. Its windows
// keep a number after its ack, so a number is settled when it arrives, and lost state leaves a gap.
func (c *cluster) startStateful(name string, pause time.Duration) stream {
	s, dir := c.newAckedStream(name)
	s.acked = s.arrived
	c.submit(numbersPackage, name, "-dir", dir, "-slow", pause.String())
	return s
}

const stormRuntime = "storm@2.8.3"

// startJava runs Java tasks, whose JVMs the faults hit as children of their workers.
func (c *cluster) startJava(name string, pause time.Duration) stream {
	s, dir := c.newAckedStream(name)
	classes := fixture.Java{ClassPath: filepath.Join(c.runtimes, stormRuntime, "lib", "*")}.Compile(c.t, "testdata/JavaNumbers.java")
	jar := fixture.Jar(c.t, filepath.SplitList(classes.ClassPath)[0])
	fixture.Run(c.t, exec.Command(c.gale, "--config", c.dir+"/storm.yaml", "jar", jar, "JavaNumbers", name, dir, fmt.Sprint(pause.Milliseconds()), "-c", "gale.runtime=native"))
	return s
}

func (s *ackedStream) progress() (settled, reached int) {
	for s.acked[s.settled] != 0 {
		s.settled++
	}
	// The spout's limit of pending numbers keeps the gaps shorter than this.
	const gap = 4096
	for reached = s.settled; ; {
		next := bytes.LastIndexByte(s.arrived[reached:][:gap], 1)
		if next < 0 {
			return s.settled, reached
		}
		reached += next + 1
	}
}

func (s *ackedStream) record(h *history.History, due int) {
	acked := bytes.Clone(bytes.TrimRight(s.acked, "\x00"))
	h.Streams = append(h.Streams, history.Stream{Name: s.name, Acked: acked, Arrived: bytes.Clone(bytes.TrimRight(s.arrived, "\x00")), Due: due})
}

// journalStream follows the journal of the ledger topology.
type journalStream struct {
	*cluster
	journal          *os.File
	partial          []byte
	commits          []history.Commit
	seen             []bool
	settled, reached int
}

func (c *cluster) startLedger(name string, pause time.Duration) stream {
	journal, err := os.Create(c.dir + "/journal")
	fixture.Check(c.t, err)
	c.t.Cleanup(func() { _ = journal.Close() })
	c.submit(ledgerPackage, name, "-c", "gale.checkpoint.dir="+string(c.checkpoints), "-c", "topology.state.checkpoint.interval.ms=200",
		"-journal", journal.Name(), "-pause", pause.String())
	return &journalStream{cluster: c, journal: journal, seen: make([]bool, maxNumbers)}
}

func (s *journalStream) progress() (settled, reached int) {
	appended, err := io.ReadAll(s.journal)
	fixture.Check(s.t, err)
	lines := bytes.Split(append(s.partial, appended...), []byte("\n"))
	s.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		var commit history.Commit
		// A commit that a kill has cut short has not happened.
		if json.Unmarshal(line, &commit) != nil {
			continue
		}
		s.commits = append(s.commits, commit)
		for _, e := range commit.Entries {
			s.seen[e.Number], s.reached = true, max(s.reached, e.Number+1)
		}
	}
	for s.seen[s.settled] {
		s.settled++
	}
	return s.settled, s.reached
}

func (s *journalStream) record(h *history.History, due int) {
	s.progress()
	h.Journal = history.Journal{Commits: s.commits, Due: due}
}
