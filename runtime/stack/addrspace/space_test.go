package addrspace

import (
	"errors"
	"os/exec"
	"testing"

	"gtr/compiler/object"
	"gtr/internal/need"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/tracee"
)

func TestTablesOnlyForStacks(t *testing.T) {
	need.Root(t)
	k, err := kernel.Open(kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = k.Close() }()
	var pool loader.Pool
	defer pool.Close()
	s := New(Config{Kernel: k, Scope: object.OneProcess, Process: sleeper(t)})
	defer s.Close()

	// prepare returns how many nodes are in the kernel, or -1 if there is no map for them.
	prepare := func(roles ...object.Role) (nodes int) {
		var obj object.Object
		for _, role := range roles {
			obj.Maps = append(obj.Maps, &object.Map{Role: role})
		}
		wait, err := s.Prepare(&pool, object.Setting{Kernel: k.Target()}, &obj)
		if err != nil {
			t.Fatal(err)
		}
		wait()
		tables := pool.ByRole(object.UnwindTables)
		if tables == nil {
			return -1
		}
		if err := tables.Each(func(_, _ []byte) { nodes++ }); err != nil {
			t.Fatal(err)
		}
		return nodes
	}
	none, symbols, stacks := prepare(), prepare(object.CodeNumbers), prepare(object.CodeNumbers, object.UnwindTables)
	if none != -1 || symbols != 0 || stacks < 2 {
		t.Errorf("nodes: %d with no user frames, %d with symbols, %d with stacks", none, symbols, stacks)
	}
}

// sleeper starts a process and waits until it has mapped its files, which exec.Cmd.Start does not.
func sleeper(t *testing.T) *tracee.Process {
	t.Helper()
	child := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	_, err1 := child.StdinPipe()
	output, err2 := child.StdoutPipe()
	if err := errors.Join(err1, err2, child.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	process, err := tracee.Find(child.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Close()
		_ = child.Wait() // it was killed
	})
	return process
}
