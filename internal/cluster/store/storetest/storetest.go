// Package storetest is the conformance suite that every store passes.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// Run tests a store. fresh returns the configuration of an empty tree.
func Run(t *testing.T, fresh func(*testing.T) conf.Config) {
	for name, test := range map[string]func(*testing.T, conf.Config){
		"nodes": nodes, "limits": limits, "sequence": sequence, "concurrent writers": concurrentWriters,
		"ephemerals": ephemerals, "watch": watch, "election": election, "tenancy": tenancy, "close": closing,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

// Open opens a store that is closed with the test.
func Open(t *testing.T, cfg conf.Config) store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), cfg, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// Await returns once the node has exactly these children.
func Await(t *testing.T, s store.Store, path string, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for changed := s.Watch(ctx, path); ; {
		got, err := s.Children(ctx, path)
		if err == nil && slices.Equal(got, want) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			t.Fatalf("children of %s = %q, %v; want %q", path, got, err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantData(t *testing.T, s store.Store, path, want string) {
	t.Helper()
	if got, err := s.Get(t.Context(), path); err != nil || string(got) != want {
		t.Fatalf("Get(%s) = %.40q, %v; want %.40q", path, got, err, want)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func nodes(t *testing.T, cfg conf.Config) {
	s, ctx := Open(t, cfg), t.Context()
	_, err := s.Get(ctx, "/a")
	wantError(t, err, store.ErrNotFound)
	must(t, s.Delete(ctx, "/a"))
	for _, path := range []string{"/a/z/deep", "/a/b", "/a/词", "/ab", "/gone/x/y"} {
		must(t, s.Put(ctx, path, []byte("old")))
		must(t, s.Put(ctx, path, []byte(path)))
	}
	must(t, s.Delete(ctx, "/gone/x"))
	must(t, s.Close())

	s = Open(t, cfg)
	Await(t, s, "/a", "b", "z", "词")
	wantData(t, s, "/a/z/deep", "/a/z/deep")
	wantData(t, s, "/gone", "")
	Await(t, s, "/gone")
	must(t, s.Delete(ctx, "/a"))
	Await(t, s, "/", "ab", "gone")
}

func limits(t *testing.T, cfg conf.Config) {
	s, ctx := Open(t, cfg), t.Context()
	full := bytes.Repeat([]byte("x"), store.MaxData)
	must(t, s.Put(ctx, "/big", full))
	wantError(t, s.Put(ctx, "/big", append(full, 'x')), store.ErrTooLarge)
	wantData(t, s, "/big", string(full))
	for _, path := range []string{"", "a", "/a/", "/a//b", "/a/../b", "/a\x00", "/\xff", "/😀"} {
		if s.Put(ctx, path, nil) == nil {
			t.Errorf("Put(%q) succeeded", path)
		}
	}
	Await(t, s, "/", "big")
}

func sequence(t *testing.T, cfg conf.Config) {
	var last string
	for range 3 {
		s := Open(t, cfg)
		path, err := s.Append(t.Context(), "/errors/e", []byte("x"))
		must(t, err)
		if !regexp.MustCompile(`^/errors/e\d{10}$`).MatchString(path) || path <= last {
			t.Fatalf("Append gave %s after %s", path, last)
		}
		wantData(t, s, path, "x")
		must(t, s.Delete(t.Context(), path))
		must(t, s.Close())
		last = path
	}
}

func concurrentWriters(t *testing.T, cfg conf.Config) {
	s := Open(t, cfg)
	var group errgroup.Group
	var want []string
	for i := range 8 {
		name := fmt.Sprint(i)
		want = append(want, name)
		group.Go(func() error { return s.Put(t.Context(), "/a/b/c/"+name, nil) })
		group.Go(func() error { return s.Put(t.Context(), "/a/same", nil) })
	}
	must(t, group.Wait())
	Await(t, s, "/a/b/c", want...)
}

func ephemerals(t *testing.T, cfg conf.Config) {
	old, heir, observer, ctx := Open(t, cfg), Open(t, cfg), Open(t, cfg), t.Context()
	for _, name := range []string{"/up/own", "/up/taken", "/up/deleted"} {
		must(t, old.Announce(ctx, name, []byte("first")))
		must(t, old.Announce(ctx, name, []byte("second")))
	}
	wantData(t, observer, "/up/own", "second")
	if old.Put(ctx, "/up/own/child", nil) == nil {
		t.Error("an ephemeral node got a child")
	}
	must(t, old.Delete(ctx, "/up/deleted"))
	Await(t, observer, "/up", "own", "taken")
	must(t, heir.Announce(ctx, "/up/taken", []byte("heir")))
	must(t, old.Close())
	Await(t, observer, "/up", "taken")
	wantData(t, observer, "/up/taken", "heir")
	must(t, heir.Close())
	Await(t, observer, "/up")
}

func watch(t *testing.T, cfg conf.Config) {
	writer, reader, ctx := Open(t, cfg), Open(t, cfg), t.Context()
	changed := reader.Watch(ctx, "/w")
	// Polling would bring a signal after 10 s, but not the many that this takes.
	timeout := time.After(time.Minute)
	for range 5 {
		for _, change := range []func() error{
			func() error { return writer.Put(ctx, "/w", nil) },
			func() error { return writer.Put(ctx, "/w", []byte("new")) },
			func() error { return writer.Put(ctx, "/w/child", nil) },
			func() error { return writer.Delete(ctx, "/w/child") },
			func() error { return writer.Delete(ctx, "/w") },
		} {
			select {
			case <-changed:
			default:
			}
			must(t, change())
			select {
			case <-changed:
			case <-timeout:
				t.Fatal("a change brought no signal")
			}
		}
	}
}

func election(t *testing.T, cfg conf.Config) {
	const dir = "/leader-lock"
	first, second, ctx := Open(t, cfg), Open(t, cfg), t.Context()
	_, err := first.Leader(ctx, dir)
	wantError(t, err, store.ErrNotFound)
	candidacy, resign := context.WithCancel(ctx)
	defer resign()
	term, err := first.Lead(candidacy, dir, []byte("first"))
	must(t, err)
	names, err := first.Children(ctx, dir)
	if err != nil || len(names) != 1 || !regexp.MustCompile(`^_c_[0-9a-f-]{36}-latch-\d{10}$`).MatchString(names[0]) {
		t.Fatalf("the latch's nodes are %q, %v", names, err)
	}

	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err = second.Lead(brief, dir, []byte("impatient"))
	wantError(t, err, context.DeadlineExceeded)
	Await(t, first, dir, names...)
	must(t, term.Err())

	resign()
	term, err = second.Lead(ctx, dir, []byte("second"))
	must(t, err)
	if id, err := first.Leader(ctx, dir); err != nil || string(id) != "second" {
		t.Fatalf("Leader = %q, %v", id, err)
	}
	must(t, second.Put(term, "/written/early", nil))
	must(t, first.Delete(ctx, dir))
	<-term.Done()

	// These stand for writes that were under way when the term ended.
	late := context.WithoutCancel(term)
	wantError(t, second.Put(late, "/written/late", nil), store.ErrDeposed)
	wantError(t, second.Put(late, "/written/early", []byte("late")), store.ErrDeposed)
	wantError(t, second.Delete(late, "/written"), store.ErrDeposed)
	Await(t, first, "/written", "early")
}

func tenancy(t *testing.T, cfg conf.Config) {
	const path = "/up/master"
	first, second, third, ctx := Open(t, cfg), Open(t, cfg), Open(t, cfg), t.Context()
	lease, leave := context.WithCancel(ctx)
	defer leave()
	held, err := first.Acquire(lease, path, []byte("first"))
	must(t, err)

	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err = second.Acquire(brief, path, []byte("impatient"))
	wantError(t, err, context.DeadlineExceeded)
	wantData(t, third, path, "first")
	must(t, held.Err())

	leave()
	held, err = third.Acquire(ctx, path, []byte("third"))
	must(t, err)
	wantData(t, first, path, "third")
	// The loser of a node must leave the winner's alone.
	must(t, first.Announce(ctx, path, []byte("usurper")))
	<-held.Done()
	must(t, third.Close())
	wantData(t, second, path, "usurper")

	must(t, first.Close())
	held, err = second.Acquire(ctx, path, nil)
	must(t, err)
	must(t, second.Close())
	wantError(t, held.Err(), context.Canceled)
	Await(t, Open(t, cfg), "/up")
}

func closing(t *testing.T, cfg conf.Config) {
	s := Open(t, cfg)
	term, err := s.Lead(t.Context(), "/lock", nil)
	must(t, err)
	must(t, s.Close())
	wantError(t, term.Err(), context.Canceled)
	wantError(t, s.Put(t.Context(), "/a", nil), store.ErrClosed)
	Await(t, Open(t, cfg), "/lock")
}
