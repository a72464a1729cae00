package pack

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func tree(files map[string]string) fstest.MapFS {
	all := fstest.MapFS{}
	for name, text := range files {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return all
}

func enterProject(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", tree(files)); err != nil {
		t.Fatal(err)
	}
}

const fluxSpout = "spouts: [{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[python3, s.py]]}]"

func TestFluxScriptsArePackedOrNamed(t *testing.T) {
	enterProject(t, map[string]string{
		"a/walk.flux": fluxSpout, "a/resources/s.py": "",
		"b/topology.conf": fluxSpout, "b/s.py": "", "b/resources/other.py": "",
		"c/pom.xml": "", "c/src/main/resources/t.yaml": fluxSpout, "c/multilang/resources/s.py": "",
		"d/t.yaml": fluxSpout, "d/src/main/resources/resources/s.py": "", "d/multilang/resources/storm.py": "",
	})
	for path, warning := range map[string]string{
		"a/walk.flux": "", "b/topology.conf": "runs s.py, which is not in", "c/src/main/resources/t.yaml": "", "d/t.yaml": "d/multilang/resources is not packed",
	} {
		var output strings.Builder
		packed, err := Source{Path: path, Output: &output}.Pack(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		jar, err := zip.OpenReader(packed.Jar)
		if err != nil {
			t.Fatal(err)
		}
		_, missing := fs.Stat(jar, "resources/s.py")
		if (missing != nil) != (path[0] == 'b') || !strings.Contains(output.String(), warning) || warning == "" && output.Len() > 0 {
			t.Errorf("%s: %v, with the warnings %q; want %q", path, missing, &output, warning)
		}
		if err := errors.Join(jar.Close(), packed.Close()); err != nil {
			t.Error(err)
		}
	}
}

func TestForeignSourcesAreNamed(t *testing.T) {
	enterProject(t, map[string]string{
		"sparse/topologies/count.clj": "", "sparse/config.json": "", "maven/pom.xml": "", "A.java": "", "notes": "", "pyleus_topology.yaml": "topology: []",
	})
	for path, want := range map[string]string{
		"sparse/topologies/count.clj": "is Clojure source", "sparse": "is a streamparse project", "maven": "is a Maven project",
		"A.java": "is Java source", "notes": "no source of a topology", "pyleus_topology.yaml": "a topology of pyleus",
	} {
		if _, err := (Source{Path: path, Output: t.Output()}).Pack(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", path, err, want)
		}
	}
}

func TestFlux1RunsLocallyUnlessToldOtherwise(t *testing.T) {
	t.Chdir(t.TempDir())
	for jar, code := range map[string]string{"1.jar": "org/apache/storm/LocalCluster", "2.jar": ""} {
		f, err := os.Create(jar)
		if err != nil {
			t.Fatal(err)
		}
		w := zip.NewWriter(f)
		if err := errors.Join(w.AddFS(tree(map[string]string{"org/apache/storm/flux/Flux.class": code})), w.Close(), f.Close()); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]bool{"1.jar t": true, "1.jar -r t": false, "2.jar t": false, "2.jar -l t": true} {
		words := strings.Fields(line)
		if args, err := ParseFluxArgs(words[1:]); err != nil || args.RunsLocally(words[0]) != want {
			t.Errorf("%s: %v; want a local run to be %t", line, err, want)
		}
	}
}

const sampleRequirements = `-r base.txt # shared
--constraint="../pins.txt"
-r https://example.com/more.txt
-r /etc/host.txt
requests>=2.0 ; python_version > "3.8"
ruamel.yaml
name @ https://example.com/a.whl
git+https://example.com/a/b.git
-e git+https://example.com/a/b.git#egg=b
--index-url https://example.com/simple
-f https://example.com/wheels
--find-links=/srv/wheels
# ./commented
-e .
./lib[extra]
vendor/a-1.tar.gz
--find-links wheels
`

func TestRequirementsNameTheirFiles(t *testing.T) {
	includes, paths := parseRequirements(sampleRequirements)
	if !slices.Equal(includes, []string{"base.txt", "../pins.txt"}) || !slices.Equal(paths, []string{".", "./lib", "vendor/a-1.tar.gz", "wheels"}) {
		t.Errorf("got %q and %q", includes, paths)
	}
}

func FuzzRequirements(f *testing.F) {
	f.Add(sampleRequirements)
	f.Fuzz(func(t *testing.T, text string) {
		includes, paths := parseRequirements(text)
		for _, name := range append(includes, paths...) {
			if name == "" || !strings.Contains(text, name) {
				t.Errorf("%q is not in the text", name)
			}
		}
	})
}

func TestAProgramsIncludedRequirementsArePacked(t *testing.T) {
	enterProject(t, map[string]string{"app/requirements.txt": "\ufeff-r more/base.txt\r\n", "app/more/base.txt": "-r ../requirements.txt", "out/requirements.txt": "-r ../x.txt"})
	namesOf := func(dir string, local bool) ([]string, error) {
		dir, _ = filepath.Abs(dir)
		return Source{Local: local, Output: t.Output()}.withIncludedRequirements(dir, []string{requirementsName})
	}
	for _, local := range []bool{false, true} {
		if names, err := namesOf("app", local); err != nil || !slices.Contains(names, "more/base.txt") {
			t.Errorf("got %q, %v", names, err)
		}
		if _, err := namesOf("out", local); (err == nil) != local {
			t.Errorf("an include outside the project gave %v in a run whose Local is %t", err, local)
		}
	}
}
