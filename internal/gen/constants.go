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

var constantLine = regexp.MustCompile(`(?m)^\t([A-Z]\w*)\s+= (?:syscall\.\w+\()?(-?(?:0x)?[0-9a-f]+)\)?$`)

// unixConstants returns the integer constants that x/sys/unix has for a GOARCH.
func unixConstants(arch string) (map[string]int64, error) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		return nil, fmt.Errorf("finding x/sys/unix: %w", err)
	}
	constants := map[string]int64{}
	for _, name := range []string{
		"zerrors_linux", "ztypes_linux", "zerrors_linux_" + arch, "ztypes_linux_" + arch, "zsysnum_linux_" + arch,
	} {
		source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name+".go"))
		if err != nil {
			return nil, err
		}
		for _, m := range constantLine.FindAllStringSubmatch(string(source), -1) {
			if value, err := strconv.ParseInt(m[2], 0, 64); err == nil {
				constants[m[1]] = value
			}
		}
	}
	return constants, nil
}
