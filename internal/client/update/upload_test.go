package update

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/model"
)

func TestAJarIsJavaUnlessGaleHasPackedIt(t *testing.T) {
	spout := model.Component{ID: "s", Role: model.Spout, Kind: model.Connector}
	packed, err := submit.PackScripts("t", model.Description{Topology: model.Topology{Components: []model.Component{spout}}}, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	unlabelled := filepath.Join(t.TempDir(), "a.JAR")
	if err := os.WriteFile(unlabelled, []byte("PK\x05\x06"+strings.Repeat("\x00", 18)), 0o600); err != nil {
		t.Fatal(err)
	}
	for source, want := range map[*pack.Source]bool{
		{Path: "./program", Args: []string{"-v"}}: false,
		{Path: "t.yaml"}:   false,
		{Path: packed.Jar}: false,
		{Path: packed.Jar, Args: []string{"a.Main"}}: true,
		{Path: unlabelled}:                           true,
	} {
		if got := IsJavaJar(*source); got != want {
			t.Errorf("%s %v: got %v", source.Path, source.Args, got)
		}
	}
}
