// Package loss describes what a run failed to count or deliver. Probes count most
// losses in the kernel; attachments, the session and recordings add their own to the
// same list. It may import only the compiler's packages.
package loss

import (
	"fmt"
	"slices"

	"gtr/compiler/object"
)

// A Loss is how often one thing went wrong at one place in the script.
type Loss struct {
	object.Counter
	Count int64
}

// Summary says how many of what were lost, as in "3 events lost".
func (l Loss) Summary() string {
	plural := "s"
	if l.Count == 1 {
		plural = ""
	} else if l.Cause == object.Untraced {
		plural = "es"
	}
	return fmt.Sprintf([object.NumCauses]string{
		object.Events:     "%d event%s lost",
		object.MapUpdates: "%d update%s lost",
		object.Faults:     "%d fault%s",
		object.Skipped:    "%d firing%s skipped",
		object.Unpaired:   "%d call%s unpaired",
		object.Strings:    "%d string%s lost",
		object.Stacks:     "%d stack%s lost",
		object.Untraced:   "%d process%s untraced",
	}[l.Cause], l.Count, plural)
}

// A List has one Loss for each cause and place, in the order in which they were added.
type List []Loss

// Add adds to a counter's count. A count of zero adds nothing to the list.
func (l *List) Add(counter object.Counter, count int64) {
	if count == 0 {
		return
	}
	if i := slices.IndexFunc(*l, func(other Loss) bool { return other.Counter == counter }); i >= 0 {
		(*l)[i].Count += count
	} else {
		*l = append(*l, Loss{counter, count})
	}
}

// Merge adds all of another list.
func (l *List) Merge(other List) {
	for _, one := range other {
		l.Add(one.Counter, one.Count)
	}
}

// ByCause adds up the counts of each cause.
func (l List) ByCause() (counts [object.NumCauses]int64) {
	for _, one := range l {
		counts[one.Cause] += one.Count
	}
	return counts
}

// Report returns the lines that tell the user of the losses. Each remedy stands once,
// under the first loss that it applies to.
func (l List) Report() (lines []string) {
	for _, one := range l {
		place := ""
		if one.At.File != nil {
			place = one.At.String() + ": "
		}
		lines = append(lines, fmt.Sprintf("gtr: %s%s: %s", place, one.Summary(), one.What))
		if hint := "hint: " + one.Remedy; one.Remedy != "" && !slices.Contains(lines, hint) {
			lines = append(lines, hint)
		}
	}
	return lines
}
