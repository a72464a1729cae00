package connectors

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/redis"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func redisSink(s redis.Sink, command ...string) func(*topology.Topology) *topology.BoltSpec {
	s.Command = command
	return func(top *topology.Topology) *topology.BoltSpec { return redis.AddSink(top, "store", s) }
}

func TestRedisClusterBehindOneAddress(t *testing.T) {
	fixture.Need(t, "redis-server")
	fixture.Sandbox(t, func() {
		ctx, nodes := t.Context(), fixture.StartRedisCluster(t)
		s := redis.Sink{Server: redis.Server{Addresses: []string{nodes[0].Addr}, Password: password}}
		r := storeNumbers(t, numbers{end: 200}, redisSink(s, "INCR", "count:${n}"))
		want(t, "errors", strings.Join(r.Errors, "\n"), "")
		want(t, "keys", nodes[0].Client.DBSize(ctx).Val()+nodes[1].Client.DBSize(ctx).Val(), 200)
		r = storeNumbers(t, numbers{end: 200}, func(top *topology.Topology) *topology.BoltSpec {
			return redis.AddLookup(top, "store", redis.Lookup{Server: s.Server, Command: []string{"GET", "count:${n}"}, Fields: []string{"reply"}})
		})
		want(t, "the counts", fmt.Sprint(r.Emitted("store")), "["+strings.Repeat("[1] ", 199)+"[1]]")

		// One node's outage diverts nothing, although the other takes its keys.
		keys := feedOf("key")
		for n := range 20 {
			keys.add(fmt.Sprint("row:", n))
		}
		limit := func(bytes string) { fixture.Check(t, nodes[1].Client.ConfigSet(ctx, "maxmemory", bytes).Err()) }
		limit("1")
		keys.throughOutage(t, "OOM", func() { limit("0") }, redisSink(s, "EVAL", "return redis.call('SET', KEYS[1], 1)", "1", "${key}"))
		want(t, "keys", nodes[0].Client.DBSize(ctx).Val()+nodes[1].Client.DBSize(ctx).Val(), 220)
	})
}

func TestRedisSentinelsWithAPassword(t *testing.T) {
	fixture.Need(t, "redis-server")
	fixture.Sandbox(t, func() {
		master, replica, sentinel := fixture.StartRedisSentinel(t)
		s := redis.Sink{Server: redis.Server{Addresses: []string{sentinel.Addr}, Master: fixture.RedisMaster, Password: password}}
		wantRefused(t, "NOAUTH.*set sentinel_password", redisSink(s, "SET", "row:${n}", "${text}"))

		s.SentinelPassword = "text:" + fixture.SentinelPassword
		source := numbers{end: 200, opened: new(atomic.Bool)}
		r := storeNumbers(t, source, redisSink(s, "SET", "row:${n}", "${text}"), workertest.Until(func() bool {
			if !source.opened.Load() && replica.Client.DBSize(t.Context()).Val() == 100 {
				master.Kill()
				source.opened.Store(true)
			}
			return false
		}))
		wantDead(t, r, "")
		want(t, "keys on the new master", replica.Client.DBSize(t.Context()).Val(), 200)
	})
}

func TestRedisValues(t *testing.T) {
	fixture.Need(t, "redis-server")
	fixture.Sandbox(t, func() {
		node := fixture.StartRedisNode(t, 7000)
		s := redis.Sink{Server: redis.Server{Addresses: []string{node.Addr}, Password: password}}
		redisScripts(t, node, s)
		redisTombstones(t, node, s)

		const key, raw = "\xff\x00", "\xfe\r\n\x80"
		values := feedOf("key", "value").add(key, topology.Bytes([]byte(raw))).add("at", topology.Timestamp(noon.Add(time.Nanosecond))).
			add("price", decimalOf(t, "12.50")).add("nothing", nil).add(nil, "no key")
		wantDead(t, values.into(t, redisSink(s, "SET", "${key}", "${value}")), "is null, and Redis has no null", 3, 4)
		for binary, kind := range map[bool]topology.Kind{false: topology.KindString, true: topology.KindBytes} {
			found := values.into(t, func(top *topology.Topology) *topology.BoltSpec {
				return redis.AddLookup(top, "store", redis.Lookup{Server: s.Server, Command: []string{"GET", "${key}"}, Fields: []string{"reply"}, Binary: binary})
			}).Emitted("store")
			for i, text := range []string{raw, "2026-01-31T12:00:00.000000001Z", "12.50"} {
				want(t, "a reply", string(found[i][0].Bytes()), text)
				want(t, "its kind", found[i][0].Kind(), kind)
			}
			want(t, "the missing", fmt.Sprint(found[3:]), "[[null] [null]]")
		}
	})
}

func redisScripts(t *testing.T, node fixture.RedisNode, s redis.Sink) {
	amounts := feedOf("amount").add(1).add("many").add(2)
	r := amounts.into(t, redisSink(s, "EVAL", "redis.call('INCR', 'calls') return redis.call('INCRBY', KEYS[1], ARGV[1] * 2)", "1", "sum", "${amount}"))
	wantDead(t, r, "user_script:1", 1)
	want(t, "the sum and the calls", fmt.Sprint(node.Client.MGet(t.Context(), "sum", "calls").Val()), "[6 3]")

	const picky = "if not tonumber(ARGV[1]) then return redis.error_reply('NOTHANKS') end return redis.call('INCRBY', KEYS[1], ARGV[1])"
	wantDead(t, amounts.into(t, redisSink(s, "EVAL", picky, "1", "picky", "${amount}")), "NOTHANKS", 1)
	want(t, "the sum", node.Client.Get(t.Context(), "picky").Val(), "3")

	const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db" // That of "return 1".
	load := func() { fixture.Check(t, node.Client.ScriptLoad(t.Context(), "return 1").Err()) }
	amounts.throughOutage(t, "NOSCRIPT", load, redisSink(s, "EVALSHA", sha, "0"))
}

func redisTombstones(t *testing.T, node fixture.RedisNode, s redis.Sink) {
	ctx := t.Context()
	s.Deleting = connector.Deleting{DeleteWhenNull: "value"}
	changes := feedOf("key", "value").add("a", 1).add("b", 2).add("a", nil).add("absent", nil).add("b", nil).add("b", 3)
	wantDead(t, changes.into(t, redisSink(s, "HSET", "hash", "${key}", "${value}")), "")
	want(t, "the hash", fmt.Sprint(node.Client.HGetAll(ctx, "hash").Val()), "map[b:3]")
	wantDead(t, changes.into(t, redisSink(s, "ZADD", "ranks", "${value}", "${key}")), "")
	want(t, "the sorted set", fmt.Sprint(node.Client.ZRangeWithScores(ctx, "ranks", 0, -1).Val()), "[{3 b}]")
	own := s
	own.DeleteCommand = []string{"UNLINK", "list:${key}"}
	wantDead(t, changes.into(t, redisSink(own, "RPUSH", "list:${key}", "${value}")), "")
	want(t, "the lists", fmt.Sprint(node.Client.Keys(ctx, "list:*").Val(), node.Client.LRange(ctx, "list:b", 0, -1).Val()), "[list:b] [3]")

	// A full server refuses each SET and takes each DEL. The first tombstones pass while the batch of the others fills.
	changes = feedOf("key", "value")
	for range 300 {
		changes.add("absent", nil)
	}
	for n := range 100 {
		changes.add(n, "written").add(n, nil)
	}
	limit := func(bytes string) { fixture.Check(t, node.Client.ConfigSet(ctx, "maxmemory", bytes).Err()) }
	limit("1")
	changes.throughOutage(t, "OOM", func() { limit("0") }, redisSink(s, "SET", "gone:${key}", "${value}"))
	want(t, "deleted keys that are back", len(node.Client.Keys(ctx, "gone:*").Val()), 0)
}
