package jstormlayout

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// ZKTool reads any node by its path from the top of ZooKeeper, as JStorm's zktool does.
type ZKTool struct{ top store.Store }

// OpenZKTool connects to the ZooKeeper that cfg names, and ignores its root.
func OpenZKTool(ctx context.Context, cfg conf.Config) (*ZKTool, error) {
	top, err := store.Open(ctx, conf.Merge(cfg, conf.Config{conf.ZooKeeperRoot.Name: "/"}), slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return &ZKTool{top}, nil
}

// Close ends the connection.
func (t *ZKTool) Close() error { return t.top.Close() }

// List returns the names of a node's children.
func (t *ZKTool) List(ctx context.Context, path string) ([]string, error) {
	return t.top.Children(ctx, path)
}

// Read returns a node's content as text. A serialized Java object becomes JSON.
func (t *ZKTool) Read(ctx context.Context, path string) (string, error) {
	data, err := t.top.Get(ctx, path)
	var object json.RawMessage
	if err == nil && jstormwire.Decode(data, &object) == nil {
		data = object
	}
	return strings.ToValidUTF8(string(data), "?"), err
}
