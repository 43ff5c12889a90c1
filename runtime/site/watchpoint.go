package site

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// These are the kernel's HW_BREAKPOINT_R, HW_BREAKPOINT_W and HW_BREAKPOINT_X.
const (
	breakOnRead = 1 << iota
	breakOnWrite
	breakOnExecute
)

func (s *Sites) watchpointEvent(r request) (perfEvent, error) {
	parts := strings.Split(r.rest, ":")
	last := len(parts) - 1
	if last < 2 {
		return perfEvent{}, r.malformed()
	}
	place := strings.Join(parts[:last-1], ":")
	event := perfEvent{Spec: perf.Of(unix.PERF_TYPE_BREAKPOINT, 0), name: place}
	event.Breakpoint = map[string]uint32{"w": breakOnWrite, "rw": breakOnRead | breakOnWrite, "x": breakOnExecute}[parts[last]]
	event.Config2, _ = strconv.ParseUint(parts[last-1], 10, 64)
	switch {
	case event.Breakpoint == 0 || place == "":
		return event, r.malformed()
	case !slices.Contains([]uint64{1, 2, 4, 8}, event.Config2):
		return event, r.malformed().WithHint("a watchpoint's length is 1, 2, 4 or 8 bytes")
	case event.Breakpoint == breakOnExecute: // Each architecture accepts only one length for these.
		event.Config2 = map[string]uint64{"amd64": 8, "arm64": 4}[s.kernel.Target().Arch.Name]
	}

	place = strings.TrimPrefix(place, "vmlinux:")
	if file, symbol, inFile := strings.Cut(place, ":"); inFile {
		event.file, event.symbol = file, symbol
		return event, nil
	}
	address, err := strconv.ParseUint(place, 0, 64)
	if err != nil {
		symbols := s.kernel.Target().Symbols
		var found bool
		if address, found, err = symbols.Address(place); err != nil {
			return event, err
		} else if !found {
			return event, noMatch(r, func() string {
				return cmp.Or(diag.DidYouMean(place, symbols.Names()), "the kernel has no such symbol; a program's is FILE:SYMBOL")
			})
		}
	}
	return event, event.watch(address)
}

// watch sets a watchpoint's address.
func (e *perfEvent) watch(address uint64) error {
	if e.Breakpoint != breakOnExecute && address%e.Config2 != 0 {
		return &diag.Error{Message: fmt.Sprintf("the address %#x is not a multiple of the watchpoint's length, %d", address, e.Config2), Hint: "watch fewer bytes"}
	}
	e.Config1 = address
	return nil
}
