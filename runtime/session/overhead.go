package session

import (
	"time"

	"gtr/compiler/target"
)

// toll estimates what the kernel spends to get to a probe, which no probe can time.
// The figures are the benchmark's floors for a system call and for a uprobe.
func (m *Member) toll() time.Duration {
	toll := 150 * time.Nanosecond
	switch m.Sites[0].Hook {
	case target.Uprobe, target.MultiUprobe, target.PerfEvent, target.Interval: // a trap or an interrupt
		toll = 1500 * time.Nanosecond
	}
	if m.Span {
		return 2 * toll
	}
	return toll
}

// overheadWindow is the time over which overhead is judged.
const overheadWindow = 500 * time.Millisecond

// LimitOverhead ends the run if the probes take more than a percentage of any
// one CPU. It must come before the first probe, and stop before Close.
func (s *Session) LimitOverhead(percent float64) (stop func()) {
	s.KeepCosts()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		meter := overheadMeter{since: time.Now(), spent: map[*Member][]time.Duration{}}
		for {
			select {
			case <-stopping:
				return
			case <-s.brake.pulled:
				return
			case <-time.After(overheadWindow):
			}
			if total, dearest, share := meter.read(&s.roster); total > percent {
				s.brake.pull()
				s.Log.Printf("gtr: stopped early: the probes took %.3g%% of a CPU, and --max-overhead is %g%%\ngtr: %s: %v cost most: %.3g%%, at %s a hit",
					total, percent, dearest.At, dearest, share, roughly(dearest.Cost().Mean()+dearest.toll()))
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

type overheadMeter struct {
	since time.Time
	spent map[*Member][]time.Duration // by CPU
}

// read returns the probes' percentage of the busiest CPU since the last reading,
// and the probe with the largest share of it.
func (o *overheadMeter) read(r *roster) (total float64, dearest *Member, share float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	type load struct {
		total, share float64
		dearest      *Member
	}
	loads := map[int]load{}
	elapsed := time.Since(o.since)
	o.since = o.since.Add(elapsed)
	for _, m := range r.members {
		for cpu, cost := range m.costs() {
			if cpu == len(o.spent[m]) {
				o.spent[m] = append(o.spent[m], 0)
			}
			spent, l := cost.Time+time.Duration(cost.Hits)*m.toll(), loads[cpu]
			percent := 100 * float64(spent-o.spent[m][cpu]) / float64(elapsed)
			if l.total += percent; percent > l.share {
				l.share, l.dearest = percent, m
			}
			if o.spent[m][cpu], loads[cpu] = spent, l; l.total > total {
				total, dearest, share = l.total, l.dearest, l.share
			}
		}
	}
	return total, dearest, share
}
