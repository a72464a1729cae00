package cluster

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func asStorm3Stores(t *testing.T, v any) []byte {
	data, err := thrift.Marshal(v)
	check(t, err)
	w, err := zstd.NewWriter(nil)
	check(t, err)
	return w.EncodeAll(data, nil)
}

func TestTheNodesAndTokensOfStorm3AreRead(t *testing.T) {
	type wideHeartbeat struct {
		StormID       string                                     `thrift:"1"`
		ExecutorStats map[storm.ExecutorInfo]storm.ExecutorStats `thrift:"2"`
		TimeSecs      int64                                      `thrift:"3"`
		UptimeSecs    int32                                      `thrift:"4"`
	}
	s, ctx := open(t), t.Context()
	key := tokenKey{[]byte("key"), "alice", time.Now().Add(time.Hour).UnixMilli()}
	for path, v := range map[string]any{
		"/storms/t":              storm.StormBase{Name: "words"},
		"/workerbeats/t/a-6700":  wideHeartbeat{TimeSecs: 1 << 32},
		"/secretkeys/NIMBUS/t/1": key,
	} {
		check(t, s.Layout.Store().Put(ctx, path, asStorm3Stores(t, v)))
	}
	if base, err := s.Layout.Base(ctx, "t"); err != nil || base.Name != "words" {
		t.Errorf("the status is %v, %v", base, err)
	}
	beats, err := s.Heartbeats.Read(ctx, "t", []gale.Slot{{Node: "a", Port: 6700}})
	if err != nil || beats[0] == nil || beats[0].TimeSecs != 1<<32 {
		t.Errorf("the heartbeats are %v, %v", beats, err)
	}
	info := asStorm3Stores(t, token.Info{User: "alice", Topology: "t", KeyVersion: 1, ExpiryMillis: key.ExpiryMillis})
	password, _, err := s.Credentials.TokenPassword(ctx, token.Nimbus, base64.StdEncoding.EncodeToString(info), time.Now())
	if err != nil || password != base64.StdEncoding.EncodeToString(key.sign(info)) {
		t.Errorf("the token has the password %q, %v", password, err)
	}
}
