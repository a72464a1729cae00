package maven

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	"climber/1":  needs(dep("x", "<version>../../x</version>")),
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
