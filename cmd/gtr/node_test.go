package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gtr/internal/conda"
	"gtr/internal/guest"
	"gtr/internal/need"
)

// TestNode follows the manual's steps for a Node process that is already running.
func TestNode(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("needs the host, and no -short")
	}
	need.Root(t)
	prefix, params := conda.Install(t, "nodejs=20"), scriptParams([]string{"testdata/node/running.txtar"})
	params.Setup = func(env *testscript.Env) error {
		env.Values[testKey{}] = env.T()
		env.Setenv("NODE", prefix)
		env.Setenv("PATH", filepath.Join(prefix, "bin")+":"+env.Getenv("PATH"))
		manual, err := filepath.Abs("../../docs")
		env.Setenv("DOCS", manual)
		return err
	}
	testscript.Run(t, params)
}
