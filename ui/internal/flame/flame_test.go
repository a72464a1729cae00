package flame

import (
	"strings"
	"testing"
)

func TestFoldedStacksAreMerged(t *testing.T) {
	var root Frame
	if err := root.AddFolded(strings.NewReader("my bolt;A.run;B.work 3\nmy bolt;A.run 1\n")); err != nil {
		t.Fatal(err)
	}
	run := root.Children[0].Children[0]
	if len(root.Children) != 1 || run.Nanos != int64(4*foldedSampleInterval) || run.Children[0].Nanos != int64(3*foldedSampleInterval) {
		t.Errorf("got %+v", run)
	}
}

func FuzzFolded(f *testing.F) {
	for _, seed := range []string{"a;b 1\n", "7", "a -1", " 1", "a;;b 99999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var root Frame
		_ = root.AddFolded(strings.NewReader(text)) // What came before an error must add up too.
		var sum int64
		for _, child := range root.Children {
			sum += child.Nanos
		}
		if sum != root.Nanos || sum < 0 {
			t.Fatalf("the root has %d, and its children %d", root.Nanos, sum)
		}
	})
}
