package vm_test

import (
	"errors"
	"fmt"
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
	m.define("native", func(L *lua.LState) { L.RaiseError("sent by %s", "root@1") })
	m.define("checked", func(L *lua.LState) { L.CheckTable(1) })
	m.define("buggy", func(*lua.LState) { panic("a slip") })

	m.expectError(" hinted()", "test.lua:1:2: bad site\n   hinted()\n   ^~~~~~~~\nhint: try another")
	m.expectError("placed(1, 22)", "test.lua:1:11: bad option\n")
	m.expectError("native()", "test.lua:1:1: sent by root@1\n")
	m.expectError("local alias = checked alias(1)", "test.lua:1:23: bad argument #1 to alias (table expected")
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

func TestFunctionsPastTheInterpretersLimitsAreRefused(t *testing.T) {
	names := func(prefix string, count int) string {
		list := make([]string, count)
		for i := range list {
			list[i] = fmt.Sprint(prefix, i)
		}
		return strings.Join(list, ", ")
	}
	m := newMachine(t, vm.Options{})
	m.expect("local "+names("a", 180)+" for _, v in ipairs{1} do print(v + 1) end", "2")
	for _, source := range []string{
		"local " + names("a", 199) + " print(a1 + a2)",
		fmt.Sprintf("local %s\nlocal function f() local %s return function() return {%[1]s, %[2]s} end end", names("a", 150), names("b", 150)),
		"local x = 1 if x then " + strings.Repeat("x = x + 1 ", 30000) + "end",
	} {
		m.expectError(source, "the function is too large")
	}
}
