package main

import (
	"errors"
	"io"

	"gtr/compiler/object"
	"gtr/runtime/session"
)

// compile runs a script's top level, with its output dropped, and compiles its probes.
func compile(call *invocation) (obj *object.Object, err error) {
	err = withHost(call, io.Discard, func(h *host) (err error) {
		if err = h.runTopLevel(); errors.Is(err, session.ErrExit) {
			return errors.New("the script called exit() before its end, so its probes were not compiled")
		} else if err == nil {
			if call.passes {
				h.session.KeepStages()
			}
			obj, err = h.session.Compile()
		}
		return err
	})
	return obj, err
}

func checkScript(call *invocation) (int, error) {
	_, err := compile(call)
	return 0, err
}
