// Run runs a shell command, or a package's tests, in a guest:
//
//	go run ./internal/guest/run [flags] 'SHELL COMMAND'
//	go run ./internal/guest/run [flags] -test ./PKG [-- TEST FLAGS]
//
// Its status is the command's, or 125 if the guest itself fails.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gtr/internal/guest"
)

func main() {
	status, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 125
	}
	os.Exit(status)
}

func run() (int, error) {
	m := guest.Machine{Files: map[string]string{}, Stdout: os.Stdout, Stderr: os.Stderr}
	var packages []string
	kernel := flag.String("kernel", "6.1", "the guest: 6.1, 6.12, newest or arm64")
	noGtr := flag.Bool("no-gtr", false, "do not build gtr for the guest")
	flag.BoolVar(&m.Debug, "debug", false, "add the DWARF of the kernel and the modules (a large download)")
	flag.BoolVar(&m.HostFiles, "host-files", false, "show this machine's /usr and /etc in the guest, so that its programs run there")
	flag.IntVar(&m.PossibleCPUs, "cpus", 0, "have the 6.1 guest allow for this many CPUs")
	flag.DurationVar(&m.Timeout, "timeout", 5*time.Minute, "end the guest after this long")
	repeated("file", "copy `FILE` (or a folder) to the guest's working directory, or FILE=PATH to a path", func(file string) {
		source, place, _ := strings.Cut(file, "=")
		if place == "" {
			place = filepath.Base(source)
		}
		m.Files[place] = source
	})
	repeated("module", "load the kernel module `NAME`", func(name string) { m.Modules = append(m.Modules, name) })
	repeated("program", "build the main package `PKG`, or PKG=GOARCH, onto the guest's PATH", func(program string) {
		pkg, arch, _ := strings.Cut(program, "=")
		m.Programs = append(m.Programs, guest.Program{Package: pkg, Arch: arch})
	})
	repeated("tool", "copy the host's `PROGRAM`, with its libraries, onto the guest's PATH", func(name string) { m.Tools = append(m.Tools, name) })
	repeated("env", "set `NAME=VALUE` in the guest", func(entry string) { m.Env = append(m.Env, entry) })
	repeated("test", "run the tests of `PKG`; the arguments are then their flags", func(pkg string) { packages = append(packages, pkg) })
	flag.Parse()

	var err error
	if m.Kernel, err = guest.Named(*kernel); err != nil {
		return 0, err
	}
	if !*noGtr {
		m.Programs = append(m.Programs, guest.Program{Package: "gtr/cmd/gtr"})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(packages) > 0 {
		var suites []guest.Suite
		for _, pkg := range packages {
			suites = append(suites, guest.Suite{Package: pkg, Flags: testFlags(flag.Args())})
		}
		return m.RunSuites(ctx, suites...)
	}
	if flag.NArg() != 1 {
		return 0, errors.New("give one shell command, in quotes, or -test PKG; -h lists the flags")
	}
	return m.Run(ctx, flag.Arg(0))
}

func repeated(name, usage string, add func(string)) {
	flag.Func(name, usage+"; may be repeated", func(value string) error {
		add(value)
		return nil
	})
}

// testFlags turns the common flags of go test into those of a test binary, such as -run into -test.run.
func testFlags(args []string) []string {
	var flags []string
	for _, arg := range args {
		switch name, _, _ := strings.Cut(arg, "="); name {
		case "-v", "-run", "-skip", "-count", "-short", "-failfast", "-timeout", "-parallel", "-bench", "-benchtime":
			arg = "-test." + arg[1:]
		}
		flags = append(flags, arg)
	}
	return flags
}
