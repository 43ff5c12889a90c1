package compiler_test

import (
	"os"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/errorcases"
	"gtr/runtime/cli/host"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/session/live"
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
func declare(t testing.TB, k *kernel.Kernel, files ...*diag.File) (*live.Probes, error) {
	t.Helper()
	h := host.Live(host.Config{Kernel: k}, live.Config{})
	t.Cleanup(func() { _ = h.Close() })
	for _, file := range files {
		if err := h.Tracer.Run(file.Name, file); err != nil {
			return nil, err
		}
	}
	return h.Live.Probes, nil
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
			_, err = s.Compile(false)
		}
		return err
	})
}
