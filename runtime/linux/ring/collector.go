package ring

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
)

// A Collector empties a Reader's rings into a queue, on a thread of its own. So the rings do not
// fill up while the records' consumer is busy, until the queue has reached its limit.
//
// One goroutine is the consumer, and only Len may be called from others.
type Collector struct {
	*Reader
	queue queue
	holds holds
	// released has the records that envelopes have set free, and for which the queue had no room yet.
	released []Record
	// mutex guards the recorders, and the tasks that other goroutines have left for the next pass.
	mutex     sync.Mutex
	recorders map[int]*Recorder
	tasks     []func()

	woken chan struct{}
	// awaited is the time of Await, or 0.
	awaited atomic.Int64
	// watched is the word of WakeWhenSet, or nil.
	watched atomic.Pointer[atomic.Uint64]

	stopping atomic.Bool
	stopped  chan struct{}
	// inRings counts the records that did not fit in the queue, from Finish on.
	inRings atomic.Int64
}

// NewCollector starts a collector that has no rings yet. Its queue takes at most as many bytes
// as limit returns.
func NewCollector(clock Clock, limit func() int) (*Collector, error) {
	reader, err := NewReader(clock)
	if err != nil {
		return nil, err
	}
	c := &Collector{Reader: reader, recorders: map[int]*Recorder{}, woken: make(chan struct{}, 1), stopped: make(chan struct{})}
	c.queue.limit = sync.OnceValue(limit)
	c.holds.byHolder, c.holds.limit = map[uint64]*held{}, c.queue.limit
	go c.run()
	return c, nil
}

// minProcessors is the least GOMAXPROCS for a collector. A goroutine that wakes while all of Go's
// processors are in use may wait 10 ms for one, and a burst fills a ring in about that time. The
// consumer, a goroutine that formats for it, and the garbage collector can each keep one busy.
const minProcessors = 4

func (c *Collector) run() {
	defer close(c.stopped)
	if runtime.GOMAXPROCS(0) < minProcessors {
		runtime.GOMAXPROCS(minProcessors)
	}
	defer raisePriority()()
	for !c.stopping.Load() {
		c.wait(c.collect())
	}
}

// raisePriority makes the kernel prefer the calling goroutine to the programs that fill the
// rings, if gtr has CAP_SYS_NICE. No other thread inherits that, because Go never creates a thread
// from one that is locked to a goroutine.
func raisePriority() (restore func()) {
	const steps = 15
	runtime.LockOSThread()
	// The system call returns 20 minus the nice value. On Linux, 0 means the calling thread.
	inverted, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	nice := 20 - inverted
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, nice-steps)
	return func() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, nice)
		runtime.UnlockOSThread()
	}
}

// collect makes one pass over the rings, and returns how long the next can wait.
func (c *Collector) collect() time.Duration {
	pushedBefore, full := c.queue.pushed, false
	complete, wait := c.read(func(record Record) bool {
		full = !c.accept(record)
		return !full
	})
	if c.runTasks(); !c.pushReleased() {
		complete, full = 0, true
	}
	c.queue.publish(complete)
	wake := c.queue.pushed > pushedBefore
	if !wake && c.queue.length.Load() == 0 {
		c.queue.trim()
	} else {
		wait = min(wait, Tick) // There will be memory to give back.
	}
	if awaited := c.awaited.Load(); awaited > complete {
		wait = min(wait, time.Duration(awaited-complete))
	} else if awaited != 0 {
		c.awaited.CompareAndSwap(awaited, 0)
		wake = true
	}
	if word := c.watched.Load(); wake || word != nil && word.Load() != 0 {
		select {
		case c.woken <- struct{}{}:
		default:
		}
	}
	if full {
		return Tick // Consume ends this wait when there is room.
	}
	return wait
}

// accept takes a record from a ring, unless the queue is full.
func (c *Collector) accept(record Record) bool {
	if len(c.released) > 0 && !c.pushReleased() {
		return false
	}
	if record.Batch() != object.EnvelopeBatch {
		return c.queue.push(record)
	}
	if object.EnvelopeKind(record.Schema()) == object.FlushEnvelope {
		c.released = c.openFlush(record)
	} else {
		c.released = c.holds.open(record)
	}
	return true
}

// pushReleased moves the released records to the queue, and reports whether all have fitted.
func (c *Collector) pushReleased() bool {
	for ; len(c.released) > 0; c.released = c.released[1:] {
		if !c.queue.push(c.released[0]) {
			return false
		}
	}
	c.released = nil
	return true
}

// later has a task run by whoever empties the rings, after the next pass.
func (c *Collector) later(task func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.tasks = append(c.tasks, task)
	c.interrupt()
}

func (c *Collector) runTasks() {
	c.mutex.Lock()
	tasks := c.tasks
	c.tasks = nil
	c.mutex.Unlock()
	for _, task := range tasks {
		task()
	}
}

// Woken receives when there are new records, and as Await and WakeWhenSet ask.
func (c *Collector) Woken() <-chan struct{} { return c.woken }

// Await makes Woken receive once all records before a time are in the queue.
func (c *Collector) Await(time int64) {
	if c.awaited.Swap(time) != time {
		c.interrupt()
	}
}

// WakeWhenSet makes Woken receive when a poll finds that a word is not zero.
func (c *Collector) WakeWhenSet(word *atomic.Uint64) { c.watched.Store(word) }

// Peek appends the oldest records to batches, as far as its capacity goes. They stay valid until
// they are consumed. If there are none, no record before the time complete is still to come.
func (c *Collector) Peek(batches []Batch) (_ []Batch, complete int64) {
	if c.inRings.Load() > 0 && c.queue.length.Load() == 0 {
		c.collectRest()
	}
	return c.queue.peek(batches)
}

// Consume removes the oldest records, which take size bytes of their batches.
func (c *Collector) Consume(records, size int) {
	if c.queue.consume(records, size) {
		c.interrupt()
	}
}

// Len returns how many records wait. Before Finish, it leaves out those that are still in the rings.
func (c *Collector) Len() int64 { return c.queue.length.Load() + c.inRings.Load() }

// Finish is called when no program writes any more. From then on Peek returns all that remains,
// without any wait.
func (c *Collector) Finish() {
	c.stop()
	c.scanRest()
	c.collectRest()
}

func (c *Collector) collectRest() {
	c.merge(endOfTime, c.accept)
	c.runTasks()
	c.pushReleased()
	c.inRings.Store(c.indexed() + int64(len(c.released)))
	c.queue.publish(0)
}

// Drop follows Finish. It discards the records that wait, and returns their number.
func (c *Collector) Drop() int64 {
	count := c.Len()
	c.inRings.Store(0)
	c.released = nil
	c.queue.clear()
	return count
}

func (c *Collector) stop() {
	c.stopping.Store(true)
	c.interrupt()
	<-c.stopped
}

// Close stops the collector, and releases the queue and the rings.
func (c *Collector) Close() {
	c.stop()
	c.Drop()
	c.Reader.Close()
}
