package session

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"gtr/compiler/object"
)

// KeepCosts has each probe count its hits and its time. It must come before the first probe.
func (s *Session) KeepCosts() { s.setting.Costs = true }

// KeepStages has the compiler keep each program's intermediate form after each pass.
func (s *Session) KeepStages() { s.setting.KeepStages = true }

// A Cost is what a probe has taken so far.
type Cost struct {
	Hits int64
	Time time.Duration
}

// Mean returns the time of one hit.
func (c Cost) Mean() time.Duration { return c.Time / time.Duration(max(c.Hits, 1)) }

// costs returns a Cost for each CPU, or none if they are not kept.
func (m *Member) costs() (costs []Cost) {
	if m.batch == nil {
		return nil
	}
	for _, kept := range m.batch.loaded.ByRole(object.Costs) {
		// An array that gtr made and holds can always be read.
		values, _ := kept.Get(binary.LittleEndian.AppendUint32(nil, uint32(m.index)))
		for value := range slices.Chunk(values, object.CostSize) {
			costs = append(costs, Cost{
				Hits: int64(binary.LittleEndian.Uint64(value[object.CostHits:])),
				Time: time.Duration(binary.LittleEndian.Uint64(value[object.CostTime:])),
			})
		}
	}
	return costs
}

// Cost is zero unless the session keeps costs.
func (m *Member) Cost() (total Cost) {
	for _, c := range m.costs() {
		total.Hits, total.Time = total.Hits+c.Hits, total.Time+c.Time
	}
	return total
}

// lost returns the probe's losses by cause, as text.
func (m *Member) lost() string {
	var counts [object.NumCauses]int64
	obj := m.batch.loaded.Object
	for i, counter := range obj.Counters {
		if obj.CounterProbes[i] == m.index {
			counts[counter.Cause] += int64(m.batch.status.At(obj.CounterOffset(i)).Load())
		}
	}
	var parts []string
	for cause, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", object.Cause(cause), count))
		}
	}
	return cmp.Or(strings.Join(parts, ","), "0")
}

// String names the probe by its sites.
func (m *Member) String() string {
	text := m.Sites[0].Name
	if m.Span {
		text = "span " + text
	} else if m.Sample != nil {
		text = "sample " + text
	}
	if len(m.Sites) > 1 {
		text += fmt.Sprintf(" and %d more", len(m.Sites)-1)
	}
	return text
}

// Stats returns a table of the probes that are or were attached, or "".
func (s *Session) Stats() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading := "#\tprobe\thits\tmean\ttotal\tlost\tat\n"
	for _, m := range s.roster.members {
		if m.batch == nil {
			continue
		}
		cost, place := m.Cost(), m.At.File.Name+":"+strconv.Itoa(m.At.Line())
		if m.detached {
			place += " (detached)"
		}
		fmt.Fprintf(table, "%s%d\t%v\t%d\t%s\t%s\t%s\t%s\n", heading, m.Number, m, cost.Hits, roughly(cost.Mean()), roughly(cost.Time), m.lost(), place)
		heading = ""
	}
	_ = table.Flush() // a Builder takes all
	return text.String()
}

func roughly(d time.Duration) string {
	switch {
	case d < 10*time.Microsecond:
		return fmt.Sprintf("%dns", d.Nanoseconds())
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%dus", d.Microseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%.0fs", d.Seconds())
}
