package repl

import (
	"cmp"
	"errors"
	"time"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

const watchEvery = 500 * time.Millisecond

// A watch is an expression whose value is shown above the prompt and refreshed at intervals.
type watch struct {
	expression string // "" for all results
}

// startWatching implements .watch. Without a terminal it cannot redraw, so it shows the value just once.
func (r *REPL) startWatching(expression string) error {
	r.stopWatching()
	r.startIfReady()
	w := &watch{expression: expression}
	text, err := r.evaluateWatch(w)
	if err != nil || r.screen == nil {
		r.show(text)
		return err
	}
	r.watch = w
	r.pin(text)
	r.refreshLater(w)
	return nil
}

func (r *REPL) refreshLater(w *watch) {
	time.AfterFunc(watchEvery, func() { r.send(func() error { r.refresh(w); return nil }) })
}

func (r *REPL) evaluateWatch(w *watch) (text string, err error) {
	if w.expression == "" {
		return r.allResults()
	}
	defer r.Live.Store.TrackReads()(true)
	err = r.withoutEffect(func() error {
		values, err := r.prompt.Run(diag.NewFile("watch", w.expression))
		if err == nil {
			text, err = values()
		}
		return err
	})
	return text, err
}

// refresh shows a watch's current value and schedules the next refresh, unless the watch has been stopped.
func (r *REPL) refresh(w *watch) {
	if r.watch != w {
		return
	}
	r.refreshLater(w)
	text, err := r.evaluateWatch(w)
	if err == nil {
		r.pin(text)
		return
	}
	if r.stopWatching(); !errors.Is(err, vm.ErrInterrupted) {
		r.report(err)
	}
}

func (r *REPL) pin(text string) {
	r.screen.Pin("--- watching " + cmp.Or(r.watch.expression, "the results") + " until Ctrl-C ---\n" + text)
}

func (r *REPL) stopWatching() {
	if r.watch != nil {
		r.watch = nil
		r.screen.Pin("")
	}
}
