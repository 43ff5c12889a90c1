package vm_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm"
)

func TestInterruptStopsAWait(t *testing.T) {
	unopened, silent := filepath.Join(t.TempDir(), "unopened"), filepath.Join(t.TempDir(), "silent")
	if err := errors.Join(syscall.Mkfifo(unopened, 0o600), syscall.Mkfifo(silent, 0o600)); err != nil {
		t.Fatal(err)
	}
	stdin, err := os.OpenFile(silent, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stdin.Close() }()
	for _, source := range []string{
		"io.read()",
		"dofile()",
		"for line in io.lines() do end",
		"io.open(unopened)",
		"dofile(unopened)",
		"dofile(silent)",
		"io.open(silent):read('n')",
		"io.open('/dev/zero'):read('l')",
		"io.open(silent, 'w'):write(('x'):rep(1 << 20))",
		"os.execute('sleep 5; true')",
	} {
		m := newMachine(t, vm.Options{Stdin: stdin})
		m.define("begun", func(*lua.LState) { time.AfterFunc(10*time.Millisecond, m.Interrupt) })
		_, err := m.run(fmt.Sprintf("local unopened, silent = %q, %q; begun(); pcall(function() %s end)", unopened, silent, source))
		if !errors.Is(err, vm.ErrInterrupted) {
			t.Errorf("%s: got %v", source, err)
		}
		m.expect("print('usable')", "usable")
	}
}

func TestInputThatComesAfterAnInterruptIsKept(t *testing.T) {
	stdin, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, vm.Options{Stdin: stdin})
	m.define("begun", func(*lua.LState) { time.AfterFunc(10*time.Millisecond, m.Interrupt) })
	if _, err := m.run("begun() io.read()"); !errors.Is(err, vm.ErrInterrupted) {
		t.Fatalf("got %v", err)
	}
	fmt.Fprintln(keyboard, "late")
	m.expect("print(io.read())", "late")
}

func TestAnInterjectionLetsTheCallGoOn(t *testing.T) {
	m := newMachine(t, vm.Options{})
	m.define("begun", func(*lua.LState) {
		go m.Interject(func() { m.L.G.Global.RawSetString("told", lua.LString("between instructions")) })
	})
	m.expect("begun() repeat until told print(told)", "between instructions")
}
