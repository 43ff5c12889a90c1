package live

import (
	"time"

	"gtr/runtime/site"
)

// entryCost estimates what the kernel spends on getting to the probe for each hit.
func (p *Probe) entryCost() time.Duration {
	cost := site.EntryCost(p.Sites[0].Hook.TrapsOrInterrupts())
	if p.Span {
		return 2 * cost
	}
	return cost
}

// overheadWindow is the time over which overhead is measured.
const overheadWindow = 500 * time.Millisecond

// LimitOverhead calls stopRun if the probes take more than a percentage of any one CPU.
// It needs Config.Costs. The function that it returns ends the watch, and must be called before Close.
func (s *Source) LimitOverhead(percent float64, stopRun func()) (end func()) {
	ending, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		meter := overheadMeter{since: time.Now(), spent: map[*Probe][]time.Duration{}}
		for {
			select {
			case <-ending:
				return
			case <-time.After(overheadWindow):
			}
			s.mutex.Lock()
			busiest := meter.read(s.Probes.all)
			s.mutex.Unlock()
			if worst := busiest.worst; busiest.total > percent && !s.halter.isHalted() {
				stopRun()
				s.Log.Printf("gtr: stopped early: the probes took %.3g%% of a CPU, and --max-overhead is %g%%\ngtr: %s: %v cost most: %.3g%%, at %s a hit",
					busiest.total, percent, worst.At, worst, busiest.worstShare, roughly(worst.Cost().Mean()+worst.entryCost()))
			}
		}
	}()
	return func() {
		close(ending)
		<-ended
	}
}

type overheadMeter struct {
	since time.Time
	spent map[*Probe][]time.Duration // by CPU
}

// A cpuLoad is the percentage of one CPU that all probes took, and that the most costly one took.
type cpuLoad struct {
	total, worstShare float64
	worst             *Probe
}

// read returns the load of the busiest CPU since the last reading.
func (o *overheadMeter) read(probes []*Probe) (busiest cpuLoad) {
	loads := map[int]cpuLoad{}
	elapsed := time.Since(o.since)
	o.since = o.since.Add(elapsed)
	for _, p := range probes {
		for cpu, cost := range p.costs() {
			if cpu == len(o.spent[p]) {
				o.spent[p] = append(o.spent[p], 0)
			}
			spent, load := cost.Time+time.Duration(cost.Hits)*p.entryCost(), loads[cpu]
			percent := 100 * float64(spent-o.spent[p][cpu]) / float64(elapsed)
			if load.total += percent; percent > load.worstShare {
				load.worstShare, load.worst = percent, p
			}
			if o.spent[p][cpu], loads[cpu] = spent, load; load.total > busiest.total {
				busiest = load
			}
		}
	}
	return busiest
}
