// Package conda installs conda-forge's packages into the user's cache, with the micromamba on PATH. Tests get from it
// the versions of language runtimes that Debian does not have. The package is test support, and imports nothing of the
// product.
package conda

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gtr/internal/cache"
	"gtr/internal/command"
	"gtr/internal/need"
)

// Install returns the folder of an environment that has a package, such as "python=3.13". If it cannot get the package,
// it skips or fails the test as package need does.
func Install(t testing.TB, spec string) string {
	t.Helper()
	prefix, err := cache.Locked(filepath.Join("conda", strings.ReplaceAll(spec, "=", "-")), func(dir string) error {
		// An environment has its path written into its files, so it cannot be made elsewhere and then renamed.
		complete := filepath.Join(dir, ".complete")
		if _, err := os.Stat(complete); err == nil {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		create := exec.Command("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--prefix", dir, "--override-channels", "--channel", "conda-forge", spec)
		if _, err := command.Output(create); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o644)
	})
	if err != nil {
		need.Missing(t, "conda-forge's %s: %v", spec, err)
	}
	return prefix
}
