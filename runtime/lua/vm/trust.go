package vm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// CheckTrust refuses, in a privileged process, a Lua file that any user could have
// put where a search found it: depth folders below the one that was searched.
func CheckTrust(path string, depth int) *diag.MachineError {
	if os.Geteuid() != 0 && kernel.Capabilities() == 0 {
		return nil
	}
	found, err := filepath.Abs(path)
	if err != nil {
		return &diag.MachineError{Problem: fmt.Sprintf("cannot tell where %s is: %v", path, err)}
	}
	open := openPart(found, depth+1)
	if linked, err := filepath.EvalSymlinks(found); open == "" && err == nil {
		open = openPart(linked, 1)
	}
	if open == "" {
		return nil
	}
	return &diag.MachineError{
		Problem: fmt.Sprintf("will not run %s with privileges: anyone may write to %s", path, open),
		Remedy:  "keep scripts and their modules in a folder of your own, or take that right away with chmod o-w",
	}
}

// openPart returns the file, or the folder on the way to it, that anyone may write.
// A sticky folder such as /tmp lets anyone add a name but not replace one, so it
// counts only among the nearest folders, in which the search tried names.
func openPart(path string, nearest int) string {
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
