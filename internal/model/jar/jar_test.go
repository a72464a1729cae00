package jar

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/model"
)

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

type entry struct {
	name, body string
	mode       fs.FileMode
	// claims, unless 0, is the size that the header declares.
	claims uint64
}

func jarOf(t *testing.T, entries ...entry) string {
	t.Helper()
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, e := range entries {
		header, create := &zip.FileHeader{Name: e.name}, w.CreateHeader
		if e.claims != 0 {
			header.UncompressedSize64, header.CompressedSize64, create = e.claims, uint64(len(e.body)), w.CreateRaw
		}
		header.SetMode(e.mode | 0o644)
		out, err := create(header)
		if err == nil {
			_, err = out.Write([]byte(e.body))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return writeFile(t, buf.Bytes())
}

func topologyWith(g model.Grouping) model.Topology {
	return model.Topology{Components: []model.Component{{ID: "count", Kind: model.Go, Inputs: []model.Input{
		{Component: "split", Stream: "other", Grouping: model.Grouping{Kind: model.All}},
		{Component: "split", Stream: "default", Grouping: g},
	}}}}
}

func TestPackedTopologyRuns(t *testing.T) {
	contents := Contents{
		Binaries:  map[string]string{"linux/arm64": writeFile(t, []byte("#!/bin/sh\necho ran\n"))},
		Args:      []string{"-out", "a b"},
		Topology:  topologyWith(model.Grouping{Kind: model.PartialKey, Fields: []string{"word"}}),
		Resources: fstest.MapFS{"py/分词.py": {Data: []byte("pass")}},
	}
	var first, second bytes.Buffer
	for _, w := range []*bytes.Buffer{&first, &second} {
		if err := Pack(w, contents); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("packing twice gave different jars")
	}
	path, dir := writeFile(t, first.Bytes()), filepath.Join(t.TempDir(), "resources")
	m, err := Inspect(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := Unpack(path, dir); err != nil {
		t.Fatal(err)
	}

	submitted := topologyWith(model.Grouping{Kind: model.Shuffle})
	m.Restore(&submitted)
	if diff := cmp.Diff(contents.Topology, submitted) + cmp.Diff(contents.Args, m.Args); diff != "" {
		t.Error(diff)
	}
	if got, err := os.ReadFile(filepath.Join(dir, "py", "分词.py")); string(got) != "pass" {
		t.Errorf("resource = %q, %v", got, err)
	}
	binary, err := m.Binary(dir, "linux", "arm64")
	if err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(binary).Output(); string(out) != "ran\n" {
		t.Errorf("binary printed %q, %v", out, err)
	}
	if _, err := m.Binary(dir, "darwin", "arm64"); err == nil || !strings.Contains(err.Error(), "linux/arm64") {
		t.Errorf("another platform: %v", err)
	}
	if label, err := ReadLabel(path); err != nil || !cmp.Equal(label.Topology, contents.Topology) {
		t.Errorf("the label is %v, %v", label, err)
	}
}

func TestLauncherNeedsNoModesAndKeepsArguments(t *testing.T) {
	for platform, want := range map[string]string{runtime.GOOS + "/" + runtime.GOARCH: "split|it's $a\n b|\n", "plan9/arm": ""} {
		program := writeFile(t, []byte("#!/bin/sh\necho stray; echo \"$GALE_COMPONENT|$1|$2\" >&3\n"))
		dir := unpacked(t, Contents{Binaries: map[string]string{platform: program}, Args: []string{"it's $a\n b", ""}})
		if err := os.Chmod(filepath.Join(dir, ReservedDir, platform, "worker"), 0o644); err != nil {
			t.Fatal(err)
		}
		var stderr strings.Builder
		launch := exec.Command(model.Launcher()[0], filepath.Join(dir, model.LauncherScript), "split")
		launch.Stderr = &stderr
		if out, _ := launch.Output(); string(out) != want || want == "" && !strings.Contains(stderr.String(), "pack it with --platform") {
			t.Errorf("for %s the launcher printed %q and %q", platform, out, stderr.String())
		}
	}
}

func unpacked(t *testing.T, c Contents) string {
	var packed bytes.Buffer
	dir := t.TempDir()
	if err := errors.Join(Pack(&packed, c), Unpack(writeFile(t, packed.Bytes()), dir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPackKeepsEmptyAndLinkedDirectories(t *testing.T) {
	source, file := t.TempDir(), writeFile(t, []byte("shared"))
	if err := errors.Join(os.Mkdir(filepath.Join(source, "empty"), 0o700), os.Symlink(filepath.Dir(file), filepath.Join(source, "lib"))); err != nil {
		t.Fatal(err)
	}
	dir := unpacked(t, Contents{Resources: os.DirFS(source), ExtraFiles: map[string]string{"more": file}})
	for _, name := range []string{"empty", "more", filepath.Join("lib", filepath.Base(file))} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	if err := errors.Join(os.Symlink("..", filepath.Join(source, "empty", "up")), Pack(&bytes.Buffer{}, Contents{Resources: os.DirFS(source)})); err == nil ||
		!strings.Contains(err.Error(), `"empty/up" is a link to a folder that holds it`) {
		t.Errorf("a circle of links: %v", err)
	}
}

func TestPackRefusesTheReservedDirectory(t *testing.T) {
	err := Pack(&bytes.Buffer{}, Contents{
		Binaries:  map[string]string{"linux/amd64": writeFile(t, nil)},
		Resources: fstest.MapFS{manifestName: {}},
	})
	if err == nil || !strings.Contains(err.Error(), "reserves") {
		t.Errorf("Pack = %v", err)
	}
}

func TestJavaJarUnpacksOnlyResources(t *testing.T) {
	path := jarOf(t, entry{name: "/"}, entry{name: "a/Main.class", body: "x"}, entry{name: "resources/"},
		entry{name: "resources/a..b", body: "old"}, entry{name: "resources/a..b", body: "new"})
	if m, err := Inspect(path); m != nil || err != nil {
		t.Fatalf("Inspect = %v, %v", m, err)
	}
	dir := t.TempDir()
	if err := Unpack(path, dir); err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(dir)
	if got, _ := os.ReadFile(filepath.Join(dir, "a..b")); len(files) != 1 || string(got) != "new" {
		t.Errorf("unpacked %v, with %q", files, got)
	}
}

func TestBadJarsAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	manifest := func(body string) entry { return entry{name: resourcePrefix + manifestName, body: body} }
	for name, c := range map[string]struct{ path, want string }{
		"parent":       {jarOf(t, entry{name: "resources/../x"}), "escapes"},
		"backslashes":  {jarOf(t, entry{name: `resources\..\..\x`}), "escapes"},
		"absolute":     {jarOf(t, entry{name: filepath.Join(t.TempDir(), "x")}), "escapes"},
		"link":         {jarOf(t, entry{name: "resources/x", body: "..", mode: fs.ModeSymlink}), "link"},
		"file as dir":  {jarOf(t, entry{name: "resources/x"}, entry{name: "resources/x/y/z"}), "both a file and a folder"},
		"deep":         {jarOf(t, entry{name: "resources/" + strings.Repeat("a/", 30000)}), "no file can have"},
		"long":         {jarOf(t, entry{name: "resources/" + strings.Repeat("a", 256)}), "no file can have"},
		"huge":         {jarOf(t, entry{name: "resources/x", claims: math.MaxInt64}), "expand past"},
		"huge in sum":  {jarOf(t, entry{name: "resources/x", claims: freeBytes}, entry{name: "resources/y", claims: freeBytes}), "expand past"},
		"not a zip":    {writeFile(t, []byte("hello")), "not a jar"},
		"newer":        {jarOf(t, manifest(`{"version":2,"binaries":7}`)), "upgrade"},
		"no binaries":  {jarOf(t, manifest(`{"version":1}`)), "lacks"},
		"stray binary": {jarOf(t, manifest(`{"version":1,"binaries":{"linux/amd64":"../x"}}`)), "not in the jar"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			_, inspected := Inspect(c.path)
			for _, err := range []error{inspected, Unpack(c.path, dir)} {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("error = %v, want %q", err, c.want)
				}
			}
			if files, _ := os.ReadDir(dir); len(files) > 0 {
				t.Errorf("wrote %v", files)
			}
		})
	}
}

func TestUnpackStopsAtTheDeclaredSize(t *testing.T) {
	dir := t.TempDir()
	if err := Unpack(jarOf(t, entry{name: "resources/x", body: strings.Repeat("x", 1<<20), claims: 10}), dir); err == nil {
		t.Error("an entry that understates its size was unpacked")
	}
	if got, _ := os.ReadFile(filepath.Join(dir, "x")); len(got) > 10 {
		t.Errorf("wrote %d bytes", len(got))
	}
}
