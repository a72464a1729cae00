package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func open(t *testing.T) *State {
	t.Helper()
	nodes, err := store.Open(t.Context(), conf.Config{conf.EmbeddedStore.Name: filepath.Join(t.TempDir(), "db")}, slog.Default())
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	return New(nodes)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantChildren(t *testing.T, s *State, path string, want ...string) {
	t.Helper()
	if got, err := s.Layout.Store().Children(t.Context(), path); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s has %q, %v; want %q", path, got, err, want)
	}
}

func TestAForeignNodeHidesNoSupervisor(t *testing.T) {
	s := open(t)
	want := Supervisor{
		"id", "host", []int32{6700, 6701}, []int32{6701}, []string{NativeRuntime}, "linux/arm64", "1.0", time.Unix(100, 0),
		map[string]float64{CPU: 400}, map[string]string{"rack": "r1"}, 6628,
	}
	check(t, s.Supervisors.Announce(t.Context(), want, time.Unix(500, 0)))
	check(t, s.Layout.Store().Put(t.Context(), "/supervisors/a", []byte("junk")))
	got, err := s.Supervisors.All(t.Context())
	if diff := cmp.Diff([]Supervisor{want}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAHostOffersUnderTheNamesThatEveryStormReads(t *testing.T) {
	s := open(t)
	check(t, s.Supervisors.Announce(t.Context(), Supervisor{ID: "id", Resources: map[string]float64{CPU: 400, Memory: 4096, "gpu.count": 2}}, time.Now()))
	info, err := s.Layout.SupervisorInfo(t.Context(), "id")
	want := map[string]float64{"supervisor.cpu.capacity": 400, "supervisor.memory.capacity.mb": 4096, "gpu.count": 2}
	if diff := cmp.Diff(want, info.ResourcesMap); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestErrorsKeepTheNewestTen(t *testing.T) {
	s, ctx := open(t), t.Context()
	for i := range int32(12) {
		check(t, s.Errors.Report(ctx, "t", "a b/~*", storm.ErrorInfo{Error: strings.Repeat("界", maxErrorSize), ErrorTimeSecs: i}))
	}
	check(t, s.Errors.Report(ctx, "t", "..", storm.ErrorInfo{}))
	wantChildren(t, s, "/errors/t", "%2E%2E", "%2E%2E-last-error", "a+b%2F%7E*", "a+b%2F%7E*-last-error")
	all, err := s.Errors.Of(ctx, "t", "a b/~*")
	check(t, err)
	if len(all) != 10 || all[0].ErrorTimeSecs != 11 || all[9].ErrorTimeSecs != 2 || !strings.HasSuffix(all[0].Error, "界\uFFFD") {
		t.Fatalf("kept %d errors", len(all))
	}
	if last, err := s.Errors.Last(ctx, "t", "a b/~*"); !cmp.Equal(last, all[:1]) {
		t.Error("the last error is not the newest", err)
	}
}

func TestBlobSequence(t *testing.T) {
	s := open(t)
	for _, sequence := range []int32{1, 1, 2} {
		entry := gale.BlobEntry{Blob: gale.Blob{Key: "key"}, Sequence: sequence}
		check(t, errors.Join(s.Blobs.PutSequence(t.Context(), entry), s.Blobs.Announce(t.Context(), entry, Address{"my-host", 6627})))
	}
	wantChildren(t, s, "/blobstore/key", "my-host:6627-2")
	if got, err := s.Layout.Store().Get(t.Context(), "/blobstoremaxkeysequencenumber/key"); string(got) != "\x00\x00\x00\x02" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLeaderInEveryFormOfAddress(t *testing.T) {
	for id, want := range map[string]Address{"host:6627:0": {"host", 6627}, "host:6627": {"host", 6627}, "::1:6627:0": {"::1", 6627}} {
		s := open(t)
		_, err := s.Layout.Store().Lead(t.Context(), leaderLockRoot, []byte(id))
		check(t, err)
		if got, elected, err := s.Nimbuses.Leader(t.Context()); got != want || !elected {
			t.Errorf("%s gave %v, %v", id, got, err)
		}
	}
}

func TestForeignAndNewerStateIsRefused(t *testing.T) {
	for want, write := range map[string]func(*State) error{
		"/topology/j is a topology of JStorm": func(s *State) error { return s.Layout.Store().Put(t.Context(), "/topology/j", nil) },
		"/gale/topologies/t has format 2": func(s *State) error {
			return s.Records.nodes.put(t.Context(), "/gale/topologies/t", versioned[string]{2, "another shape"})
		},
	} {
		s := open(t)
		check(t, errors.Join(s.Topologies.PutBase(t.Context(), "t", storm.StormBase{}), write(s)))
		if _, err := s.Topologies.All(t.Context()); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheLargestAssignmentFitsANode(t *testing.T) {
	a := Assignment{StartSecs: make([]int64, 1000)}
	for i := range a.StartSecs {
		a.StartSecs[i] = 1700000000
		a.Slots = append(a.Slots, gale.Slot{Node: fmt.Sprintf("%036d", i), Host: fmt.Sprint("host", i), Port: 6700})
	}
	for task := range int32(model.MaxTasks) {
		slot := &a.Slots[int(task)%len(a.Slots)]
		slot.Executors = append(slot.Executors, model.Executor{First: task + 1, Last: task + 1})
	}
	check(t, open(t).Assignments.Put(t.Context(), "t", a, "owner", "dir"))
}
