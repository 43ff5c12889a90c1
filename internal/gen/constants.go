package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var constantLine = regexp.MustCompile(`(?m)^\t([A-Z]\w*)\s+= (syscall\.\w+\()?(-?(?:0x)?[0-9a-f]+)\)?$`)

// constants are the integers that x/sys/unix has for a GOARCH.
type constants struct{ all, errnos map[string]int64 }

func unixConstants(arch string) (constants, error) {
	found := constants{map[string]int64{}, map[string]int64{}}
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		return found, fmt.Errorf("finding x/sys/unix: %w", err)
	}
	for _, name := range []string{
		"zerrors_linux", "ztypes_linux", "zerrors_linux_" + arch, "ztypes_linux_" + arch, "zsysnum_linux_" + arch,
	} {
		source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name+".go"))
		if err != nil {
			return found, err
		}
		for _, m := range constantLine.FindAllStringSubmatch(string(source), -1) {
			if value, err := strconv.ParseInt(m[3], 0, 64); err == nil {
				found.all[m[1]] = value
				if m[2] == "syscall.Errno(" {
					found.errnos[m[1]] = value
				}
			}
		}
	}
	return found, nil
}
