package perf

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// StopAfterExec arranges for a process to get SIGSTOP just after one of its threads has run
// exec. The signal is sent at the page fault that fetches the new program's first instruction.
// Close the event before continuing the process, or the next page fault stops it again.
func StopAfterExec(pid, tid int, log Log) (*Event, error) {
	spec := Of(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS)
	spec.Period = 1
	attr := spec.Attr(spec.Units[0])
	attr.Bits |= unix.PerfBitEnableOnExec | unix.PerfBitExcludeKernel
	event, err := log.open(attr, tid, anyCPU, 0)
	if err != nil {
		return nil, err
	}
	for _, setting := range [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(uintptr(event.fd), setting[0], setting[1]); err != nil {
			return nil, errors.Join(fmt.Errorf("having a perf event send a signal: %w", err), event.Close())
		}
	}
	return event, nil
}
