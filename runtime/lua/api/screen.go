package api

import (
	"io"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/cli/terminal"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// A Screen is the terminal that results go to.
type Screen struct {
	Size   func() (columns, rows int)
	Colour bool
	// Shared says that a prompt is on it too, which a redraw would wipe.
	Shared bool
}

func (t *Tracer) consoleFunctions() functions {
	return functions{
		"probes":          t.listProbes,
		"terminal.size":   func(L *lua.LState) int { return give(L, lua.LNil) },
		"terminal.redraw": func(*lua.LState) int { return 0 },
	}
}

// UseScreen suits results to a terminal. It comes after DefinePrinting.
func (t *Tracer) UseScreen(screen Screen) {
	s := t.session
	s.State.Style = state.Style{Colour: screen.Colour, Columns: func() int {
		columns, _ := screen.Size()
		return columns - 1
	}}
	plainPrint := t.vm.Global("print").(*lua.LFunction).GFunction
	define(t.vm, functions{
		"terminal.size": func(L *lua.LState) int {
			columns, rows := screen.Size()
			return give(L, vm.Int(int64(columns))) + give(L, vm.Int(int64(rows)))
		},
		"terminal.redraw": func(*lua.LState) int {
			if !screen.Shared {
				s.Output.WriteAsIs([]byte(terminal.Clear))
			}
			return 0
		},
		"print": func(L *lua.LState) int {
			if L.GetTop() != 1 {
				return plainPrint(L)
			}
			text, isState := t.showState(L)
			if !isState {
				return plainPrint(L)
			}
			_, _ = io.WriteString(s.Output, text+"\n")
			return 0
		},
	})
}

// showState draws the first argument, if it is a map, an aggregation or a histogram.
func (t *Tracer) showState(L *lua.LState) (text string, isState bool) {
	store, value := t.session.State, L.Get(1)
	if _, is := objectOf[tallies](value); is {
		return store.Show(checkSnapshot(L)), true
	}
	if m, is := objectOf[hostMap](value); is {
		return store.ShowRows(m.Decl.Name, checkRows(L)), true
	}
	if tally, is := objectOf[*state.Tally](value); is {
		return store.Style.Histogram(tally.Decl.Name, tally), true
	}
	return "", false
}
