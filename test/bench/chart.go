package bench

import (
	_ "embed"
	"html/template"
	"io"
)

// The chart's geometry, in pixels.
const (
	panelWidth = 400
	barLength  = 170
	barPitch   = 22
	chartTop   = 44
)

var (
	//go:embed chart.svg.tmpl
	chartSource   string
	chartTemplate = template.Must(template.New("chart").Parse(chartSource))
)

var panels = []struct {
	title, workload string
	column          column
}{
	{"Sold out: answers a second", sellOut, colAnswers},
	{"All win: answers a second", allWin, colAnswers},
	{"All win: stored rows a second", allWin, colRows},
}

type chart struct {
	Width, Height int
	Panels        []panel
}

type panel struct {
	Title string
	X     int
	Bars  []bar
}

type bar struct {
	Label, Value string
	Y, Length    int
	Ours         bool
}

// writeChart draws a panel of bars, on a linear scale, for each figure that was measured.
func writeChart(w io.Writer, rows []row) error {
	var c chart
	for _, spec := range panels {
		for _, group := range byWorkload(rows) {
			if group[0].workload.name != spec.workload {
				continue
			}
			c.Panels = append(c.Panels, panel{Title: spec.title, X: c.Width, Bars: bars(group, spec.column)})
			c.Width += panelWidth
			c.Height = max(c.Height, chartTop+barPitch*len(group)+barPitch/2)
		}
	}
	return chartTemplate.Execute(w, c)
}

func bars(group []row, c column) []bar {
	longest := 1.0
	for _, r := range group {
		longest = max(longest, r.figures[c])
	}
	drawn := make([]bar, len(group))
	for i, r := range group {
		drawn[i] = bar{Label: r.label(group), Value: number(r.get(c)), Y: chartTop + i*barPitch, Ours: r.strategy.isCoupond()}
		if r.figures[c] > 0 {
			drawn[i].Length = max(int(barLength*r.figures[c]/longest), 1)
		}
	}
	return drawn
}
