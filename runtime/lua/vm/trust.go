package vm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// CheckTrust checks a Lua file that a search has found. In a privileged process, it returns an
// error if any user could have put the file there. depth is how many folders lie between the
// searched folder and the file.
func CheckTrust(path string, depth int) *diag.MachineError {
	if os.Geteuid() != 0 && kernel.Capabilities() == 0 {
		return nil
	}
	found, err := filepath.Abs(path)
	if err != nil {
		return &diag.MachineError{Problem: fmt.Sprintf("cannot tell where %s is: %v", path, err)}
	}
	writable := worldWritablePart(found, depth+1)
	if linked, err := filepath.EvalSymlinks(found); writable == "" && err == nil {
		writable = worldWritablePart(linked, 1)
	}
	if writable == "" {
		return nil
	}
	return &diag.MachineError{
		Problem: fmt.Sprintf("will not run %s with privileges: anyone may write to %s", path, writable),
		Remedy:  "keep scripts and their modules in a folder of your own, or take that right away with chmod o-w",
	}
}

// worldWritablePart returns the file, or a folder above it, that anyone may write to, or "". A
// sticky folder such as /tmp lets anyone add a name but not replace one. So it counts only if it
// is at most nearest levels above the file: those are the folders in which the search tried names,
// and an added name could have matched.
func worldWritablePart(path string, nearest int) string {
	for ; ; path, nearest = filepath.Dir(path), nearest-1 {
		info, err := os.Stat(path)
		if err == nil && info.Mode()&0o002 != 0 && (nearest >= 0 || info.Mode()&fs.ModeSticky == 0) {
			return path
		}
		if path == "/" {
			return ""
		}
	}
}
