package main

// This file starts Debian's servers for the tests of the manual's recipes, and traces them.

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	subprocess "gtr/internal/command"
	"gtr/internal/debian"
	"gtr/internal/examples"
	"gtr/internal/guest"
	"gtr/internal/need"
)

// nobody is the user that the servers run as, since PostgreSQL refuses to run as root.
const nobody = 65534

// A server runs from a copy of its program in a temporary folder, so that probes on it trap no other process.
type server struct {
	t        *testing.T
	packages string // where Debian's packages are unpacked
	folder   string
	pid      int
}

func newServer(t *testing.T) *server {
	if testing.Short() || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("runs on an x86-64 host, without -short")
	}
	need.Root(t)
	t.Parallel()
	// Installing the packages would start the servers.
	packages, err := debian.Source{Arch: runtime.GOARCH}.Cached("servers", func(a debian.Apt, dir string) error {
		return a.Unpack(dir, "postgresql-15", "postgresql-client-15", "redis-tools", "nginx")
	})
	if err != nil {
		need.Missing(t, "Debian 12's servers: %v", err)
	}
	s := &server{t: t, packages: packages, folder: t.TempDir()}
	s.check(errors.Join(os.Chmod(filepath.Dir(s.folder), 0o755), os.Chown(s.folder, nobody, nobody)))
	return s
}

func (s *server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) path(name string) string { return filepath.Join(s.folder, name) }

func (s *server) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(text)
}

func (s *server) write(name, text string) { s.check(os.WriteFile(s.path(name), []byte(text), 0o644)) }

// install copies a file or a folder of the packages into the server's folder.
func (s *server) install(from, to string) {
	s.check(os.MkdirAll(filepath.Dir(s.path(to)), 0o755))
	_, err := subprocess.Output(exec.Command("cp", "-R", filepath.Join(s.packages, from), s.path(to)))
	s.check(err)
}

// command prepares to run a program of the server's folder.
func (s *server) command(program string, args ...string) *exec.Cmd {
	libraries, err := subprocess.Output(exec.Command("ldd", s.path(program)))
	s.check(err)
	if missing := regexp.MustCompile(`(\S+) => not found`).FindStringSubmatch(libraries); missing != nil {
		need.Missing(s.t, "the library %s", missing[1])
	}
	cmd := exec.CommandContext(s.t.Context(), s.path(program), args...)
	cmd.Dir, cmd.Env = s.folder, []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// background starts a command that the end of the test interrupts. Its output goes to a log, unless it has a place.
func (s *server) background(cmd *exec.Cmd, log string) {
	file, err := os.Create(s.path(log))
	s.check(err)
	defer func() { _ = file.Close() }()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = cmp.Or[io.Writer](cmd.Stdout, file), file, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	s.check(cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Wait()
		if s.t.Failed() {
			s.t.Logf("%s:\n%s", log, s.read(log))
		}
	})
}

// start runs the server until the test ends, and returns when its log has a text.
func (s *server) start(ready, program string, args ...string) {
	cmd := s.command(program, args...)
	s.background(cmd, "server.log")
	s.pid = cmd.Process.Pid
	s.await("server.log", ready, 1)
}

// await waits until a file has a text so many times.
func (s *server) await(name, text string, times int) {
	s.t.Helper()
	for limit := time.Now().Add(30 * time.Second); strings.Count(s.read(name), text) < times; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatalf("%s does not have %q %d times", name, text, times)
		}
	}
}

// trace runs a script of docs/recipes.md on the server while work runs, and returns its results. gtr must report no
// loss and no fault.
func (s *server) trace(script string, options []string, work func()) string {
	page, err := examples.Read("../../docs/recipes.md")
	s.check(err)
	blocks := page.Blocks()
	i := slices.IndexFunc(blocks, func(b examples.Block) bool { return b.Setting("file") == script })
	if i < 0 {
		s.t.Fatalf("the page has no %s", script)
	}
	s.write(script, blocks[i].Code)

	var results bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), need.Tool(s.t, "gtr"),
		append([]string{"run", "-d", "2m", "-p", strconv.Itoa(s.pid), script}, options...)...)
	// With this PATH, a name in a site cannot mean a server that is installed on the machine.
	cmd.Dir, cmd.Env, cmd.Stdout = s.folder, append(os.Environ(), "PATH="+s.path("bin")), &results
	s.background(cmd, "gtr.log")
	s.await("gtr.log", "gtr: tracing", 1)
	before := s.read("gtr.log")
	work()
	s.check(errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	if s.read("gtr.log") != before {
		s.t.Error("gtr had more to say after it began to trace")
	}
	s.t.Logf("%s%s", before, &results)
	return results.String()
}

// freeAddress returns an address on the loopback interface that nothing listens on.
func (s *server) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.check(listener.Close())
	return listener.Addr().String()
}
