// Package need lets a test state what it requires of the machine. If something is missing, the test fails when the
// variable CI is set, and otherwise is skipped with the reason. It imports only the standard library.
package need

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Missing skips or fails a test because the machine lacks what the arguments describe.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	what := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// NoDebugServers keeps gtr, gdb, perf and the like from fetching debug files, here and in every process that this one
// starts. Some distributions name a server in each login's environment. Root and Tool call it.
func NoDebugServers() { _ = os.Unsetenv("DEBUGINFOD_URLS") } // It cannot fail.

// Root requires the privileges to load BPF programs.
func Root(t testing.TB) {
	t.Helper()
	NoDebugServers()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// Tool requires a program on PATH, and returns its path.
func Tool(t testing.TB, name string) string {
	t.Helper()
	NoDebugServers()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s on PATH", name)
	}
	return path
}
