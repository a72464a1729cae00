package release

import (
	"debug/elf"
	"debug/macho"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const (
	module = "github.com/gale/gale"
	// counting matches gale dev's row of a bolt that has executed tuples.
	counting = `(?m)^\s*count( +\d+){3} +[1-9]\d* `
)

// run has no time limit of its own, since it may compile everything.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// built returns the one file of make dist that matches.
func built(t *testing.T, pattern string) string {
	t.Helper()
	fixture.Slow(t, "test-release")
	found, _ := filepath.Glob(filepath.Join(fixture.Root(t), "dist", pattern))
	if len(found) != 1 {
		t.Fatalf("make dist has left %q for %s", found, pattern)
	}
	return found[0]
}

func unpack(t *testing.T, archive string) (program string) {
	dir := t.TempDir()
	run(t, dir, nil, "tar", "-xzf", archive, "--strip-components=1")
	return filepath.Join(dir, "gale")
}

func untilCounts(t *testing.T, gale, project, source string, env ...string) {
	cmd := exec.Command(gale, "dev", source)
	cmd.Dir, cmd.Env = project, append(os.Environ(), env...)
	dev := fixture.Start(t, "gale dev", cmd)
	dev.UntilPrinted(counting)
	dev.Signal(syscall.SIGINT)
	fixture.Check(t, dev.Wait())
}

// wheelhouse lets pip install the new project's requirements inside a sandbox.
func wheelhouse(t *testing.T) []string {
	return []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS=" + fixture.Wheels(t, "pytest==8.4.2") + " " + fixture.Wheels(t, "setuptools")}
}

// tryPythonProject runs the commands that gale new prints.
func tryPythonProject(t *testing.T, gale string, pip []string) {
	project := filepath.Join(t.TempDir(), "my words")
	commands := strings.Split(run(t, "/", nil, gale, "new", "--language", "python", project), "\n")
	if out := run(t, project, pip, "sh", "-ec", commands[2]+"\n"+commands[3]); !strings.Contains(out, "2 passed") {
		t.Errorf("the project's tests:\n%s", out)
	}
	untilCounts(t, gale, project, "app.py", pip...)
}

// offlineGo returns an environment in which gale's module cannot be fetched. The other modules come from the
// cache, which stays the user's own even if HOME changes.
func offlineGo(t *testing.T) []string {
	caches := strings.Split(run(t, "/", nil, "go", "env", "GOMODCACHE", "GOCACHE"), "\n")
	return []string{
		"GOMODCACHE=" + caches[0], "GOCACHE=" + caches[1], "GOPROXY=file://" + caches[0] + "/cache/download", "CGO_ENABLED=0",
		"GOSUMDB=off", // The modules were verified when they entered the cache.
	}
}

// tryGoProject runs the commands that gale new prints.
func tryGoProject(t *testing.T, gale string) {
	project, env := filepath.Join(t.TempDir(), "my words"), offlineGo(t)
	commands := strings.Split(run(t, "/", nil, gale, "new", project), "\n")
	if out := run(t, project, env, "sh", "-ec", commands[1]+"\n"+commands[2]); !strings.Contains(out, "PASS") {
		t.Errorf("the project's tests:\n%s", out)
	}
	untilCounts(t, gale, project, ".", env...)
}

// fetchModules fills the module cache with all that go mod tidy looks at in a new project. That includes the test
// dependencies of libraries, in other versions than gale's own module selects.
func fetchModules(t *testing.T) {
	gale := fixture.ShippedGale(t)
	fixture.BeforeSandbox(func() {
		project := filepath.Join(t.TempDir(), "words")
		run(t, "/", nil, gale, "new", project)
		run(t, project, nil, "go", "mod", "tidy")
	})
}

func TestArchivesAreStaticAndForTheirPlatforms(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := elf.Open(unpack(t, built(t, "*-linux-"+arch+".tar.gz")))
		fixture.Check(t, err)
		if program.Machine != machine || program.Section(".interp") != nil || program.Close() != nil {
			t.Errorf("linux/%s is for %v, or needs a loader", arch, program.Machine)
		}
	}
	for arch, cpu := range map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64} {
		program, err := macho.Open(unpack(t, built(t, "*-darwin-"+arch+".tar.gz")))
		fixture.Check(t, err)
		if program.Cpu != cpu || program.Close() != nil {
			t.Errorf("darwin/%s is for %v", arch, program.Cpu)
		}
	}
	run(t, filepath.Dir(built(t, "SHA256SUMS")), nil, "sha256sum", "--check", "SHA256SUMS")
}

func TestFromTheArchive(t *testing.T) {
	archive, pip := built(t, "*-linux-"+runtime.GOARCH+".tar.gz"), wheelhouse(t)
	fixture.Sandbox(t, func() { tryPythonProject(t, unpack(t, archive), pip) })
}

func TestFromThePackage(t *testing.T) {
	deb, pip := built(t, "*_"+runtime.GOARCH+".deb"), wheelhouse(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can install a package")
	}
	fetchModules(t)
	fixture.Sandbox(t, func() {
		// What dpkg changes goes to layers that end with the sandbox.
		layers := t.TempDir()
		for _, dir := range []string{"/usr", "/etc", "/var"} {
			upper, work := layers+dir+"/upper", layers+dir+"/work"
			run(t, "/", nil, "mkdir", "-p", upper, work)
			fixture.Check(t, syscall.Mount("overlay", dir, "overlay", 0, "lowerdir="+dir+",upperdir="+upper+",workdir="+work))
		}
		fixture.Check(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
		run(t, "/", nil, "dpkg", "--install", deb)
		if out := run(t, "/", nil, "stat", "-c", "%U", "/var/lib/gale", "/usr/lib/systemd/system/gale@.service"); out != "gale\nroot\n" {
			t.Errorf("the owners are %q", out)
		}
		run(t, "/", nil, "gale", "conf", "check", "/etc/gale/storm.yaml")
		tryPythonProject(t, "/usr/bin/gale", pip)
		tryGoProject(t, "/usr/bin/gale")
		run(t, "/", nil, "dpkg", "--purge", "gale")
		run(t, "/", nil, "test", "-d", "/var/lib/gale", "-a", "!", "-e", "/usr/bin/gale")
	})
}

func TestByGoInstall(t *testing.T) {
	fixture.Slow(t, "test-release")
	home := filepath.Join(fixture.Root(t), ".cache", "go-install")
	gale, project := filepath.Join(home, "gale"), filepath.Join(home, "my words")
	// git takes the module's address for this repository's.
	env := []string{
		"GOBIN=" + home, "GOPRIVATE=" + module, "GOFLAGS=", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + fixture.Root(t) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	fixture.BeforeSandbox(func() {
		fixture.Check(t, os.RemoveAll(home))
		commit := strings.TrimSpace(run(t, fixture.Root(t), nil, "git", "rev-parse", "HEAD"))
		run(t, t.TempDir(), env, "go", "install", module+"/cmd/gale@"+commit)
		commands := strings.Split(run(t, "/", nil, gale, "new", project), "\n")
		run(t, project, env, "sh", "-ec", commands[1]+"\n"+commands[2]+"\ngrep "+commit[:12]+" go.mod")
	})
	fixture.Sandbox(t, func() {
		away := t.TempDir()
		fixture.Check(t, os.CopyFS(away, os.DirFS(project)))
		untilCounts(t, gale, away, ".", env...)
	})
}
