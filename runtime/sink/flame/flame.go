// Package flame draws profiles as a flame graph. It merges the stacks into a tree, and writes one
// SVG file with an embedded script. In a browser the graph can be zoomed and searched; anywhere
// else it is a plain picture.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package flame

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"hash/fnv"
	"html"
	"io"
	"slices"
	"strings"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

var (
	//go:embed flame.js
	script string
	//go:embed flame.css
	style string
)

const (
	rowHeight    = 17
	topMargin    = 44
	bottomMargin = 30
	// Frames with less than this share of the whole are not drawn.
	minShare = 1e-4
)

// A path is the steps of a stack that have not been laid out yet, and its weight.
type path struct {
	steps  []trace.Step
	weight int64
}

// A box is a frame as it is drawn. Its weight is the total of the paths that pass through it, and
// start is its left edge in the same unit.
type box struct {
	trace.Step
	weight, start int64
	depth         int
	paths         []path
}

// layOut returns the frames that are drawn, each before its children. It never looks beyond a frame
// that is too narrow to draw, and in a large profile nearly all are.
func layOut(root box) (boxes []box, depth int) {
	for todo := []box{root}; len(todo) > 0; {
		b := todo[len(todo)-1]
		todo, boxes, depth = todo[:len(todo)-1], append(boxes, b), max(depth, b.depth)
		rest := slices.DeleteFunc(b.paths, func(p path) bool { return len(p.steps) == 0 })
		slices.SortFunc(rest, byNextStep)
		for len(rest) > 0 {
			child, n := box{Step: rest[0].steps[0], start: b.start, depth: b.depth + 1}, 0
			for ; n < len(rest) && rest[n].steps[0] == child.Step; n++ {
				child.weight, rest[n].steps = child.weight+rest[n].weight, rest[n].steps[1:]
			}
			if child.paths, rest = rest[:n], rest[n:]; float64(child.weight) >= minShare*float64(root.weight) {
				todo = append(todo, child)
			}
			b.start += child.weight
		}
	}
	return boxes, depth
}

func byNextStep(a, b path) int {
	return cmp.Or(strings.Compare(a.steps[0].Name, b.steps[0].Name), cmp.Compare(a.steps[0].Origin, b.steps[0].Origin))
}

// Write draws the profiles. It leaves out stacks whose weight is not positive.
func Write(w io.Writer, title string, profiles []*trace.Profile) error {
	root, unit := box{Step: trace.Step{Name: "all"}}, ""
	for steps, weight := range trace.Paths(profiles) {
		if weight > 0 {
			root.paths, root.weight = append(root.paths, path{slices.Clone(steps), weight}), root.weight+weight
		}
	}
	if len(profiles) == 1 {
		measure := profiles[0].Measures[profiles[0].Weight]
		if unit = " " + measure.Unit; measure.Unit == "count" {
			unit = " " + measure.Name
		}
	}
	boxes, depth := layOut(root)
	height := topMargin + (depth+1)*rowHeight + bottomMargin

	out := bufio.NewWriter(w)
	fmt.Fprintf(out, head, height, escape(title), style, height-10)
	total := float64(max(root.weight, 1))
	for _, b := range boxes {
		share, name := 100*float64(b.weight)/total, escape(b.Name)
		fmt.Fprintf(out, `<svg x="%.4f%%" y="%d" width="%.4f%%" height="%d" data-start="%d" data-weight="%d" data-depth="%d">`,
			100*float64(b.start)/total, topMargin+(depth-b.depth)*rowHeight, share, rowHeight-1, b.start, b.weight, b.depth)
		fmt.Fprintf(out, `<title>%s (%d%s, %.2f%%)</title><rect width="100%%" height="100%%" fill="%s"/><text x="3" y="12">%[1]s</text></svg>`+"\n",
			name, b.weight, escape(unit), share, colourOf(b.Step))
	}
	fmt.Fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script)
	return out.Flush()
}

// head starts the file. The style makes the graph fill a browser's window. As an image in a page
// it gets the size in its width attribute, without which it would be 300 pixels wide.
const head = `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="900" style="width: 100%%" height="%d">
<title>%s</title>
<style>
%s</style>
<rect width="100%%" height="100%%" fill="white"/>
<svg x="1%%" width="70%%"><text id="heading" y="26">%[2]s</text></svg>
<foreignObject x="72%%" y="8" width="27%%" height="28"><input xmlns="http://www.w3.org/1999/xhtml" id="search" type="search" placeholder="Search: a regular expression"/></foreignObject>
<svg x="1%%" width="80%%"><text id="details" y="%[4]d">Click a frame to zoom; Escape shows all.</text></svg>
<text id="matched" x="99%%" y="%[4]d" text-anchor="end"></text>
<svg id="frames" x="1%%" width="98%%">
`

func escape(text string) string { return html.EscapeString(safetext.Line(text)) }

// colourOf returns a warm colour for user code, and a cool one for the kernel. The shade comes
// from a hash of the name, so a function has the same colour in every graph.
func colourOf(step trace.Step) string {
	hash := fnv.New32a()
	_, _ = io.WriteString(hash, step.Name) // writing to a hash cannot fail
	a, b := hash.Sum32()%41, hash.Sum32()/41%31
	switch step.Origin {
	case trace.FromUser:
		return fmt.Sprintf("#%02x%02x%02x", 250, 150+2*a, 80+2*b)
	case trace.FromKernel:
		return fmt.Sprintf("#%02x%02x%02x", 130+a, 185+b, 240)
	}
	return "#d4d4d4"
}
