// Command packaging builds gtr's releases: for each architecture a static binary,
// a .tar.gz, a .deb and a container image. It needs only Go. Run it from the top of the tree:
//
//	go run ./packaging
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const maxBinarySize = 30_000_000

// A release is one run of this command.
type release struct {
	out       string
	arches    []string
	trimPaths bool
}

func main() {
	out := flag.String("o", "dist", "the `folder` to write to")
	arches := flag.String("arch", "amd64,arm64", "the `architectures` to build for")
	trimPaths := flag.Bool("trimpath", true, "keep this machine's paths out of the binaries; go then compiles all anew")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	err := release{out: *out, arches: strings.Split(*arches, ","), trimPaths: *trimPaths}.build()
	if err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func (r release) build() error {
	for _, arch := range r.arches {
		if !slices.Contains([]string{"amd64", "arm64"}, arch) {
			return fmt.Errorf("gtr runs on amd64 and arm64, not on %q", arch)
		}
	}
	work, err := os.MkdirTemp("", "gtr-packaging-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	// gtr writes its own man pages and completions, so one must run here.
	native, err := r.compile(work, runtime.GOARCH)
	if err != nil {
		return err
	}
	c, err := gather(native, work)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	for _, arch := range r.arches {
		binary, err := r.binary(work, arch)
		if err != nil {
			return err
		}
		for _, f := range c.artefacts(arch, binary, time.Now()) {
			if err := os.WriteFile(filepath.Join(r.out, f.name), f.data, f.mode); err != nil {
				return err
			}
			fmt.Println(filepath.Join(r.out, f.name))
		}
	}
	return nil
}

// compile builds gtr without cgo, and returns the binary's path. A second call for the same
// architecture is cheap, since go sees that the binary is up to date.
func (r release) compile(work, arch string) (string, error) {
	binary := filepath.Join(work, "gtr-"+arch)
	_, err := goCommand(arch, "build", fmt.Sprintf("-trimpath=%t", r.trimPaths), "-ldflags=-s -w", "-o", binary, "./cmd/gtr")
	return binary, err
}

func (r release) binary(work, arch string) ([]byte, error) {
	path, err := r.compile(work, arch)
	if err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if len(binary) >= maxBinarySize {
		return nil, fmt.Errorf("gtr for %s has %d bytes, and must stay under %d", arch, len(binary), maxBinarySize)
	}
	return binary, err
}

func goCommand(arch string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	return output(cmd)
}

// output runs a command, and puts its standard error in the error.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
