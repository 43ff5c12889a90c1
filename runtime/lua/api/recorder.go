package api

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/cli/option"
	"gtr/runtime/lua/vm"
)

const (
	// defaultRecorderSize is for a recorder that is given only a time.
	defaultRecorderSize = 16 << 20
	maxRecorderSize     = 512 << 20
)

// checkRecorder returns what the options of event() ask for, or nil for an ordinary event.
func (t *Tracer) checkRecorder(opts settings) *capture.Recorder {
	r := &capture.Recorder{Number: t.recorders}
	last := vm.ToString(opts.L, opts.get("last"))
	events, err := strconv.ParseFloat(last, 64)
	size, isSize := option.ParseSize(last)
	window, _ := option.ParseDuration(last, time.Second)
	switch {
	case !opts.has("last"):
	case err == nil && events >= 1 && events <= maxCapacity && events == float64(int(events)):
		r.Events = int(events)
	case err != nil && isSize && !strings.HasSuffix(last, "m") && size > 0 && size <= maxRecorderSize: // 10m is a time, and 10M a size.
		r.Bytes = int(size)
	case err != nil && window > 0 && !strings.HasSuffix(last, "M"):
		r.Window, r.Bytes = window.Nanoseconds(), defaultRecorderSize
	default:
		opts.refuse("last", fmt.Sprintf(`a number of events up to %d, a size up to "%dM", or a time such as "10s"`, maxCapacity, maxRecorderSize>>20))
	}
	if opts.has("size") {
		size, _ := option.ParseSize(vm.ToString(opts.L, opts.get("size")))
		if r.Window == 0 {
			fail(opts.L, badArgument(opts.L, opts.n, "the option 'size' needs a time in 'last'").WithHint(`for a size alone, write last = "4M"`))
		} else if size <= 0 || size > maxRecorderSize {
			opts.refuse("size", fmt.Sprintf(`a size up to "%dM"`, maxRecorderSize>>20))
		}
		r.Bytes = int(size)
	}
	if !opts.has("last") {
		return nil
	}
	t.recorders++
	return r
}

func (t *Tracer) flush(L *lua.LState) int {
	e := checkSelf[emitter](L, "event")
	if e.Recorder == nil {
		fail(L, callError("the event '%s' is no flight recorder, so it has nothing to flush", e.Name).WithHint(capture.NoRecorderHint))
	}
	t.backend.flush(e.Event)
	return 0
}
