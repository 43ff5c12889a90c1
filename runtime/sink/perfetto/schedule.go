package perfetto

// This file writes context switches and wake-ups in the form that Perfetto calls compact sched,
// which takes under ten bytes for each. Perfetto derives its tracks of CPUs and of threads' states
// from them. The form leaves out the thread that was running, and takes it to be the one that the
// CPU last switched to.

import (
	"google.golang.org/protobuf/encoding/protowire"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// The field numbers of FtraceEventBundle and its CompactSched.
const (
	packetBundle, bundleCPU, bundleCompact = 1, 1, 4

	switchTime, switchState, switchTID, switchPriority, compactComms, switchComm = 1, 2, 3, 4, 5, 6
	wakingTime, wakingTID, wakingCPU, wakingPriority, wakingComm, wakingFlags    = 7, 8, 9, 10, 11, 12
)

const (
	// inInterrupt is ftrace's TRACE_FLAG_HARDIRQ.
	inInterrupt = 0x08
	// maxBundleEvents bounds the memory that each CPU holds.
	maxBundleEvents = 4096
)

// idle is the thread that runs when no other does.
func idle() *trace.Thread { return &trace.Thread{Comm: "swapper", Priority: 120} }

// A cpuBundle holds one CPU's events until they are written.
type cpuBundle struct {
	number int
	// running is the thread that the CPU last switched to.
	running int
	events  int
	// columns has each packed field by its number.
	columns [wakingFlags + 1][]byte
	comms   []string
	index   map[string]int64 // into comms
	// Each time is written as the difference from the last one of its kind.
	lastSwitch, lastWaking int64
}

func (c *cpuBundle) put(field protowire.Number, value int64) {
	c.columns[field] = protowire.AppendVarint(c.columns[field], uint64(value))
}

func (c *cpuBundle) intern(comm string) int64 {
	i, known := c.index[comm]
	if !known {
		i = int64(len(c.comms))
		c.index[comm], c.comms = i, append(c.comms, comm)
	}
	return i
}

// WriteSwitch adds a context switch. One from a thread to itself only says that the thread is running.
func (w *Writer) WriteSwitch(s *trace.Switch) error {
	cpu := w.cpuRunning(s.CPU, s.Time, &s.Prev)
	if s.Next.TID != s.Prev.TID {
		w.introduce(&s.Prev) // It may have been renamed while it ran.
		w.switchTo(cpu, s.Time, s.State, &s.Next)
	}
	return w.sendIfFull(cpu)
}

// WriteWakeup adds a wake-up.
func (w *Writer) WriteWakeup(u *trace.Wakeup) error {
	cpu, flags := w.cpuRunning(u.CPU, u.Time, &u.Waker), int64(0)
	if u.Interrupt {
		flags = inInterrupt
	}
	w.introduce(&u.Woken)
	cpu.put(wakingTime, u.Time-cpu.lastWaking)
	cpu.put(wakingTID, int64(u.Woken.TID))
	cpu.put(wakingCPU, int64(u.WokenCPU))
	cpu.put(wakingPriority, int64(u.Woken.Priority))
	cpu.put(wakingComm, cpu.intern(u.Woken.Comm))
	cpu.put(wakingFlags, flags)
	cpu.lastWaking = u.Time
	cpu.events++
	return w.sendIfFull(cpu)
}

// cpuRunning returns a CPU's bundle, after making sure that Perfetto knows which thread runs there.
func (w *Writer) cpuRunning(number int, time int64, thread *trace.Thread) *cpuBundle {
	if number >= len(w.cpus) {
		w.cpus = append(w.cpus, make([]*cpuBundle, number+1-len(w.cpus))...)
	}
	if w.cpus[number] == nil {
		w.cpus[number] = &cpuBundle{number: number, index: map[string]int64{}}
		// Perfetto discards each CPU's first switch.
		w.switchTo(w.cpus[number], time, 0, idle())
	}
	cpu := w.cpus[number]
	if cpu.running != thread.TID {
		w.switchTo(cpu, time, 0, thread)
	}
	w.latest = max(w.latest, time)
	return cpu
}

func (w *Writer) switchTo(cpu *cpuBundle, time int64, prevState trace.ThreadState, next *trace.Thread) {
	w.introduce(next)
	cpu.put(switchTime, time-cpu.lastSwitch)
	cpu.put(switchState, int64(prevState))
	cpu.put(switchTID, int64(next.TID))
	cpu.put(switchPriority, int64(next.Priority))
	cpu.put(switchComm, cpu.intern(next.Comm))
	cpu.lastSwitch, cpu.running = time, next.TID
	cpu.events++
}

// introduce says which process a thread belongs to, since the scheduler's events do not.
func (w *Writer) introduce(t *trace.Thread) {
	if t.TID != 0 {
		w.threadTrack(t)
	}
}

func (w *Writer) sendIfFull(cpu *cpuBundle) error {
	if cpu.events >= maxBundleEvents {
		w.bundle(cpu)
	}
	if len(w.b) == 0 {
		return nil
	}
	return w.send()
}

// bundle encodes the events that a CPU holds, and empties it.
func (w *Writer) bundle(cpu *cpuBundle) {
	if cpu.events == 0 {
		return
	}
	w.packet(func() {
		w.b.Message(packetBundle, func() {
			w.b.Int(bundleCPU, int64(cpu.number))
			w.b.Message(bundleCompact, func() {
				for _, comm := range cpu.comms {
					w.b.String(compactComms, safetext.Text(comm))
				}
				for field, column := range cpu.columns {
					if len(column) > 0 {
						w.b.Packed(protowire.Number(field), column)
						cpu.columns[field] = column[:0]
					}
				}
			})
		})
	})
	clear(cpu.index)
	cpu.events, cpu.comms, cpu.lastSwitch, cpu.lastWaking = 0, cpu.comms[:0], 0, 0
}

// endSchedule takes the threads off their CPUs. Otherwise their last runs would have no length. It
// comes after the last event, because Perfetto puts a switch before a wake-up of the same time.
func (w *Writer) endSchedule() {
	for _, cpu := range w.cpus {
		if cpu != nil {
			w.cpuRunning(cpu.number, w.latest+1, idle())
		}
	}
}
