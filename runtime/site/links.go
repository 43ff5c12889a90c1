package site

import (
	"errors"
	"sync"

	"github.com/cilium/ebpf/link"

	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/parallel"
)

// An attachment is one thing in the kernel that makes a program run: a BPF link, a timer,
// or the perf events of a sampler. Every hook attaches through this interface, so the code
// that uses Links need not know which kind it has.
type attachment interface {
	// start is called once the program's probes have been switched on.
	start() error
	// missed returns the kernel's count of firings at which it did not run the program.
	missed() uint64
	// addLosses adds the attachment's other losses so far, such as throttled samples.
	addLosses(*loss.List)
	Close() error
}

// A basicAttachment is embedded in an attachment to supply the methods that need do nothing.
type basicAttachment struct{}

func (basicAttachment) start() error         { return nil }
func (basicAttachment) missed() uint64       { return 0 }
func (basicAttachment) addLosses(*loss.List) {}

// A kernelLink is a BPF link, or a perf event that owns one.
type kernelLink interface {
	Info() (*link.Info, error)
	Close() error
}

// A linkAttachment fires from the moment that it is made.
type linkAttachment struct {
	basicAttachment
	kernelLink
}

func attachmentOf(l kernelLink) attachment { return linkAttachment{kernelLink: l} }

// missed returns 0 for every link but a kprobe's. Kernels before Linux 6.7 do not report it for kprobes either.
func (l linkAttachment) missed() uint64 {
	info, err := l.Info()
	if err != nil {
		return 0
	}
	if multi := info.KprobeMulti(); multi != nil {
		return multi.Missed
	} else if event := info.PerfEvent(); event != nil && event.Kprobe() != nil {
		return event.Kprobe().Missed
	}
	return 0
}

// Links are all the attachments of one program. Once made, they are safe for concurrent use.
type Links struct {
	// RawTracepoint says that the program is attached to a raw or a BTF tracepoint.
	RawTracepoint bool

	mutex       sync.Mutex
	attachments []attachment
	// These keep the counts of attachments that have been closed.
	missedBefore uint64
	lostBefore   loss.List
	// detaching is held throughout Detach, so that no call returns before all are closed.
	detaching sync.Mutex
}

// Start must be called once the program's probes have been switched on. It begins the first
// period of an interval timer. Other sites fire from the moment that they are attached.
func (l *Links) Start() (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, a := range l.attachments {
		err = errors.Join(err, a.start())
	}
	return err
}

// Missed returns the kernel's count of kprobe firings and returns that it has missed.
// It does not include the program's own count of recursion misses.
func (l *Links) Missed() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	total := l.missedBefore
	for _, a := range l.attachments {
		total += a.missed()
	}
	return total
}

// AddLosses adds what perf events have lost through throttling, or as CPUs came and went.
func (l *Links) AddLosses(losses *loss.List) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	losses.Merge(l.lostBefore)
	for _, a := range l.attachments {
		a.addLosses(losses)
	}
}

// Close detaches the program. Closing again does nothing.
func (l *Links) Close() error {
	return l.Detach(nil)
}

// maxClosers limits the threads that wait in the kernel at once.
const maxClosers = 64

// Detach is Close with a function, which may be nil, that is told how many links are gone.
// It closes them in parallel, because each close waits for RCU grace periods, and closes
// that overlap share them.
func (l *Links) Detach(progress func(done, total int)) error {
	l.detaching.Lock()
	defer l.detaching.Unlock()
	attachments := l.takeAll()
	total := len(attachments)
	results := make(chan error, total)
	go func() {
		_ = parallel.For(total, maxClosers, func(i int) error {
			results <- attachments[i].Close()
			return nil
		})
	}()
	var errs []error
	for done := range total {
		errs = append(errs, <-results)
		if progress != nil {
			progress(done+1, total)
		}
	}
	return errors.Join(errs...)
}

// takeAll removes the attachments and keeps their counts.
func (l *Links) takeAll() []attachment {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	attachments := l.attachments
	l.attachments = nil
	for _, a := range attachments {
		l.missedBefore += a.missed()
		a.addLosses(&l.lostBefore)
	}
	return attachments
}
