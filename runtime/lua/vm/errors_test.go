package vm_test

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/internal/errorcases"
	"gtr/runtime/lua/vm"
)

func TestRunTimeErrors(t *testing.T) {
	errorcases.Run(t, "testdata/errors/*.lua", func(t *testing.T, file *diag.File) error {
		_, err := newMachine(t, vm.Options{}).runFile(file)
		return err
	})
}

func TestAReportHasThePlaceTheCallersAndAHint(t *testing.T) {
	newMachine(t, vm.Options{}).expectError("local function show(x)\n  print(tostrng(x))\nend\nshow(1)\n",
		`test.lua:2:9: attempt to call a nil value (global 'tostrng')
    print(tostrng(x))
          ^~~~~~~
test.lua:4:1: note: called from here
hint: did you mean tostring?`)
}

func TestErrorsOfGoFunctions(t *testing.T) {
	m := newMachine(t, vm.Options{})
	lacking := &diag.MachineError{Problem: "no kprobes"}
	m.define("hinted", func(L *lua.LState) { vm.Raise(L, &diag.Error{Message: "bad site", Hint: "try another"}) })
	m.define("placed", func(L *lua.LState) { vm.Raise(L, diag.Errorf(vm.CallSite(L).Arg(2), "bad option")) })
	m.define("lacking", func(L *lua.LState) { vm.Raise(L, lacking) })
	m.define("checked", func(L *lua.LState) { vm.CheckTable(L, 1) })
	m.define("buggy", func(*lua.LState) { panic("a slip") })

	m.expectError(" hinted()", "test.lua:1:2: bad site\n   hinted()\n   ^~~~~~~~\nhint: try another")
	m.expectError("placed(1, 22)", "test.lua:1:11: bad option\n")
	m.expectError("local alias = checked alias(1)", "test.lua:1:29: bad argument #1 to 'alias' (table expected")
	m.expect("print(pcall(function() hinted() end))", "false\ttest.lua:1: bad site")
	if _, err := m.run("lacking()"); !errors.Is(err, lacking) {
		t.Errorf("got %v, want the machine's error as it was raised", err)
	}
	_, err := m.run("pcall(buggy)")
	if bug, ok := errors.AsType[*diag.InternalError](err); !ok || !strings.Contains(bug.Dump, "errors_test.go") {
		t.Errorf("got %v, want an internal error with the Go stack in its dump", err)
	}
}

func TestEndlessRecursionAmongGoFunctionsIsAnError(t *testing.T) {
	newMachine(t, vm.Options{}).expectError("tostring(setmetatable({}, {__tostring = tostring}))", "stack overflow")
}

func TestNothingCatchesExit(t *testing.T) {
	for _, source := range []string{
		"pcall(os.exit, 3)",
		"xpcall(os.exit, print, 3)",
		"xpcall(error, function() os.exit(3) end)",
		"coroutine.resume(coroutine.create(function() pcall(os.exit, 3) end))",
		"pcall(coroutine.wrap(os.exit), 3)",
		"load(function() os.exit(3) end)",
		"local _ <close> = setmetatable({}, {__close = print}) pcall(nested, function() os.exit(3) end)",
	} {
		m := newMachine(t, vm.Options{})
		m.define("nested", func(L *lua.LState) {
			_, err := m.Call(L.Get(1))
			vm.Raise(L, err)
		})
		_, err := m.run(source + " print('went on')")
		if exit, ok := errors.AsType[*vm.ExitError](err); !ok || exit.Status != 3 || m.output.Len() > 0 {
			t.Errorf("%s: got %v and output %q", source, err, m.output)
		}
		m.expect("print(pcall(error, 'usable', 0))", "false\tusable")
	}
}

func TestInterruptStopsOneCall(t *testing.T) {
	for _, source := range []string{
		"while true do end",
		"while true do pcall(function() end) end",
		"::top:: goto top",
		"local function f() return f() end f()",
		"while true do pcall(function() repeat until false end) end",
		"coroutine.wrap(function() for _ = 1, math.huge do end end)()",
		`("a"):rep(200):find(("a*"):rep(20) .. "b")`,
		"table.move({}, 1, 1 << 60, 2)",
		"os.execute('exec sleep 1000')",
		"io.popen('exec sleep 1000'):read('a')",
	} {
		m := newMachine(t, vm.Options{})
		m.define("begun", func(*lua.LState) { time.AfterFunc(10*time.Millisecond, m.Interrupt) })
		if _, err := m.run("\nbegun(); " + source); !errors.Is(err, vm.ErrInterrupted) || !strings.HasPrefix(err.Error(), "test.lua:2:") {
			t.Errorf("%s: got %v", source, err)
		}
		m.Interrupt()
		m.expect("print('usable')", "usable")
	}
}

// Go cannot recover from running out of its own stack, so the limit must allow for how much of that
// a call takes.
func TestRecursionOfAnyShapeOverflowsSafely(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills the stack several times")
	}
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 29))
	for name, body := range map[string]string{
		"plain":      "return 1 + f()",
		"a chain":    "return f()" + strings.Repeat(" + 1", 5000),
		"loops":      strings.Repeat("for _ in next, {1} do ", 35) + "f()" + strings.Repeat(" end", 35),
		"arguments":  "return " + strings.Repeat("type(", 90) + "f()" + strings.Repeat(")", 90),
		"tables":     "return " + strings.Repeat("{", 90) + "f()" + strings.Repeat("}", 90),
		"varargs":    "return 1 + f(1, ...)",
		"metamethod": "return setmetatable({}, {__index = f}).x",
		"gsub":       "return (('x'):gsub('x', f))",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, vm.Options{})
			m.expectError("local function f(...) "+body+" end f()", "stack overflow")
			m.expectError("local function f(...) "+body+" end coroutine.wrap(f)()", "stack overflow")
		})
	}
	const deep = "local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end "
	newMachine(t, vm.Options{}).expect(deep+"print(f(190000), coroutine.wrap(f)(9900))", "190000\t9900")
}
