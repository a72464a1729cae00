package venv

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"
)

func resourcesWith(t *testing.T, namesAndTexts ...string) string {
	files, dir := fstest.MapFS{}, t.TempDir()
	for i := 0; i < len(namesAndTexts); i += 2 {
		files[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1]), Mode: 0o755}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWhatSharesAnEnvironment(t *testing.T) {
	const list = requirementsFile
	for _, c := range []struct {
		a, b   []string
		shared bool
	}{
		{[]string{list, "six\n-i https://host/simple # ./x", "bolt.py", "1"}, []string{list, "six\n-i https://host/simple # ./x", "bolt.py", "2"}, true},
		{[]string{list, "-r " + list}, []string{list, "-r " + list}, true},
		{[]string{list, "six==1"}, []string{list, "six==2"}, false},
		{[]string{list, "\ufeff-r a/b.txt\r\n", "a/b.txt", "-c c.txt", "a/c.txt", "1"}, []string{list, "\ufeff-r a/b.txt\r\n", "a/b.txt", "-c c.txt", "a/c.txt", "2"}, false},
		{[]string{"wheels/a.whl", "1"}, []string{"wheels/a.whl", "1"}, true},
		{[]string{list, "a", "a.whl", "1"}, []string{list, "a", "a.whl", "2"}, false},
		{[]string{list, "-e ."}, []string{list, "-e ."}, false},
		{[]string{list, "libs/mine"}, []string{list, "libs/mine"}, false},
	} {
		a, errA := requirementsOf(resourcesWith(t, c.a...))
		b, errB := requirementsOf(resourcesWith(t, c.b...))
		if errA != nil || errB != nil || (a.content == b.content) != c.shared {
			t.Errorf("%q and %q: %v, %v; want shared to be %v", c.a, c.b, errA, errB, c.shared)
		}
	}
}

// fakePython notes each install. The real one is in the integration tests.
const fakePython = `#!/bin/sh
case "$3" in
venv) mkdir -p "$4/bin" && ln -s "$0" "$4/bin/python" ;;
pip) echo >>"$INSTALLS"; ! grep broken requirements.txt ;;
esac
`

func TestBuiltOnceAndKeptWhileInUse(t *testing.T) {
	root, tools := filepath.Join(t.TempDir(), "venvs"), resourcesWith(t, "python", fakePython)
	ensure := func(resources string) (string, error) {
		return Ensure(t.Context(), Request{
			Root: root, Resources: resources, Python: filepath.Join(tools, "python"), Log: t.Output(),
			Env: append(os.Environ(), "INSTALLS="+filepath.Join(tools, "installs")),
		})
	}
	if dir, err := ensure(resourcesWith(t, "bolt.py", "")); dir != "" || err != nil {
		t.Errorf("without requirements: %q, %v", dir, err)
	}
	users, dirs := []string{resourcesWith(t, requirementsFile, "six"), resourcesWith(t, requirementsFile, "six")}, make([]string, 2)
	var building sync.WaitGroup
	for i := range users {
		building.Go(func() { dirs[i], _ = ensure(users[i]) })
	}
	building.Wait()
	if installs, _ := os.ReadFile(filepath.Join(tools, "installs")); len(installs) != 1 || dirs[0] != dirs[1] {
		t.Fatalf("%d installs made %q", len(installs), dirs)
	}
	for range 2 {
		if _, err := ensure(resourcesWith(t, requirementsFile, "broken")); err == nil || !strings.Contains(err.Error(), "pip: exit status 1\nbroken") {
			t.Errorf("a failed install: %v", err)
		}
	}

	keptAfter := func(gone string, since time.Duration) bool {
		if os.RemoveAll(gone) != nil || Prune(root, time.Now().Add(since)) != nil {
			t.Fatal("cannot prune")
		}
		_, err := os.Stat(dirs[0])
		return err == nil
	}
	if !keptAfter(users[0], time.Hour) || !keptAfter(users[1], -time.Hour) || keptAfter("", time.Hour) {
		t.Error("an environment must stay while it has a user, and for a while after")
	}
}

func TestSystemPackagesGetAnEnvironmentOfTheirOwn(t *testing.T) {
	const notingPython = "#!/bin/sh\n[ \"$3\" = venv ] || exit 0\nfor dir; do :; done\nmkdir -p \"$dir/bin\" && ln -s \"$0\" \"$dir/bin/python\" && echo \"$4\" >\"$dir/option\"\n"
	request := Request{Root: t.TempDir(), Resources: resourcesWith(t, requirementsFile, "six"), Python: resourcesWith(t, "python", notingPython) + "/python", Log: t.Output()}
	for _, request.SystemPackages = range []bool{false, true} {
		dir, err := Ensure(t.Context(), request)
		option, _ := os.ReadFile(filepath.Join(dir, "option"))
		if err != nil || (string(option) == "--system-site-packages\n") != request.SystemPackages {
			t.Errorf("with SystemPackages %t, venv got %q: %v", request.SystemPackages, option, err)
		}
	}
}
