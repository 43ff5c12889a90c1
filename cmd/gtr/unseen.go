package main

import (
	"gtr/compiler/object"
	"gtr/runtime/cli/host"
)

// noteIfNothingSeen follows the run of a built-in tool. It says so if the tool's probes gave no event and counted
// nothing, since an empty table or a row of zeros would otherwise pass for a measurement.
//
// Other scripts are left alone: they may keep their results in maps, which the built-in tools never do without
// counting as well.
func (call *invocation) noteIfNothingSeen(h *host.Host) error {
	if !call.script.builtIn || !h.Live.IsTracing() || h.Session.HadEvents() || h.Tracer.HasShownCalls() {
		return nil
	}
	counted, err := h.Live.Store.HasCounted()
	if err == nil && !counted {
		h.Log.Notice("%s saw nothing to report in %s", call.script.name, call.scopeInWords())
	}
	return err
}

func (call *invocation) scopeInWords() string {
	switch scope := call.scope(); {
	case scope == object.WholeSystem:
		return "the whole system"
	case !call.selector.IsEmpty():
		return call.selector.String()
	case scope == object.Cgroup:
		return "the cgroup"
	case call.argv != nil:
		return "the command"
	}
	return "the process"
}
