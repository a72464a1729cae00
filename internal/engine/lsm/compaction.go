package lsm

import "slices"

// Compaction
//
// Each byte that a merge writes must go into the next checkpoint too. So runs are merged as seldom as their number and
// their garbage allow:
//
//   - Runs of about one size are merged when there are enough of them. That is few if look-ups must search them, and
//     more if they only serve checkpoints.
//   - All runs are merged when half of the records are outdated.
//
// A merge advances in steps of one segment, from the lowest order up. Each step adds a segment to the output run, and
// cuts the same range off the inputs. So the tree is valid between any two steps, and a flush does only as many steps
// as its own size pays for. A merge of the whole tree at once would hold a checkpoint up for a time that grows with
// the state.

const (
	// searchedFanIn and maxFanIn bound how many runs of one size are left alone.
	searchedFanIn, maxFanIn = 4, 24
	// maxRuns forces a merge if the sizes of the runs are too unlike for the rule above.
	maxRuns = 64
	// A flush pays for merges that read workFactor times its own bytes, or minWork if that is more.
	workFactor, minWork = 8, 4 * segmentBytes
)

type merge struct {
	inputs []*run
	// output lies just before the inputs in Tree.runs.
	output *run
	source *merger
	// dropsDeletions says that no older run is left for a deletion to hide.
	dropsDeletions bool
}

// Compact does the merging that a flush of so many bytes pays for. live is the number of keys that have a value, and
// searched says that Get is in use.
func (t *Tree) Compact(flushed, live int, searched bool) error {
	for work := max(workFactor*flushed, minWork); work > 0; {
		if from := t.chooseInputs(live, searched); from < len(t.runs) {
			if err := t.beginMerge(from); err != nil {
				return err
			}
		}
		if len(t.merges) == 0 {
			return nil
		}
		read, err := t.advance(t.merges[len(t.merges)-1])
		if err != nil {
			return err
		}
		work -= read
	}
	return nil
}

// chooseInputs returns the position from which the runs are to be merged, or their number if none are.
func (t *Tree) chooseInputs(live int, searched bool) int {
	bytes, records := t.Size()
	free := 0
	if len(t.merges) > 0 {
		inputs := t.merges[len(t.merges)-1].inputs
		free = slices.Index(t.runs, inputs[len(inputs)-1]) + 1
	} else if len(t.runs) > 1 && records >= 2*live {
		return 0
	}
	// A small table gains little from many runs, and a topology may have thousands of tables.
	fanIn := min(max(bytes>>20, searchedFanIn), maxFanIn)
	if searched {
		fanIn = searchedFanIn
	}
	bytesOf := func(at int) int {
		bytes, _ := t.runs[at].size()
		return bytes
	}
	from, limit := len(t.runs), 2*bytesOfLast(t.runs)
	for from > free && bytesOf(from-1) <= limit {
		from--
	}
	switch {
	case len(t.runs)-from >= fanIn:
		return from
	case len(t.runs)-free >= maxRuns:
		return len(t.runs) - maxRuns/2
	}
	return len(t.runs)
}

// bytesOfLast returns the size of the largest of the last few runs, so that one small flush does not hide its peers.
func bytesOfLast(runs []*run) (largest int) {
	for _, r := range runs[max(len(runs)-2, 0):] {
		bytes, _ := r.size()
		largest = max(largest, bytes)
	}
	return largest
}

func (t *Tree) beginMerge(from int) (err error) {
	m := &merge{inputs: slices.Clone(t.runs[from:]), output: &run{}, dropsDeletions: from == 0}
	var lists [][]Segment
	for _, r := range m.inputs {
		lists = append(lists, r.segments())
	}
	m.source, err = newMerger(lists, t.Dir.open)
	if err == nil {
		t.change(func() { t.runs, t.merges = slices.Insert(t.runs, from, m.output), append(t.merges, m) })
	}
	return err
}

// advance does one step of the latest merge, and returns about how many bytes it has read.
func (t *Tree) advance(m *merge) (read int, _ error) {
	const overhead = 10
	written, err := writeRun(Writer{dir: t.Dir}, func(w *Writer) error {
		for r, previous := m.source.head(), uint64(0); r != nil; r = m.source.head() {
			if w.isFullBefore(r.Order) || read >= minWork && r.Order != previous {
				return nil
			}
			read, previous = read+overhead+len(r.Key)+len(r.Value), r.Order
			if !r.Deleted || !m.dropsDeletions {
				if err := w.Add(r); err != nil {
					return err
				}
			}
			if err := m.source.skipKey(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	t.change(func() {
		*m.output = append(*m.output, written...)
		if next := m.source.head(); next != nil {
			for _, r := range m.inputs {
				*r = r.dropBelow(next.Order)
			}
			return
		}
		for _, r := range m.inputs {
			r.release()
		}
		t.merges = t.merges[:len(t.merges)-1]
		t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return slices.Contains(m.inputs, r) || r == m.output && len(*r) == 0 })
	})
	return read + 1, nil
}
