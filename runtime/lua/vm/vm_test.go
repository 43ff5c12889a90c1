package vm_test

import (
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

// A machine is a VM whose output is kept.
type machine struct {
	*vm.VM
	t      testing.TB
	output *strings.Builder
}

func newMachine(t testing.TB, options vm.Options) machine {
	m := machine{t: t, output: &strings.Builder{}}
	options.Stdout = m.output
	m.VM = vm.New(options)
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func (m machine) runFile(file *diag.File) ([]lua.LValue, error) {
	function, err := m.Load(file)
	if err != nil {
		return nil, err
	}
	return m.Call(function)
}

func (m machine) run(source string) ([]lua.LValue, error) {
	return m.runFile(diag.NewFile("test.lua", source))
}

func (m machine) mustRun(source string) []lua.LValue {
	m.t.Helper()
	results, err := m.run(source)
	if err != nil {
		m.t.Fatal(err)
	}
	return results
}

func (m machine) expect(source, want string) {
	m.t.Helper()
	m.output.Reset()
	m.mustRun(source)
	if got := strings.TrimSuffix(m.output.String(), "\n"); got != want {
		m.t.Errorf("%s\nprints %q, want %q", source, got, want)
	}
}

func (m machine) expectError(source, want string) {
	m.t.Helper()
	if _, err := m.run(source); err == nil || !strings.Contains(err.Error(), want) {
		m.t.Errorf("%.200s\ngives %.400v\nwant an error with %q", source, err, want)
	}
}

func (m machine) define(name string, body func(*lua.LState)) {
	m.L.SetGlobal(name, m.L.NewFunction(func(L *lua.LState) int {
		body(L)
		return 0
	}))
}
