// Suite runs the tests, and ends by listing which were skipped and why:
//
//	go run ./internal/suite [go test's flags] [PACKAGE...]
//
// With no package, it tests them all. It reads the output of go test -json, and imports only the standard library.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	passed, err := run(os.Args[1:], os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "suite:", err)
	}
	if !passed {
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) (passed bool, err error) {
	if !slices.ContainsFunc(args, isPackage) {
		args = append([]string{"./..."}, args...)
	}
	cmd := exec.Command("go", append([]string{"test", "-json", "-timeout=30m"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return false, err
	}
	if err := cmd.Start(); err != nil {
		return false, err
	}
	r := newReport(out)
	readErr := r.read(events)
	err = cmd.Wait()
	r.summarise()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return false, readErr
	}
	err = errors.Join(readErr, err)
	return err == nil, err
}

func isPackage(arg string) bool {
	return arg == "." || strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "gtr/")
}
