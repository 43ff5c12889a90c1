package live

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"gtr/compiler/object"
)

// A Cost is how often a probe has fired so far, and how long it has run.
type Cost struct {
	Hits int64
	Time time.Duration
}

// Mean returns the time of one hit.
func (c Cost) Mean() time.Duration { return c.Time / time.Duration(max(c.Hits, 1)) }

// costs returns a Cost for each CPU, or none if they are not kept.
func (p *Probe) costs() (costs []Cost) {
	if p.batch == nil {
		return nil
	}
	for _, kept := range p.batch.loaded.ByRole(object.Costs) {
		// An array that gtr made and holds can always be read.
		values, _ := kept.Get(binary.LittleEndian.AppendUint32(nil, uint32(p.index)))
		for value := range slices.Chunk(values, object.CostSize) {
			costs = append(costs, Cost{
				Hits: int64(binary.LittleEndian.Uint64(value[object.CostHits:])),
				Time: time.Duration(binary.LittleEndian.Uint64(value[object.CostTime:])),
			})
		}
	}
	return costs
}

// Cost adds up all CPUs. It is zero without Config.Costs.
func (p *Probe) Cost() (total Cost) {
	for _, c := range p.costs() {
		total.Hits, total.Time = total.Hits+c.Hits, total.Time+c.Time
	}
	return total
}

// lost returns the probe's losses by cause, as text.
func (p *Probe) lost() string {
	var counts [object.NumCauses]int64
	obj := p.batch.loaded.Object
	for i, counter := range obj.Counters {
		if obj.CounterProbes[i] == p.index {
			counts[counter.Cause] += int64(p.batch.status.At(obj.CounterOffset(i)).Load())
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

// Stats returns a table of the probes that are or were attached, or "".
func (p *Probes) Stats() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading := "#\tprobe\thits\tmean\ttotal\tlost\tat\n"
	for _, probe := range p.all {
		if probe.batch == nil {
			continue
		}
		cost, place := probe.Cost(), probe.At.FileAndLine()
		if probe.detached {
			place += " (detached)"
		}
		fmt.Fprintf(table, "%s%d\t%v\t%d\t%s\t%s\t%s\t%s\n", heading, probe.Number, probe, cost.Hits, roughly(cost.Mean()), roughly(cost.Time), probe.lost(), place)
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
