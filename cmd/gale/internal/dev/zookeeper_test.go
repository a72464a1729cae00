package dev

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStateStaysInOnePlace(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	for _, file := range []string{"lib/storm-client-2.8.3.jar", "bin/java"} {
		check(t, os.MkdirAll(filepath.Join(home, filepath.Dir(file)), 0o755))
		check(t, os.WriteFile(filepath.Join(home, file), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	t.Setenv("STORM_HOME", home)
	t.Setenv("JAVA_HOME", home)
	t.Setenv("JSTORM_HOME", "")
	embedded, err := confineToDir(conf.Config{conf.RuntimeDir.Name: t.TempDir()}, dir)
	check(t, err)
	if cfg, _, err := withZooKeeper(t.Context(), embedded); err != nil || conf.EmbeddedStore.Get(cfg) == "" {
		t.Fatalf("a Java that fails keeps native topologies from running: %v", err)
	}

	open := func(cfg conf.Config) store.Store {
		s, err := store.Open(t.Context(), cfg, slog.Default())
		check(t, err)
		t.Cleanup(func() { check(t, s.Close()) })
		return s
	}
	other := conf.Config{conf.EmbeddedStore.Name: filepath.Join(t.TempDir(), "db")}
	check(t, open(embedded).Put(t.Context(), "/storms/second", []byte("base")))
	check(t, open(other).Put(t.Context(), "/storms/first", []byte("left by a move that was cut short")))
	check(t, moveState(t.Context(), embedded, other, filepath.Join(dir, "zookeeper", stateMarkerFile)))
	if data, err := open(other).Get(t.Context(), "/storms/second"); string(data) != "base" {
		t.Errorf("the move gave %q, %v", data, err)
	}

	for stormHome, want := range map[string]string{home: "has not started", "": "set JAVA_HOME and STORM_HOME as before"} {
		t.Setenv("STORM_HOME", stormHome)
		if _, _, err := withZooKeeper(t.Context(), embedded); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after the move: got %v, want %q", err, want)
		}
	}
}
