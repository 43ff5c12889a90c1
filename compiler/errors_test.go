package compiler_test

import (
	"io"
	"os"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/errorcases"
	"gtr/runtime/cli/option"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/lua/api"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

func openKernel(t testing.TB) *kernel.Kernel {
	t.Helper()
	k, err := kernel.Open(kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = k.Close() })
	return k
}

// declare runs scripts in one session, up to the point where it would attach their probes.
func declare(t testing.TB, k *kernel.Kernel, files ...*diag.File) (*session.Session, error) {
	t.Helper()
	output := session.NewOutput(io.Discard)
	s := session.New(session.Config{Kernel: k, Output: output, Log: &session.Log{To: io.Discard, Results: output}})
	t.Cleanup(s.Close)
	tracer := api.Open(vm.New(vm.Options{Stdout: output}), s, &option.Set{})
	for _, file := range files {
		if err := tracer.Run(file.Name, file); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func TestErrors(t *testing.T) {
	prelude, err := os.ReadFile("testdata/prelude.txt")
	if err != nil {
		t.Fatal(err)
	}
	k := openKernel(t)
	errorcases.Run(t, "testdata/errors/*.txt", func(t *testing.T, file *diag.File) error {
		s, err := declare(t, k, diag.NewFile("prelude", string(prelude)), file)
		if err == nil {
			_, err = s.Compile()
		}
		return err
	})
}
