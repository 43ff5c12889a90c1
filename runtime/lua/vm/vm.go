// Package vm runs a script's host code: Lua 5.4, on gopher-lua.
//
// gopher-lua provides the values, tables and functions, the stack, and every call, protected or not.
// Its bytecode is that of Lua 5.1, whose numbers are all float64, so gtr cannot use that. It compiles
// the body of each Lua function to a tree of Go closures over unboxed values instead (the compile
// files, register.go), and gives the result to gopher-lua as a Go function (function.go). The
// standard library is this package's own too (the lib_ files). Errors travel as Go panics until a
// protected call catches them (failure.go, protect.go), and each coroutine has a goroutine
// (coroutine.go).
//
// Go code that shares values with Lua must make numbers with Int and Float. On a table that it
// has made itself, it may use RawSetString and set the Metatable. For all else it must use this
// package's Field, RawGet, RawSet, Get, Set, Length, Each, Metatable and Invoke.
//
// One goroutine owns a VM. Only Interrupt and Interject may be called from another.
//
// The package knows nothing of tracing. It imports gopher-lua, the packages under dsl, and
// runtime/linux/kernel, which tells it whether the process has privileges.
package vm

import (
	"cmp"
	"embed"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/format"
	"gtr/dsl/resolve"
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

	options Options
	invoker *lua.LFunction // invokeFirst, as a Lua value
	// next and nextItem are the iterators of pairs and ipairs, which a for loop recognises.
	next, nextItem *lua.LFunction
	selector       *lua.LFunction // select, which the compiler recognises
	longerLists    int            // see maxLongerLists
	strings        *lua.LTable    // the string library
	typeMetatables [lua.LTChannel + 1]*lua.LTable
	formats        map[string]format.Format
	modules        modules
	files          files
	stdin          io.Reader
	coroutines     coroutines

	thread  *thread           // the thread that is running
	inProbe bool              // true during CallProbe
	watches map[string]*watch // see globalWatch
	interruption
}

// configure applies the setting that gopher-lua offers only as a package variable. It is table.go
// that keeps an array part from growing too long.
var configure = sync.OnceFunc(func() {
	lua.MaxArrayIndex = 1 << 52
	ballast = make([]byte, 8<<20)
})

// ballast is never touched, so it takes no memory. But Go collects each time the heap has doubled, and
// with gtr's small heap a script that makes garbage would otherwise spend a fifth of its time on that.
var ballast []byte

// New returns a VM.
func New(options Options) *VM {
	configure()
	options.Stdout, options.Stderr = cmp.Or(options.Stdout, io.Discard), cmp.Or(options.Stderr, io.Discard)
	options.Stdin = cmp.Or[io.Reader](options.Stdin, strings.NewReader(""))
	options.Builtin = cmp.Or[fs.FS](options.Builtin, embed.FS{}) // the zero embed.FS has no files
	// An empty entry, as in "a::b", does not stand for the working directory.
	options.SearchPath = slices.DeleteFunc(slices.Clone(options.SearchPath), func(directory string) bool { return directory == "" })
	L := lua.NewState(mainLimits.stateOptions(1024, 32<<10))
	v := &VM{L: L, options: options, watches: map[string]*watch{}, formats: map[string]format.Format{}}
	v.stdin = &interruptibleReader{vm: v, from: options.Stdin}
	v.invoker = &lua.LFunction{IsG: true, GFunction: invokeFirst}
	v.thread = v.newThread(mainLimits)
	v.thread.adopt(L)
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
	def, err := resolve.File(file)
	if err != nil {
		return nil, err
	}
	proto, err := v.compileChunk(def)
	if err != nil {
		return nil, err
	}
	return &newClosure(proto, []*cell{v.newEnv()}).function, nil
}

func (v *VM) newEnv() *cell { return &cell{value: register{ref: v.L.G.Global}} }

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
	t, L := v.thread, v.thread.state
	if t.nesting == 0 {
		if v.interrupted.Load() {
			v.interrupted.Store(false)
		}
		t.deferred = nil // exit() or an interrupt may have left values unclosed
	}
	base := L.GetTop()
	L.Push(function)
	failed := t.protect(push(L, args...), errorPolicy{wantsTraceback: true})
	t.releaseFrames()
	if failed != nil {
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
	v.installShortcuts()
	for _, name := range []string{"string", "table", "math"} {
		compact(v.Global(name).(*lua.LTable))
	}
	compact(v.typeMetatables[lua.LTString])
	v.Preload("json", v.openJSON)
}
