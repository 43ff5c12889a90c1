package main

import (
	"errors"

	"gtr/compiler/object"
	"gtr/runtime/cli/host"
	"gtr/runtime/session"
)

// compile runs a script's top level with its output discarded, and compiles its probes without loading them.
func compile(call *invocation) (obj *object.Object, err error) {
	call.onlyCompiles = true
	err = call.withHost(call.hostConfig(), call.liveHost, func(h *host.Host) (err error) {
		if err = call.runTopLevel(h); errors.Is(err, session.ErrExit) {
			return errors.New("the script called exit() before its end, so its probes were not compiled")
		} else if err == nil {
			obj, err = h.Live.Probes.Compile(call.passes)
		}
		return err
	})
	return obj, err
}

func checkScript(call *invocation) (int, error) {
	_, err := compile(call)
	return 0, call.blameCommandLine(err)
}
