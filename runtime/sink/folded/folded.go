// Package folded writes profiles as folded stacks, the input of most flame graph tools. Each line
// has a stack's frames, outermost first and joined by semicolons, and then its weight.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package folded

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// Write writes a line for each distinct stack, in sorted order. The names of kernel frames end in
// _[k].
func Write(w io.Writer, profiles []*trace.Profile) error {
	weights, texts := map[string]int64{}, map[trace.Step]string{}
	var line []byte
	for path, weight := range trace.Paths(profiles) {
		line = line[:0]
		for _, step := range path {
			text, known := texts[step]
			if !known {
				if text = cmp.Or(safetext.Line(step.Name, ';'), `""`); step.Origin == trace.FromKernel {
					text += "_[k]"
				}
				texts[step] = text
			}
			line = append(append(line, text...), ';')
		}
		weights[string(line[:len(line)-1])] += weight
	}
	out := bufio.NewWriter(w)
	for _, line := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintf(out, "%s %d\n", line, weights[line])
	}
	return out.Flush()
}
