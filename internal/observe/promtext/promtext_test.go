package promtext

import (
	"io"
	"math"
	"testing"
)

func TestFamiliesStayTogetherAndLabelsStayText(t *testing.T) {
	var p Page
	p.Gauge("a", "A.", Labels{"name", "\"\\\n\xff"}, math.NaN())
	p.Histogram("b", "B.", nil, []Bucket{{0.5, 1}}, 2, 3)
	p.Gauge("a", "A.", nil, math.Inf(1))
	const want = `# HELP a A.
# TYPE a gauge
a{name="\"\\\n�"} NaN
a +Inf
# HELP b B.
# TYPE b histogram
b_bucket{le="0.5"} 1
b_bucket{le="+Inf"} 2
b_sum 3
b_count 2
`
	if got, _ := io.ReadAll(p.Reader()); string(got) != want {
		t.Errorf("got\n%s", got)
	}
}
