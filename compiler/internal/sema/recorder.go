package sema

import (
	"gtr/compiler/capture"
	"gtr/dsl/diag"
)

// flush implements ev:flush().
func (em *emitter) flush(event *capture.Event, args list, at diag.Span) {
	if event.Recorder == nil {
		fail(at, capture.NoRecorderHint, "the event '%s' is no flight recorder, so it has nothing to flush", event.Name)
	}
	if len(args.terms) > 0 {
		fail(args.terms[0].at, "", "flush takes no arguments")
	}
	em.add(&Node{Op: OpFlush, At: at, Const: event})
}
