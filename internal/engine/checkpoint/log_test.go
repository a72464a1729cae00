package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/checkpoint/checkpointtest"
)

func TestDirectory(t *testing.T) { checkpointtest.Run(t, t.TempDir(), nil) }

// repeating makes each Create twice, as a client does whose first answer is lost.
type repeating struct{ checkpoint.FileStore }

func (r repeating) Create(ctx context.Context, name string, data []byte) error {
	_ = r.FileStore.Create(ctx, name, data)
	return r.FileStore.Create(ctx, name, data)
}

func TestARepeatedCreateFencesOnlyRivals(t *testing.T) {
	dir, _ := checkpoint.Open(t.TempDir(), nil)
	log, _ := checkpoint.Opener{Nimbus: func(string) checkpoint.FileStore { return repeating{dir.FileStore()} }}.Open(checkpoint.NimbusScheme)
	last, err := log.Claim(t.Context(), checkpoint.Head{}, checkpoint.Writer{Epoch: 1})
	if err != nil {
		t.Fatal(err)
	}
	if err := log.Append(t.Context(), &checkpoint.Manifest{ID: last + 1}); err != nil {
		t.Error(err)
	}
	if err := log.Append(t.Context(), &checkpoint.Manifest{ID: last + 1, Savepoint: "a rival's"}); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("a rival's entry gives %v", err)
	}
}

func TestBadLocationsAreNamed(t *testing.T) {
	for location, want := range map[string]string{
		"checkpoints":                   "neither an absolute path",
		"hdfs://host/x":                 "neither an absolute path",
		"s3://id:secret@bucket/x":       "s3://id:xxxxx@bucket/x holds a key",
		"s3://bucket?endpiont=x":        "unknown option endpiont",
		"s3://bucket?endpoint=host:900": "must be like https://HOST:PORT",
	} {
		if _, err := checkpoint.Open(location, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", location, err)
		}
	}
}

// A newer format is not damage: falling back would undo what the newer gale has committed.
func TestANewerFormatStopsTheRestore(t *testing.T) {
	dir := t.TempDir()
	body := `{"format":3,"id":1,"parts":"otherwise"}`
	file := fmt.Sprintf("gale checkpoint %08x\n%s", crc32.Checksum([]byte(body), crc32.MakeTable(crc32.Castagnoli)), body)
	if err := os.CopyFS(dir, fstest.MapFS{"log/000000000001": {Data: []byte(file)}}); err != nil {
		t.Fatal(err)
	}
	log, _ := checkpoint.Open(dir, nil)
	damaged := map[int64]error{}
	if _, err := log.Head(t.Context(), damaged); err == nil || !strings.Contains(err.Error(), "use a newer gale") || len(damaged) > 0 {
		t.Error(err, damaged)
	}
}
