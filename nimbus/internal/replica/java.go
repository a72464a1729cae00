package replica

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	javaInterval = 2 * time.Second
	// versionsInterval is how often a blob's version is checked, as in Storm's supervisors. Storm's Nimbus reads the
	// whole blob to compute it.
	versionsInterval = 30 * time.Second
	// javaTimeout allows for that reading.
	javaTimeout = time.Minute
)

// copied records a blob that this Nimbus has copied from a Java leader.
type copied struct {
	sequence int32
	checked  time.Time
}

// FollowJava keeps a copy of the blobs whenever a Java Nimbus leads, until ctx ends, so that this Nimbus can take
// over. It writes nothing to ZooKeeper.
func (m *Mirror) FollowJava(ctx context.Context) {
	copies := map[string]copied{}
	for failing := false; ctx.Err() == nil; {
		err := m.copyFromJava(ctx, copies)
		if err != nil && !failing && ctx.Err() == nil {
			m.local.Log.Warn("cannot copy the blobs of the Java Nimbus", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(javaInterval):
		}
	}
}

// Copies answers [gale.GetCopies].
func (m *Mirror) Copies(context.Context, thrift.Void) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fromJava, nil
}

func (m *Mirror) copyFromJava(ctx context.Context, copies map[string]copied) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	leader, elected, err := m.local.State.Nimbuses.JavaLeader(ctx)
	if err != nil || !elected || leader == m.local.Self {
		clear(copies)
		return nil //nolint:nilerr // The election reports it.
	}
	source := timeoutCaller{m.local.dial(leader), javaTimeout}
	defer source.Close()
	if !nimbusclient.IsJava(ctx, timeoutCaller{source.Client, answerTimeout}) {
		clear(copies)
		return nil
	}
	m.busy.Lock()
	defer m.busy.Unlock()
	if m.registerWork(cancel) {
		return nil
	}
	m.wanted, m.inspected = nil, time.Time{}
	m.local.published.Clear()
	sequences, err := m.local.State.Blobs.Sequences(ctx, func(string) bool { return true })
	if err != nil {
		return err
	}
	var errs []error
	for key, sequence := range sequences {
		if c := copies[key]; c.sequence == sequence && time.Since(c.checked) < versionsInterval {
			continue
		}
		delete(copies, key)
		switch err := m.local.copyLegacy(ctx, source, key); {
		case err == nil:
			copies[key] = copied{sequence, time.Now()}
		case errors.As(err, new(*thrift.ConnectionError)):
			return err
		case !errors.As(err, new(*storm.KeyNotFoundException)):
			errs = append(errs, err)
		}
	}
	for key := range copies {
		if _, exists := sequences[key]; !exists {
			delete(copies, key)
			errs = append(errs, m.local.Trim(key, func(string) []int64 { return nil }))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fromJava = slices.Sorted(maps.Keys(copies))
	return errors.Join(errs...)
}

// copyLegacy downloads a blob from a Java Nimbus to where Storm would keep it on this disk, unless that version is
// there.
func (s *Local) copyLegacy(ctx context.Context, source thrift.Caller, key string) error {
	source = s.BlobSource(source)
	meta, err := storm.GetBlobMeta.Call(ctx, source, storm.KeyArgs{Key: key})
	if err != nil {
		return err
	}
	entry, err := s.ImportLegacy(key, true)
	if err != nil || meta.Version != entry.Version && meta.Version != entry.StormVersion {
		download, err := storm.BeginBlobDownload.Call(ctx, source, storm.KeyArgs{Key: key})
		if err != nil {
			return err
		}
		meta.Version = download.Version
		entry.Blob, err = s.Receive(key, func(w io.Writer) error { return nimbusclient.Receive(ctx, source, download, w) })
		if err != nil {
			return err
		}
	}
	entry.Meta, entry.StormVersion = meta.Settable, meta.Version
	if err := s.Expose(entry); err != nil {
		return err
	}
	return s.Trim(key, func(string) []int64 { return []int64{entry.Version} })
}

// FetchLegacy returns what a Java Nimbus has stored under a key: on this disk, or else on another Java Nimbus.
// byTime is as for [blobs.Store.ImportLegacy].
func (s *Local) FetchLegacy(ctx context.Context, key string, byTime bool) (gale.BlobEntry, error) {
	entry, err := s.ImportLegacy(key, byTime)
	if err == nil {
		return entry, nil
	}
	others, othersErr := s.otherNimbuses(ctx)
	if slices.ContainsFunc(others, func(address cluster.Address) bool {
		source := s.dial(address)
		defer source.Close()
		return nimbusclient.IsJava(ctx, timeoutCaller{source, answerTimeout}) && s.copyLegacy(ctx, timeoutCaller{source, javaTimeout}, key) == nil
	}) {
		return s.ImportLegacy(key, byTime)
	}
	return entry, errors.Join(err, othersErr)
}
