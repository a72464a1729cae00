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
	// retryInterval paces the calls to a standby that fails, and the search for blobs that no Nimbus has.
	retryInterval = time.Second
	// checkInterval paces the calls that only confirm what a standby holds.
	checkInterval = 10 * time.Second
	// holdTimeout is enough to copy the largest blob.
	holdTimeout = 30 * time.Minute
)

// A peer is what the leader knows of a standby.
type peer struct {
	holds map[gale.Blob]bool
	// tried is the last revision for which the standby has fetched all that it can, or has failed.
	tried int64
	// stop ends the goroutine that replicates to the standby. It is nil before that has started.
	stop context.CancelFunc
}

// Run replicates to the standbys until ctx ends. It also fetches from them the blobs that this Nimbus lacks, and
// calls recovered with the key of each.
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

// updatePeers starts replicating to the Nimbuses that have joined, and stops for those that have left.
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

// replicateTo sends a standby the list of blobs whenever it changes, and records which of them the standby holds.
func (c *Catalog) replicateTo(ctx context.Context, address cluster.Address, p *peer) {
	client := c.local.dial(address)
	defer client.Close()
	for failing := false; ctx.Err() == nil; {
		args, revision := c.holdRequest()
		// This quick call detects a host that hangs, since the next call may take long even when all is well.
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

// await waits for a condition, which it tests with mu held, or until the time-out.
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

// AwaitCopies waits until these blobs have the copies that they need, and also the preferred number if the live
// standbys can provide it. It gives up after the time-out, and returns the number of copies.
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

// fetchMissing fetches the blobs that this Nimbus lacks from the standbys. It returns once none is missing, since
// blobs are found missing only at the start of a term.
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
