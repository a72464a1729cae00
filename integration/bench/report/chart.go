package main

import (
	"bytes"
	"html/template"

	"github.com/gale/gale/integration/bench/shapes"
)

const (
	barsLeft, barsWidth  = 160, 480
	barStep, groupMargin = 16, 12
)

// The chart has its own background, so that it reads on a dark page too.
var chartTemplate = template.Must(template.New("chart").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {{.Height}}" width="760" font-family="sans-serif" font-size="12">
<rect width="760" height="{{.Height}}" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">Millions of tuples a second at the sink</text>
{{range .Bars}}<g transform="translate({{$.Left}} {{.Y}})">
{{- if .Group}}<text x="-10" y="11" text-anchor="end">{{.Group}}</text>{{end -}}
<rect width="{{.Width}}" height="14" fill="{{.Colour}}"/><text x="{{.Width}}" dx="6" y="11">{{.Label}}</text></g>
{{end}}</svg>
`))

type bar struct {
	Group, Label, Colour string
	Y, Width             int
	rate                 float64
}

func (r *results) chart() ([]byte, error) {
	var bars []bar
	y, fastest := 40, 1.0
	for _, shape := range shapes.Throughput() {
		group := shape.Name()
		for _, s := range systems {
			if run, ok := r.runs[key{shape.Name(), s.Key}]; ok {
				rate := run.Rate.Median()
				bars = append(bars, bar{Group: group, Label: s.Title + " " + number(rate/1e6), Colour: s.Colour, Y: y, rate: rate})
				group, y, fastest = "", y+barStep, max(fastest, rate)
			}
		}
		y += groupMargin
	}
	for i := range bars {
		bars[i].Width = max(int(barsWidth*bars[i].rate/fastest), 1)
	}
	var svg bytes.Buffer
	err := chartTemplate.Execute(&svg, map[string]any{"Bars": bars, "Height": y, "Left": barsLeft})
	return svg.Bytes(), err
}
