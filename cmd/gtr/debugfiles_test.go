package main

// The scripts in testdata/debugfiles fetch debug files from servers on loopback. They can build programs as those in
// testdata/user do, and have two more commands:
//
//	serve FOLDER        starts the test's own server for the files in a folder, and sets $SERVER to its URL
//	debuginfod FOLDER   does the same with Debian's server, and puts debuginfod-find on PATH
//
// The own server adds a line "MODE FILE" to the file "asked" for each request. A word after its URL selects a mode;
// see faultyServer.

import (
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"gtr/internal/debian"
	"gtr/internal/need"
	"gtr/runtime/binary/elffile"
)

func TestDebugFiles(t *testing.T) {
	need.Root(t)
	files, _ := filepath.Glob("testdata/debugfiles/*.txtar")
	params := scriptParams(files)
	params.Cmds["build"] = withoutNegation(2, (&buildCache{folder: t.TempDir()}).buildCommand)
	params.Cmds["debuginfod"] = withoutNegation(1, debuginfodCommand)
	testscript.Run(t, params)
}

type faultyServer struct {
	work  string
	files map[string]string // by build ID
}

func serveCommand(ts *testscript.TestScript, args []string) {
	s := faultyServer{ts.MkAbs("."), map[string]string{}}
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, _ fs.DirEntry, err error) error {
		if file, notELF := elffile.Open(path); notELF == nil {
			s.files[hex.EncodeToString(file.BuildID())] = path
			return file.Close()
		}
		return err
	}))
	mux := http.NewServeMux()
	mux.Handle("/{mode}/buildid/{id}/debuginfo", s)
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("SERVER", server.URL)
	ts.Setenv("DEBUGINFOD_CACHE_PATH", ts.MkAbs("cache"))
	ts.Check(os.WriteFile(ts.MkAbs("asked"), nil, 0o644))
}

func (s faultyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	mode, path := r.PathValue("mode"), s.files[r.PathValue("id")]
	if log, err := os.OpenFile(filepath.Join(s.work, "asked"), os.O_APPEND|os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(log, mode, path[strings.LastIndexByte(path, '/')+1:])
		_ = log.Close()
	}
	if mode == "wrong" { // It sends the file "wrong" for every build ID.
		path = filepath.Join(s.work, "wrong")
	}
	file, err := os.Open(path)
	if err != nil || mode == "empty" {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = file.Close() }()
	size, _ := file.Seek(0, io.SeekEnd)
	send := func(from, to int64) {
		_, _ = io.Copy(w, io.NewSectionReader(file, from, to-from))
		_ = http.NewResponseController(w).Flush()
	}
	pause := func() bool {
		time.Sleep(50 * time.Millisecond)
		return r.Context().Err() == nil
	}
	if mode != "unsized" {
		w.Header().Set("Content-Length", fmt.Sprint(size))
	}
	switch mode {
	case "private":
		if r.Header.Get("Authorization") != "Bearer sesame" {
			http.Error(w, "", http.StatusForbidden)
			return
		}
		send(0, size)
	case "silent":
		<-r.Context().Done()
	case "trickle":
		for at := int64(0); pause(); at++ {
			send(at, at+1)
		}
	case "cut", "unsized": // Without a size, only the file's contents show that it is cut.
		send(0, size-100)
	case "gated": // It sends the second half once the file "gate" exists.
		for send(0, size/2); pause(); {
			if _, err := os.Stat(filepath.Join(s.work, "gate")); err == nil {
				send(size/2, size)
				return
			}
		}
	default:
		send(0, size)
	}
}

func debuginfodCommand(ts *testscript.TestScript, args []string) {
	// Installing the package would start a server.
	packages, err := debian.Source{Arch: runtime.GOARCH}.Cached("debuginfod", func(a debian.Apt, dir string) error {
		return a.Unpack(dir, "debuginfod", "libdebuginfod1", "libmicrohttpd12", "libarchive13", "libsqlite3-0")
	})
	if err != nil {
		need.Missing(ts.Value(testKey{}).(testing.TB), "Debian's debuginfod: %v", err)
	}
	libraries, _ := filepath.Glob(packages + "/usr/lib/*-linux-gnu")
	ts.Setenv("LD_LIBRARY_PATH", strings.Join(libraries, ":"))
	ts.Setenv("PATH", ts.Getenv("PATH")+":"+packages+"/usr/bin")
	ts.Setenv("SERVER", "http://127.0.0.1:8002")

	// It cannot be told to listen on loopback alone, so the script runs its clients in the same private network.
	server := exec.Command(need.Tool(ts.Value(testKey{}).(testing.TB), "unshare"), "--net", "sh", "-c",
		`ip link set lo up && exec "$0" --port 8002 --database :memory: --scan-file-dir "$1"`, packages+"/usr/bin/debuginfod", ts.MkAbs(args[0]))
	server.Env = []string{"PATH=" + ts.Getenv("PATH"), "LD_LIBRARY_PATH=" + ts.Getenv("LD_LIBRARY_PATH"), "TMPDIR=" + ts.Getenv("TMPDIR")}
	ts.Check(server.Start())
	ts.Defer(func() { _, _ = server.Process.Kill(), server.Wait() })
	ts.Setenv("NETWORK", fmt.Sprintf("--net=/proc/%d/ns/net", server.Process.Pid))
	own, _ := os.Readlink("/proc/self/ns/net")
	eventually(ts, "the end of debuginfod's scan", func() bool {
		if its, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", server.Process.Pid)); its == own {
			return false
		}
		time.Sleep(100 * time.Millisecond)
		metrics, _ := exec.Command("nsenter", ts.Getenv("NETWORK"), "curl", "-s", "--noproxy", "*", ts.Getenv("SERVER")+"/metrics").Output()
		files, _ := os.ReadDir(ts.MkAbs(args[0]))
		return strings.Contains(string(metrics), fmt.Sprintf(`scanned_files_total{source="file"} %d`, len(files)))
	})
}
