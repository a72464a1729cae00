package transport

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/flow"
)

// writeFrames writes the queued batches until the connection ends. In sync mode it waits for each frame's
// confirmation.
func (p *peer) writeFrames(ctx context.Context, f *framer, confirmed <-chan struct{}) error {
	for ctx.Err() == nil {
		message := p.takeMessage()
		p.backlog = p.takeQueue(p.backlog)
		if len(p.backlog) == 0 && message == nil {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		n := p.encodeFrame(message)
		if p.t.Sync {
			p.unconfirmed = n
		} else {
			p.discard(n)
		}
		if err := f.write(p.buf); err != nil {
			return err
		}
		if p.t.Sync {
			sent := flow.Now()
			select {
			case <-confirmed:
				p.discard(n)
				if len(p.backlog) > 0 {
					p.confirmWait.Add(flow.Now() - sent)
				}
			case <-time.After(silenceTimeout):
				return fmt.Errorf("no confirmation came in %v", silenceTimeout)
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// encodeFrame fills buf from the head of the backlog, and returns how many batches it took.
func (p *peer) encodeFrame(message []byte) int {
	if cap(p.buf) > 4*frameTarget {
		p.buf = nil
	}
	p.frame++
	p.buf = be.AppendUint64(beginFrame(p.buf), p.frame)
	p.buf = append(be.AppendUint32(p.buf, uint32(len(message))), message...)
	n := 0
	for n < len(p.backlog) && len(p.buf) < frameTarget {
		b, before := p.backlog[n], len(p.buf)
		p.buf = appendBatch(p.buf, b)
		if len(p.buf) > maxFrame {
			p.t.Logger.Error("a tuple with too many anchors was dropped", "task", b.From, "bytes", len(p.buf)-before, "limit", maxFrame)
			p.t.dropped.Add(tuplesIn(b))
			b.Release()
			p.buf, p.backlog = p.buf[:before], slices.Delete(p.backlog, n, n+1)
			continue
		}
		p.addOutstanding(b, b.Cost)
		p.tuples += tuplesIn(b)
		n++
	}
	return n
}

// discard recycles the head of the backlog, which has been sent.
func (p *peer) discard(n int) {
	for _, b := range p.backlog[:n] {
		b.Recycle()
	}
	p.backlog, p.unconfirmed = slices.Delete(p.backlog, 0, n), 0
}

// readReceipts returns credit to the sending tasks, and passes confirmations to the writer.
func (p *peer) readReceipts(f *framer, lastConfirmed uint64, confirmed chan struct{}) error {
	var d decoder
	for {
		frame, err := f.read(maxFrame)
		if err != nil {
			return err
		}
		d.Reset(frame)
		number := d.Uint64()
		p.mu.Lock()
		for d.More() {
			key, cost := taskPair{int(d.Uint32()), int(d.Uint32())}, d.cost()
			if l := p.outstanding[key]; l != nil && d.ErrorText == "" {
				l.cost = l.cost.Minus(cost)
				l.returnTo.Return(cost)
			}
		}
		p.mu.Unlock()
		if d.ErrorText != "" {
			return fmt.Errorf("a receipt is damaged: %s", d.ErrorText)
		}
		if number > lastConfirmed {
			lastConfirmed = number
			notify(confirmed)
		}
	}
}
