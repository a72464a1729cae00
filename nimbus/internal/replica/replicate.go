package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	// retryInterval paces the attempts at a standby that fails, and at blobs that nobody has.
	retryInterval = time.Second
	// checkInterval paces the calls that only confirm what a standby holds.
	checkInterval = 10 * time.Second
	// holdTimeout is enough to copy the largest blob.
	holdTimeout = 30 * time.Minute
)

// A peer is what the leader knows of a standby.
type peer struct {
	holds map[gale.Blob]bool
	// tried is the last edition of which it has fetched all that it can, or failed to.
	tried int64
	// stop ends its feed, and is nil before that has begun.
	stop context.CancelFunc
}

// Run feeds the standbys, and fetches from them what this Nimbus lacks, until
// ctx ends. It calls recovered with the key of each such blob.
func (c *Catalog) Run(ctx context.Context, recovered func(key string)) {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { c.fetchMissing(ctx, recovered) })
	changed := c.local.State.Nimbuses.Watch(ctx)
	for ctx.Err() == nil {
		if others, err := c.local.otherNimbuses(ctx); err == nil {
			c.updatePeers(ctx, others, &work)
		}
		select {
		case <-changed:
		case <-time.After(checkInterval):
		case <-ctx.Done():
		}
	}
}

func (c *Catalog) updatePeers(ctx context.Context, others []cluster.Address, work *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notify()
	for address, p := range c.peers {
		if !slices.Contains(others, address) {
			delete(c.peers, address)
			if p.stop != nil {
				p.stop()
			}
		}
	}
	for _, address := range others {
		if c.peers[address] == nil {
			c.peers[address] = new(peer)
		}
		if p := c.peers[address]; p.stop == nil {
			var peerCtx context.Context
			peerCtx, p.stop = context.WithCancel(ctx)
			work.Go(func() { c.replicateTo(peerCtx, address, p) })
		}
	}
}

func (c *Catalog) replicateTo(ctx context.Context, address cluster.Address, p *peer) {
	client := c.local.dial(address)
	defer client.Close()
	for failing := false; ctx.Err() == nil; {
		args, revision := c.holdRequest()
		// A host that hangs is found out by this call, since the next may rightly take long.
		_, err := storm.GetNimbusConf.Call(ctx, timeoutCaller{client, answerTimeout}, thrift.Void{})
		var result gale.HoldBlobsResult
		if err == nil {
			call, cancel := context.WithTimeout(ctx, holdTimeout)
			result, err = gale.HoldBlobs.Call(call, client, args)
			cancel()
		}
		// A standby of Storm's fetches the blobs by itself.
		if err != nil && !failing && ctx.Err() == nil && !nimbusclient.IsUnknown(err) {
			c.local.Log.Warn("cannot copy blobs to a standby", "nimbus", address, "error", err)
		}
		var holds map[gale.Blob]bool
		failing = err != nil
		if !failing {
			holds = heldBlobs(args, result)
		}
		c.mu.Lock()
		p.holds = holds
		if !result.Unfinished {
			p.tried = revision
		}
		c.notify()
		c.mu.Unlock()

		pause := checkInterval
		if result.Unfinished {
			pause = 0
		} else if failing || len(result.Missing) > 0 {
			pause = retryInterval
		}
		c.await(ctx, pause, func() bool { return c.revision != revision })
	}
}

func (c *Catalog) holdRequest() (gale.HoldBlobsArgs, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return gale.HoldBlobsArgs{
		Cluster: c.local.Cluster, Leader: c.local.Self.String(),
		Entries: slices.Collect(maps.Values(c.entries)), Staged: slices.Clone(c.staged), Files: c.fileBlobs(),
	}, c.revision
}

func heldBlobs(args gale.HoldBlobsArgs, result gale.HoldBlobsResult) map[gale.Blob]bool {
	holds := make(map[gale.Blob]bool, len(args.Entries))
	for _, entry := range args.Entries {
		holds[entry.Blob] = true
	}
	for _, blob := range args.Staged {
		holds[blob] = true
	}
	for _, blob := range result.Missing {
		delete(holds, blob)
	}
	return holds
}

// await waits at most so long for a condition, which it tests with mu held.
func (c *Catalog) await(ctx context.Context, timeout time.Duration, holds func() bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ctx.Err() == nil {
		c.mu.Lock()
		done, changed := holds(), c.changed
		c.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// AwaitCopies waits at most so long until these blobs have the copies that they
// need, and as many as are wished for if the live standbys can give that.
// It returns how many they have.
func (c *Catalog) AwaitCopies(ctx context.Context, blobs []gale.Blob, need, preferred int, timeout time.Duration) int {
	var revision int64
	c.await(ctx, timeout, func() bool {
		if revision == 0 {
			revision = c.revision
		}
		pending := false
		for _, p := range c.peers {
			pending = pending || p.tried < revision
		}
		copies := c.copies(blobs)
		return copies >= need && (copies >= preferred || !pending)
	})
	return c.Copies(blobs...)
}

// fetchMissing ends once nothing is absent: only the start of a term finds blobs missing.
func (c *Catalog) fetchMissing(ctx context.Context, recovered func(key string)) {
	for ctx.Err() == nil {
		c.mu.Lock()
		maps.DeleteFunc(c.missing, func(blob gale.Blob, _ bool) bool { return c.entries[blob.Key].Blob != blob })
		missing, others := slices.Collect(maps.Keys(c.missing)), slices.Collect(maps.Keys(c.peers))
		c.mu.Unlock()
		if len(missing) == 0 {
			return
		}
		from := c.local.newFetcher(others)
		for _, blob := range missing {
			if c.local.Has(blob) || from.fetch(ctx, blob) {
				c.edit(func() { delete(c.missing, blob) })
				recovered(blob.Key)
				// It may have been deleted or replaced meanwhile.
				c.trim(ctx, blob.Key)
			}
		}
		from.close()
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
}
