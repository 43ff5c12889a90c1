// Package vm runs a script's host code: Lua 5.4 with exact 64-bit integers, on gopher-lua.
//
// gopher-lua implements Lua 5.1, and all its numbers are float64. So gtr parses the script itself,
// and the package internal/lower rewrites the tree into a small part of that language, in which
// operators and other operations are calls of Go functions from this package (helpers.go). The
// standard library is this package's own too (the lib_ files). Errors travel as Go panics of type
// *failure until a protected call catches them (failure.go, protect.go), and each coroutine has a
// goroutine (coroutine.go).
//
// Go code that shares values with Lua must make numbers with Int and Float, because each number
// has exactly one representation. It must measure and traverse tables with Length, Next and Each,
// because a table may hold an entry that scripts must not see.
//
// One goroutine owns a VM. Only Interrupt and Interject may be called from another.
//
// The package knows nothing of tracing. It imports gopher-lua, the packages under dsl, and
// runtime/linux/kernel, which tells it whether the process has privileges.
package vm

import (
	"cmp"
	"context"
	"embed"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/runtime/lua/vm/internal/lower"
)

// Options are a VM's standard streams, and the places where it finds modules. Each may be left
// out.
type Options struct {
	Stdout, Stderr io.Writer
	Stdin          io.Reader
	// SearchPath lists the directories in which require looks, in order.
	SearchPath []string
	// Builtin is where require looks last.
	Builtin fs.FS
}

// A VM is a Lua state with the standard library.
type VM struct {
	// L is the main thread.
	L *lua.LState

	options    Options
	helpers    *lower.Helpers
	trampoline *lua.LFunction // runProtected, as a Lua function
	noop       *lua.LFunction // a function that does nothing; see protect
	strings    *lua.LTable    // the string library
	modules    modules
	files      files
	stdin      io.Reader
	coroutines coroutines

	thread  *thread // the thread that is running
	inProbe bool    // true during CallProbe
	// watched has the callbacks of WatchCaptures for globals, by name. A callback becomes nil once
	// it has been called.
	watched map[lua.LValue]func(diag.Span)
	interruption
}

// The limits of the main thread. Both stacks grow on demand.
const (
	maxCallDepth = 200_000
	maxStack     = 1 << 20
)

// configure applies the settings that gopher-lua offers only as package variables.
var configure = sync.OnceFunc(func() {
	lua.MaxArrayIndex = arrayLimit
	lua.CompatVarArg = false
})

// New returns a VM.
func New(options Options) *VM {
	configure()
	options.Stdout, options.Stderr = cmp.Or(options.Stdout, io.Discard), cmp.Or(options.Stderr, io.Discard)
	options.Stdin = cmp.Or[io.Reader](options.Stdin, strings.NewReader(""))
	options.Builtin = cmp.Or[fs.FS](options.Builtin, embed.FS{}) // the zero embed.FS has no files
	// An empty entry, as in "a::b", does not stand for the working directory.
	options.SearchPath = slices.DeleteFunc(slices.Clone(options.SearchPath), func(directory string) bool { return directory == "" })
	L := lua.NewState(lua.Options{
		SkipOpenLibs:  true,
		CallStackSize: maxCallDepth, MinimizeStackMemory: true,
		RegistrySize: 1024, RegistryGrowStep: maxStack / 32, RegistryMaxSize: maxStack,
	})
	v := &VM{L: L, options: options, thread: &thread{state: L}, watched: map[lua.LValue]func(diag.Span){}}
	v.stdin = &interruptibleReader{vm: v, from: options.Stdin}
	L.SetContext(&interrupter{context.Background(), v})
	v.trampoline = helper(v.runProtected)
	v.noop = helper(func(*lua.LState) int { return 0 })
	v.helpers = v.newHelpers()
	v.openLibraries()
	return v
}

// Close ends suspended coroutines, and writes out and closes the files that scripts left open.
func (v *VM) Close() error {
	v.interrupted.Store(false) // an interrupt that came too late for its Call must not abort the writes
	for id := range v.coroutines.started {
		v.stop(id)
	}
	return v.files.closeAll()
}

// Load compiles a file into a function. Its error is a *diag.Error.
func (v *VM) Load(file *diag.File) (*lua.LFunction, error) {
	chunk, err := resolve.File(file)
	if err != nil {
		return nil, err
	}
	proto, err := lower.Compile(chunk, v.helpers)
	if err != nil {
		return nil, err
	}
	return v.L.NewFunctionFromProto(proto), nil
}

// Call calls a function, and may be used while another Call is under way. An error
// in Lua code is a *diag.Error; see also Raise, Unwind, Exit and Interrupt.
func (v *VM) Call(function lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	results, failed := v.call(function, args)
	if failed != nil {
		return nil, v.report(failed)
	}
	return results, nil
}

func (v *VM) call(function lua.LValue, args []lua.LValue) ([]lua.LValue, *failure) {
	if v.thread.nesting == 0 {
		v.interrupted.Store(false)
		v.thread.deferred = nil // exit() or an interrupt may have left values unclosed
	}
	L := v.thread.state
	base := L.GetTop()
	L.Push(function)
	push(L, args...)
	if failed := v.protect(L, len(args), errorPolicy{wantsTraceback: true}); failed != nil {
		return nil, failed
	}
	return popFrom(L, base+1), nil
}

// Global returns the value of a global. It ignores any metatable of the globals.
func (v *VM) Global(name string) lua.LValue { return v.L.G.Global.RawGetString(name) }

// GlobalNames lists the globals that are not nil.
func (v *VM) GlobalNames() []string { return stringKeys(v.L.G.Global) }

// LoadedModule returns what require has returned for a name, or nil if it has not loaded it.
func (v *VM) LoadedModule(name string) lua.LValue { return v.modules.loaded.RawGetString(name) }

// StringMethods returns the table in which strings find their methods.
func (v *VM) StringMethods() *lua.LTable { return v.strings }

func stringKeys(t *lua.LTable) []string {
	var names []string
	for key := range Each(t) {
		if name, ok := key.(lua.LString); ok {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names
}

// A library is Go functions by name.
type library map[string]lua.LGFunction

// install adds functions to a table, in an order that is the same in every run.
func (v *VM) install(table *lua.LTable, functions library) *lua.LTable {
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		table.RawSetString(name, v.L.NewFunction(functions[name]))
	}
	return table
}

// module creates a standard library, and registers it both as a global and in package.loaded.
func (v *VM) module(name string, functions library) *lua.LTable {
	table := v.install(NewTable(0, len(functions)), functions)
	v.L.G.Global.RawSetString(name, table)
	v.modules.loaded.RawSetString(name, table)
	return table
}

func (v *VM) openLibraries() {
	v.openPackage()
	v.openBase()
	v.openString()
	v.openTable()
	v.openMath()
	v.openUTF8()
	v.openCoroutine()
	v.openOS()
	v.openIO()
	v.openDebug()
	v.Preload("json", v.openJSON)
}
