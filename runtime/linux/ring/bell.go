package ring

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"
)

// A bell lets the reader stop looking at rings that are quiet.
type bell struct {
	ring   *ring
	asleep *atomic.Uint64
	since  int64 // when asleep was set
	// quietFrom is when the looks began to find nothing, or 0.
	quietFrom int64
}

// drowsiness is how long the rings must be quiet. Ringing the bell is a wake-up in the
// traced task, which costs it time and which probes on the scheduler see.
const drowsiness = 5 * time.Second

// AddBell maps the object.Bell, of size bytes. The word is object.ControlAsleep.
func (r *Reader) AddBell(fd, size int, asleep *atomic.Uint64) error {
	ring, err := mapRing(fd, size)
	if err != nil {
		return err
	}
	r.bell = &bell{ring: ring, asleep: asleep}
	return r.listen(fd)
}

// needsLooks reports whether the ring may get a record with no sound of the bell.
func (r *ring) needsLooks() bool { return r.source != Own || r.used() > 0 }

// doze returns how long to wait, after a look at a time that found nothing.
func (b *bell) doze(looked int64, clock Clock) time.Duration {
	if b.quietFrom = cmp.Or(b.quietFrom, looked); looked-b.quietFrom < int64(drowsiness) {
		return Tick
	}
	if b.asleep.Load() == 0 {
		b.ring.consumer.Store(b.ring.producer.Load())
		b.asleep.Store(1)
		b.since = clock.Now()
	}
	// A program that read the word just before it was set had done its work, which one more look finds.
	if looked-b.since < int64(Tick/2) {
		return Tick
	}
	return math.MaxInt64
}
