package lsm

import (
	"cmp"
	"slices"
)

// maxQueueRuns bounds the runs of a queue, each of which has an open file and a buffer.
const maxQueueRuns = 16

// A Queue is a priority queue on the disk, which gives its records up in their order. It holds the deadlines of the keys
// that are not in memory. No checkpoint has its files, since a restore builds it anew.
type Queue struct {
	Dir    Dir
	merged merger
	// files has each cursor's run.
	files map[*cursor]run
}

// Push adds the records that fill writes.
func (q *Queue) Push(fill func(*Writer) error) error {
	if err := q.addRun(fill); err != nil || len(q.merged.heap) <= maxQueueRuns {
		return err
	}
	slices.SortFunc(q.merged.heap, func(a, b *cursor) int { return cmp.Compare(a.bytesLeft(), b.bytesLeft()) })
	smallest := merger{heap: slices.Clone(q.merged.heap[:maxQueueRuns/2])}
	defer smallest.close()
	q.merged.heap = q.merged.heap[maxQueueRuns/2:]
	smallest.reorder()
	q.merged.reorder()
	defer q.releaseRead()
	return q.addRun(func(w *Writer) (err error) {
		for r := smallest.head(); r != nil && err == nil; r = smallest.head() {
			err = cmp.Or(w.Add(r), smallest.skipKey())
		}
		return err
	})
}

func (c *cursor) bytesLeft() int { return c.unread + (len(c.segments)-1)*segmentBytes }

func (q *Queue) addRun(fill func(*Writer) error) error {
	r, err := writeRun(Writer{dir: q.Dir, splitsOrders: true}, fill)
	if len(r) == 0 {
		return err
	}
	c := &cursor{open: q.Dir.open, segments: r.segments()}
	if q.files == nil {
		q.files = map[*cursor]run{}
	}
	q.files[c] = r
	return q.merged.add(c)
}

// Head returns the first record, or nil. It is valid until the queue changes.
func (q *Queue) Head() *Record { return q.merged.head() }

// Pop calls each for the first records and removes them, for as long as each returns true.
func (q *Queue) Pop(each func(*Record) bool) (err error) {
	for r := q.Head(); err == nil && r != nil && each(r); r = q.Head() {
		err = q.merged.skipKey()
	}
	q.releaseRead()
	return err
}

func (q *Queue) releaseRead() {
	for c, r := range q.files {
		read := len(r) - len(c.segments)
		r[:read].release()
		q.files[c] = r[read:]
		if read == len(r) {
			delete(q.files, c)
		}
	}
}

// Close removes the queue's files.
func (q *Queue) Close() {
	q.merged.close()
	for _, r := range q.files {
		r.release()
	}
	q.files = nil
}
