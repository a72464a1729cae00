package maven

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func dep(name, more string) string {
	return "<dependency><groupId>g</groupId><artifactId>" + name + "</artifactId>" + more + "</dependency>"
}

func needs(dependencies ...string) string {
	return "<dependencies>" + strings.Join(dependencies, "") + "</dependencies>"
}

const one = "<version>1</version>"

var poms = map[string]string{
	"app/1": "<parent><groupId>g</groupId><artifactId>parent</artifactId>" + one + "</parent><properties><v>2</v></properties><name>&oslash;\xf8</name>" + needs(
		dep("near", ""), dep("imported", ""), dep("tests", one+"<scope>test</scope>"), dep("extra", one+"<optional>true</optional>"),
		dep("lib", "<version>${project.version}</version><exclusions><exclusion><groupId>g</groupId><artifactId>unwanted</artifactId></exclusion></exclusions>")),
	"parent/1": "<properties><v>1</v></properties><dependencyManagement>" +
		needs(dep("near", "<version>${v}</version>"), dep("bom", one+"<scope>import</scope>")) + "</dependencyManagement>",
	"bom/1":      "<dependencyManagement>" + needs(dep("imported", one)) + "</dependencyManagement>",
	"lib/1":      needs(dep("near", one), dep("unwanted", one), dep("app", one)),
	"near/2":     "",
	"imported/1": "",
	"orphan/1":   "<parent><groupId>g</groupId><artifactId>orphan</artifactId>" + one + "</parent>",
	"loop/1":     "<dependencyManagement>" + needs(strings.Repeat(dep("loop", one+"<scope>import</scope>"), 3)) + "</dependencyManagement>" + needs(dep("x", "")),
	"moved/1":    "<distributionManagement><relocation><artifactId>near</artifactId><version>2</version></relocation></distributionManagement>",
	"pinned/1":   needs(dep("near", "<version>[2]</version>"), dep("deep", "<version>[1,3)</version>")),
	"deep":       "<versioning><versions><version>1</version><version>2</version><version>2-rc1</version><version>10</version></versions></versioning>",
	"deep/1":     "",
	"deep/2":     "",
	"middle/1":   needs(dep("deep", one), dep("absent", one+"<optional>true</optional>")),
	"root/1": "<dependencyManagement>" + needs(dep("deep", "<version>2</version>")) + "</dependencyManagement>" +
		needs(dep("middle", one), dep("imported", one+"<optional>true</optional>")),
	"climber/1": needs(dep("x", "<version>../../x</version>")),
}

// openMirror returns a repository that is reached only by way of the settings.
func openMirror(t *testing.T) *Repository {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "a&b" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		file, isSum := strings.CutSuffix(r.URL.Path, ".sha1")
		body, exists := poms[strings.TrimPrefix(filepath.Dir(file), "/m2/g/")]
		body = "<project>" + body + "</project>"
		switch {
		case !exists:
			http.NotFound(w, r)
		case isSum:
			fmt.Fprintf(w, "%X  name\n", sha1.Sum([]byte(body)))
		case strings.HasSuffix(file, "lib-1.jar"):
			fmt.Fprint(w, "damaged")
		default:
			fmt.Fprint(w, body)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("TEST_PASSWORD", "a&b")
	settings := filepath.Join(t.TempDir(), "settings.xml")
	err := os.WriteFile(settings, []byte("\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<settings><mirrors>"+
		"<mirror><id>no</id><mirrorOf>*,!central</mirrorOf><url>file:///absent</url></mirror>"+
		"<mirror><id>ours</id><mirrorOf>external:*</mirrorOf><url>"+server.URL+"/m2/</url></mirror></mirrors>\r\n"+
		"<servers><server><id>ours</id><username>me</username><password>${env.TEST_PASSWORD}</password></server></servers></settings>"), 0o600)
	r, openErr := Open("", []string{settings, settings + ".absent"})
	if err != nil || openErr != nil || !strings.HasSuffix(server.URL, r.URL.Host) || r.URL.Host == "" {
		t.Fatal("the mirror is not chosen:", err, openErr)
	}
	return r
}

func TestResolve(t *testing.T) {
	r := openMirror(t)
	for name, want := range map[string]string{
		"app": "[g:app:1 g:near:2 g:imported:1 g:lib:1] <nil>", "absent": "not in the repository", "orphan": "more than 32 parents", "climber": "no artifact",
		"loop": "no artifact with a fixed version",
	} {
		got := fmt.Sprint(r.Resolve(t.Context(), Request{Artifact: Artifact{Group: "g", Name: name, Version: "1"}}))
		if !strings.Contains(got, want) || strings.Contains(got, "a&b") {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}

func TestDownloadChecksTheSum(t *testing.T) {
	r, file := openMirror(t), filepath.Join(t.TempDir(), "jar")
	if err := r.Download(t.Context(), Artifact{Group: "g", Name: "near", Version: "2"}, file); err != nil {
		t.Error(err)
	}
	if err := r.Download(t.Context(), Artifact{Group: "g", Name: "lib", Version: "1"}, file); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged jar gave %v", err)
	}
}

func TestResolveUnderTheFirstArtifact(t *testing.T) {
	r := openMirror(t)
	for text, want := range map[string]string{
		"g:moved:1": "[near-2.jar]", "g:pinned:1": "[pinned-1.jar near-2.jar deep-2.jar]", "g:near:jar:linux:2": "[near-2-linux.jar]",
		"g:root:1": "[root-1.jar middle-1.jar imported-1.jar deep-2.jar]", "g:root:1^g": "[root-1.jar]", "g:root:1^g:deep^g:imported": "[root-1.jar middle-1.jar]",
	} {
		request, parseErr := ParseRequest(text)
		jars, err := r.ResolveUnder(t.Context(), request)
		var files []string
		for _, a := range jars {
			files = append(files, a.File())
		}
		if got := fmt.Sprint(files); got != want {
			t.Errorf("%s gave %s (%v, %v), want %s", text, got, parseErr, err, want)
		}
	}
}

func TestLocalRepositoryKeepsWhatItsFallbacksServe(t *testing.T) {
	dir, a := t.TempDir(), Artifact{Group: "g", Name: "near", Version: "2"}
	empty, err := Open("file://"+t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, fallbacks := range [][]*Repository{{empty, openMirror(t)}, nil} {
		local, err := OpenLocal(dir)
		if err != nil {
			t.Fatal(err)
		}
		local.Fallbacks = fallbacks
		file := filepath.Join(t.TempDir(), "jar")
		_, err = local.Resolve(t.Context(), Request{Artifact: a})
		err = errors.Join(err, local.Download(t.Context(), a, file))
		if got, _ := os.ReadFile(file); err != nil || string(got) != "<project></project>" {
			t.Errorf("with %d fallbacks: %q, %v", len(fallbacks), got, err)
		}
	}
}

func TestADeployedSnapshotIsFoundByItsTime(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "jar")
	err := os.CopyFS(dir+"/g/a/1-SNAPSHOT", fstest.MapFS{
		"maven-metadata.xml":        {Data: []byte("<metadata><versioning><snapshot><timestamp>20260101.120000</timestamp><buildNumber>3</buildNumber></snapshot></versioning></metadata>")},
		"a-1-20260101.120000-3.jar": {},
	})
	r, openErr := Open("file://"+dir, nil)
	if err := errors.Join(err, openErr, r.Download(t.Context(), Artifact{Group: "g", Name: "a", Version: "1-SNAPSHOT"}, file)); err != nil {
		t.Error(err)
	}
}

func FuzzVersions(f *testing.F) {
	f.Add("1.0-rc1", "[1.0,2.0),[3]")
	f.Fuzz(func(t *testing.T, a, b string) {
		inRange(a, b)
		_, _ = ParseRequest(b)
		if compareVersions(a, b) != -compareVersions(b, a) {
			t.Errorf("%q and %q have no order", a, b)
		}
	})
}
