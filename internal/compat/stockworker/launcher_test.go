package stockworker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/gale"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.RemoveAll(path))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func newLauncher(t *testing.T) *Storm {
	return NewStorm(conf.Config{conf.StormLocalDir.Name: t.TempDir(), conf.StormLogDir.Name: t.TempDir()})
}

func TestFilesLastAsLongAsTheirWorkers(t *testing.T) {
	l, code := newLauncher(t), jvm.Code{Dir: t.TempDir()}
	for _, name := range []string{"stormjar.jar", "stormcode.ser", "stormconf.ser", "resources/script", "words.txt"} {
		write(t, filepath.Join(code.Dir, name), "first")
	}
	worker := func(id, topology string, port int32, version int64) jvm.Worker {
		files := []gale.File{{Blob: gale.Blob{Key: "words", Version: version}, LocalName: "words.txt"}}
		return jvm.Worker{ID: id, Work: gale.TopologyWork{ID: topology, Owner: "me", Files: files}, Slot: gale.Slot{Node: "node", Port: port}}
	}
	a, b, c := worker("a", "one ü-1", 1, 1), worker("b", "one ü-1", 2, 1), worker("c", "two-2", 3, 2)
	sees := func(w jvm.Worker, name, want string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(l.workerDir(w.ID), name)); string(got) != want {
			t.Errorf("%s reads %q from %s (%v), want %q", w.ID, got, name, err, want)
		}
	}
	check(t, l.Localize(a, code))
	check(t, l.Localize(b, code))
	write(t, filepath.Join(code.Dir, "words.txt"), "second")
	check(t, l.Localize(c, code))
	check(t, os.RemoveAll(code.Dir))

	check(t, l.Remove(a))
	sees(b, "resources/script", "first")
	if state, err := l.ReadLocalState(); err != nil || state.Node != "node" || len(state.Workers) != 2 || state.Workers[0].Work.ID != b.Work.ID {
		t.Errorf("the local state is %+v, %v", state, err)
	}
	check(t, l.Remove(b))
	sees(c, "words.txt", "second")
	check(t, l.Remove(c))
	for _, pattern := range []string{"workers*/*", "supervisor/stormdist/*", "supervisor/usercache/me/filecache/files/*"} {
		if left, _ := filepath.Glob(filepath.Join(l.dir, pattern)); len(left) > 0 {
			t.Errorf("left behind: %s", left)
		}
	}
}

func TestOtherUsersCannotReachATopologysFiles(t *testing.T) {
	wantMode := func(dir string, want fs.FileMode) {
		t.Helper()
		info, err := os.Stat(dir)
		check(t, err)
		if info.Mode().Perm()&^want != 0 {
			t.Errorf("%s has the mode %v", dir, info.Mode())
		}
	}
	code := jvm.Code{Dir: t.TempDir()}
	for _, name := range []string{"stormjar.jar", "stormcode.ser", "stormconf.ser", "resources/script"} {
		write(t, filepath.Join(code.Dir, name), "")
	}
	w := jvm.Worker{ID: "a", Work: gale.TopologyWork{ID: "new-1"}, Slot: gale.Slot{Node: "node", Port: 1}}
	storm, jstorm := newLauncher(t), JStorm{newLauncher(t)}
	check(t, errors.Join(storm.Localize(w, code), jstorm.Localize(w, code)))
	wantMode(storm.distDir(w.Work.ID), 0o700)
	wantMode(jstorm.distDir(w.Work.ID), 0o700)

	l, logs := jstorm.storm, conf.StormLogDir.Get(jstorm.storm.cfg)
	leftOpen := map[string]fs.FileMode{
		l.distDir("old-1") + "/stormconf.ser": 0o700, l.cacheRoot() + "/me/filecache": 0o700,
		logs + "/workers-artifacts/old-1/6700/worker.log": 0o750, logs + "/old/old-worker-6800.log": 0o750,
	}
	for file := range leftOpen {
		write(t, file, "")
	}
	check(t, jstorm.RestrictAccess())
	for file, want := range leftOpen {
		wantMode(filepath.Dir(file), want)
	}
}

func TestAWorkerThatCannotBeBoundDoesNotStart(t *testing.T) {
	l, w := newLauncher(t), jvm.Worker{ID: "a"}
	check(t, os.MkdirAll(l.workerDir(w.ID), 0o755))
	for host, refused := range map[string]bool{"": false, "0.0.0.0": false, "127.0.0.1": true} {
		l.cfg[conf.BindHost.Name] = host
		_, err := l.Command(w, jvm.Code{}, jvm.Install{Runtime: "storm@2.8.3", ClassPath: []string{t.TempDir() + "/*"}})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), conf.BindHost.Name) {
			t.Errorf("with the host %q: %v", host, err)
		}
	}
}

func TestLocalStateOfAnOlderStormIsLeftAlone(t *testing.T) {
	const serialized = "\xac\xed\x00\x05sr\x00\x11java.util.HashMap"
	l := newLauncher(t)
	file := l.state().file(1)
	write(t, file, serialized)
	write(t, file+markerSuffix, "")
	if _, err := l.ReadLocalState(); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("reading the local state gave %v", err)
	}
	if got, _ := os.ReadFile(file); string(got) != serialized {
		t.Errorf("the state is now %q", got)
	}
}

func TestMirrorKeepsOnlyLinksWithinTheTree(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	write(t, filepath.Join(from, "sub", "file"), "")
	for name, target := range map[string]string{"in": "../sub/file", "out": "../../file", "absolute": from} {
		check(t, os.Symlink(target, filepath.Join(from, "sub", name)))
	}
	check(t, mirror(from, to))
	for name, want := range map[string]bool{"in": true, "out": false, "absolute": false} {
		if _, err := os.Lstat(filepath.Join(to, "sub", name)); (err == nil) != want {
			t.Errorf("the link %s: %v", name, err)
		}
	}
}

func TestATopologysLibraryPathIsAppendedFromStorm2On(t *testing.T) {
	l, w := newLauncher(t), jvm.Worker{ID: "a"}
	check(t, os.MkdirAll(l.workerDir(w.ID), 0o755))
	code := jvm.Code{Conf: conf.Config{conf.TopologyEnvironment.Name: map[string]any{"LD_LIBRARY_PATH": "/opt/jni"}}}
	for runtime, want := range map[string]bool{"storm@2.8.3": true, "storm@1.2.4": false} {
		command, err := l.Command(w, code, jvm.Install{Runtime: runtime})
		check(t, err)
		path := strings.TrimPrefix(command.Env[0], "LD_LIBRARY_PATH=")
		if strings.HasSuffix(path, ":/opt/jni") != want || !slices.Contains(command.Options, "-Djava.library.path="+path) {
			t.Errorf("%s gets %q and %q", runtime, command.Env, command.Options)
		}
	}
}
