package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/cgroup"
	"github.com/gale/gale/supervisor/internal/isolation"
)

// needRoot skips the test even with CI=true: root is a privilege, and no tool that a CI host could install.
func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skipf("it needs root, to run a worker as another user or to make cgroups, and this is user %d", os.Geteuid())
	}
}

// newSharedHost lets the accounts of any Linux run workers.
func newSharedHost(t *testing.T, more ...conf.Config) *host {
	needRoot(t)
	h := newHost(t, conf.Merge(append(more, conf.Config{conf.RunWorkerAsUser.Name: true, conf.WorkerMinUID.Name: 1})...))
	h.check(os.Chmod(filepath.Dir(conf.StormLocalDir.Get(h.cfg)), 0o711))
	return h
}

func (h *host) scriptOf(owner, id, script string) gale.TopologyWork {
	work := h.offer(id, "", h.scriptJar(script, jar.Contents{}))
	work.Owner = owner
	return work
}

func TestWorkerRunsAsItsOwner(t *testing.T) {
	h := newSharedHost(t)
	const report = `echo "I am $(id -un) $USER, in root's group: $(id -G | grep -cw 0)"
test -r "$GALE_WORKER_SPEC" && touch "$GALE_WORKER_DIR/pids/mine" && echo "has its own"
for path in . ../stormconf.ser "$GALE_WORKER_SPEC" "$GALE_WORKER_DIR"; do test -w "$path" && echo "can change $path"; done
ls "$GALE_WORKER_DIR/.." 2>/dev/null && echo "can list the workers"
echo pid $$; exec sleep 300`
	first := h.scriptOf("nobody", "first", report)
	h.assign(first)
	h.numbers("first", "pid", 1)
	if got := h.stdout("first"); !strings.HasPrefix(got, "I am nobody nobody, in root's group: 0\nhas its own\npid ") {
		t.Errorf("the worker says:\n%s", got)
	}

	private := append(h.files("code/*/stormconf.ser"), h.files("workers/*/spec.json")...)
	private = append(private, filepath.Join(artifacts.Dir(h.cfg, "first", h.port), artifacts.Stdout), h.files("users/nobody")[0], h.files("id")[0])
	second := h.scriptOf("daemon", "second", fmt.Sprintf(`for path in %s; do test -r "$path" && echo "can read $path" || echo barred; done; exec sleep 300`, strings.Join(private, " ")))
	second.Directive.Assignment.Slots[0].Port = h.freePort()
	h.assign(first, second)
	h.port = second.Directive.Assignment.Slots[0].Port
	h.until("the other has tried all", func() bool { return strings.Count(h.stdout("second"), "\n") == 5 })
	if got := h.stdout("second"); got != strings.Repeat("barred\n", 5) {
		t.Errorf("another user's worker says:\n%s", got)
	}
}

func TestAnotherUsersWorkerGetsOnlyTheAllowedVariables(t *testing.T) {
	h := newSharedHost(t, conf.Config{"gale.worker.env.allowlist": []any{"SHOP_*"}})
	for _, name := range []string{"DB_PASSWORD", "LC_PAPER", "SHOP_PASSWORD"} {
		h.check(os.Setenv(name, "C")) // t.Setenv refuses a parallel test.
		t.Cleanup(func() { h.check(os.Unsetenv(name)) })
	}
	h.assign(h.scriptOf("nobody", "t", `echo "has [$DB_PASSWORD] [$LC_PAPER] [$SHOP_PASSWORD]"; echo pid $$; exec sleep 300`))
	h.numbers("t", "pid", 1)
	if !strings.HasPrefix(h.stdout("t"), "has [] [C] [C]\n") {
		t.Errorf("the worker says:\n%s", h.stdout("t"))
	}
}

func (h *host) freePort() int32 {
	l := h.listen(0)
	defer l.Close()
	return portOf(l)
}

func TestRequirementsAreInstalledAsTheOwner(t *testing.T) {
	python := filepath.Join(t.TempDir(), "python")
	h := newSharedHost(t, conf.Config{conf.Python.Name: python})
	h.check(os.WriteFile(python, []byte("#!/bin/sh\n[ $1 = -c ] && exit\nmkdir \"$4\" && echo \"built $4 as $(id -un)\"\nexit 1\n"), 0o755))
	work := h.offer("t", "", h.scriptJar("", jar.Contents{Resources: fstest.MapFS{"requirements.txt": {}}}))
	work.Owner = "nobody"
	h.assign(work)
	h.untilError("t", "/users/nobody/venvs/", " as nobody")
}

func TestLinksAmongLogsLeadNowhere(t *testing.T) {
	h := newSharedHost(t)
	precious := filepath.Join(h.TempDir(), "precious")
	h.check(os.WriteFile(precious, []byte("root's own"), 0o600))
	logs := artifacts.Dir(h.cfg, "t", h.port)
	h.assign(h.scriptOf("nobody", "t", fmt.Sprintf(`cd %s; for log in %s %s; do ln -sf %s $log; done; exit 1`, logs, artifacts.Stderr, artifacts.Pid, precious)))
	h.until("a start is refused", func() bool {
		errs, _ := h.state.Errors.Of(h.Context(), "t", "words")
		if strings.Contains(fmt.Sprint(errs), "root's own") {
			t.Fatalf("the errors show the file: %v", errs)
		}
		return strings.Contains(fmt.Sprint(errs), "permission denied")
	})
	if text, _ := os.ReadFile(precious); string(text) != "root's own" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestOwnersThatCannotRunWorkers(t *testing.T) {
	h := newSharedHost(t)
	for i, c := range [][2]string{{"root", "has the id 0"}, {"0", `no account "0"`}, {"no-such-user", "no account"}, {"--help", "no account"}, {"", "no account"}} {
		id := fmt.Sprint("t", i)
		h.assign(h.scriptOf(c[0], id, "echo ran"))
		h.untilError(id, conf.RunWorkerAsUser.Name, c[1])
		if h.stdout(id) != "" {
			t.Errorf("%q has run a worker", c[0])
		}
	}
}

// ownGroup returns a new group below the test's own, and its directories for cpu and memory.
func ownGroup(t *testing.T) (path string, dirs []string) {
	needRoot(t)
	self, err := procfs.Self()
	groups, groupsErr := self.Cgroups()
	if err != nil || groupsErr != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal("the kernel shows no cgroups:", err, groupsErr)
		}
		t.Skip("the kernel shows no cgroups:", err, groupsErr)
	}
	for _, g := range groups {
		if strings.Join(g.Controllers, ",") == "memory" {
			path = filepath.Join(g.Path, fmt.Sprint("gale-test-", os.Getpid(), t.Name()))
		}
	}
	if path == "" {
		t.Skip("it needs the memory controller of cgroups v1: v2 allows no limits below a group that has processes, such as the test's")
	}
	for _, controller := range []string{"cpu", "memory"} {
		dir := filepath.Join("/sys/fs/cgroup", controller, path)
		dirs = append(dirs, dir)
		var made []string
		for ; !exists(dir); dir = filepath.Dir(dir) {
			made = append(made, dir)
		}
		t.Cleanup(func() {
			for _, dir := range made {
				_ = os.Remove(dir)
			}
		})
	}
	if _, err := cgroup.Open(path); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		t.Skip("it needs the privilege to make cgroups, which root lacks here, as in most containers:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path, dirs
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestControlGroupLimitsAndEndsAll(t *testing.T) {
	path, dirs := ownGroup(t)
	h := newHost(t, conf.Config{
		conf.CgroupsEnabled.Name: true, conf.CgroupParent.Name: path, conf.CgroupCPUShares.Name: 300,
		conf.CgroupEnforcesMemory.Name: true, conf.CgroupMemoryMB.Name: 24, conf.CgroupMemoryMarginMB.Name: 8,
	})
	// Nothing but its group tells that this child is the worker's.
	h.assign(h.scriptOf("", "calm", `grep -c worker- /proc/self/cgroup | sed 's/^/groups /'; setsid env -i sleep 300 & echo child $!; exec sleep 300`))
	child := h.numbers("calm", "child", 1)[0]
	h.untilPrinted("calm", "groups 2")
	group := isolation.CgroupName(h.port)
	for file, want := range map[string]string{filepath.Join(dirs[0], group, "cpu.shares"): "300\n", filepath.Join(dirs[1], group, "memory.limit_in_bytes"): "33554432\n"} {
		if got, _ := os.ReadFile(file); string(got) != want {
			t.Errorf("%s holds %q, want %q", file, got, want)
		}
	}

	h.assign(h.scriptOf("", "greedy", `exec dd if=/dev/zero of=/dev/null bs=200M count=1`))
	h.untilDead(child)
	h.untilError("greedy", "signal 9", "ran out of memory", conf.CgroupMemoryMB.Name)
	h.assign()
	h.until("the groups are gone", func() bool { return !exists(filepath.Join(dirs[0], group)) && !exists(filepath.Join(dirs[1], group)) })
}

func TestHostRefusesATopologyWithWeakerTransportSecurity(t *testing.T) {
	h := newHost(t, conf.Config{conf.NettyTLS.Name: true})
	h.assign(h.offer("t", "", emptyJar))
	h.untilError("t", "more protection between workers", conf.NettyTLS.Name)
}
