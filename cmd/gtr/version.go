package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
)

// release is gtr's version. The packages take theirs from it, and CHANGELOG.md must have a section for it.
const release = "0.2.0"

func version(call *invocation) (int, error) {
	if len(call.operands) > 0 {
		return 0, unexpected(call.operands[0], "")
	}
	return 0, show(versionLine() + "\n")
}

func versionLine() string {
	line := fmt.Sprintf("gtr %s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if build, known := debug.ReadBuildInfo(); known {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				line += fmt.Sprintf(" commit %.12s", setting.Value)
			}
		}
	}
	return line
}

// checkVersion refuses a script whose leading comment asks for a later release, as in "--- @gtr 0.3".
func checkVersion(file *diag.File) error {
	least := option.Tag(file.Text, "gtr")
	if least == "" {
		return nil
	}
	wanted, isVersion := parseVersion(least)
	own, _ := parseVersion(release)
	switch {
	case !isVersion:
		return fmt.Errorf("%s: @gtr takes a version such as %s, not %q", file.Name, release, least)
	case slices.Compare(wanted[:], own[:]) > 0:
		return &diag.MachineError{Problem: fmt.Sprintf("%s needs gtr %s or later, and this is %s", file.Name, least, release), Remedy: "install a later gtr"}
	}
	return nil
}

// parseVersion reads up to three numbers, as in "1", "0.2" or "v0.2.0". Those left out are 0.
func parseVersion(text string) (version [3]int, ok bool) {
	for i, part := range strings.SplitN(strings.TrimPrefix(text, "v"), ".", len(version)) {
		n, err := strconv.Atoi(part)
		if version[i] = n; err != nil {
			return version, false
		}
	}
	return version, true
}
