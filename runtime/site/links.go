package site

import (
	"errors"
	"sync"

	"github.com/cilium/ebpf/link"

	"gtr/runtime/linux/perf"
)

// An attachment is a BPF link, with the perf event that it may own.
type attachment interface {
	Info() (*link.Info, error)
	Close() error
}

// Links keep one program attached. Once made, they are safe for concurrent use.
type Links struct {
	mutex       sync.Mutex
	attachments []attachment
	timers      []*perf.Event
	missed      uint64 // at the attachments that are gone
	detaching   sync.Mutex
}

// Start begins the first period of an Interval site. Other sites fire from the
// moment that they are attached.
func (l *Links) Start() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, timer := range l.timers {
		if err := timer.Enable(); err != nil {
			return err
		}
	}
	return nil
}

// Missed returns the kernel's count of kprobe firings and returns that it
// missed; before Linux 6.7 it does not tell. A program's own count of recursion
// misses is not included.
func (l *Links) Missed() uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.missed + missedAt(l.attachments)
}

func missedAt(attachments []attachment) (total uint64) {
	for _, a := range attachments {
		info, err := a.Info()
		if err != nil {
			continue
		}
		if multi := info.KprobeMulti(); multi != nil {
			total += multi.Missed
		} else if event := info.PerfEvent(); event != nil && event.Kprobe() != nil {
			total += event.Kprobe().Missed
		}
	}
	return total
}

// PerfCalls returns how the links' perf events were opened.
func (l *Links) PerfCalls() (calls []perf.Call) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, a := range l.attachments {
		if event, is := a.(*perf.Event); is {
			calls = append(calls, event.Opened)
		}
	}
	return calls
}

// Close detaches the program. Closing again does nothing.
func (l *Links) Close() error {
	return l.Detach(nil)
}

// maxClosers bounds the threads that wait in the kernel at once.
const maxClosers = 64

// Detach is Close that tells progress, if it is not nil, how many links are gone.
// Each close waits out RCU grace periods, which closes in parallel can share.
func (l *Links) Detach(progress func(done, total int)) error {
	l.detaching.Lock() // so that no call returns before all are gone
	defer l.detaching.Unlock()
	l.mutex.Lock()
	attachments, total := l.attachments, len(l.attachments)
	l.missed += missedAt(attachments)
	l.attachments, l.timers = nil, nil
	l.mutex.Unlock()
	waiting, results := make(chan attachment, total), make(chan error, total)
	for _, a := range attachments {
		waiting <- a
	}
	close(waiting)
	for range min(total, maxClosers) {
		go func() {
			for a := range waiting {
				results <- a.Close()
			}
		}()
	}
	var errs []error
	for done := range total {
		errs = append(errs, <-results)
		if progress != nil {
			progress(done+1, total)
		}
	}
	return errors.Join(errs...)
}
