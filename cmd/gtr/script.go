package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
	"gtr/runtime/lua/vm"
)

// A script is a parsed file, tool or -e.
type script struct {
	name    string // as the user gave it
	file    *diag.File
	chunk   *syntax.Function
	folder  string // where require looks first; "" if it is not from a file
	builtIn bool
	bt      *btScript // nil for Lua
}

func newScript(name, fileName, source, folder string) (*script, error) {
	file, err := syntax.Decode(fileName, []byte(source))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkVersion(file), syntax.RefuseBpftrace(file)); err != nil {
		return nil, err
	}
	chunk, err := resolve.File(file)
	return &script{name: name, file: file, chunk: chunk, folder: folder}, err
}

func inlineScript(code string) (*script, error) { return newScript("-e", "-e", code, "") }

// evalScript returns the script that -e gives.
func (s *settings) evalScript() (*script, error) {
	if s.isBpftrace {
		return newBpftraceScript("-e", "-e", *s.code, "")
	}
	return inlineScript(*s.code)
}

// findScript reads the script with a name, which may be a tool, a file, or "-" for standard input. Tools come
// first, so that a file in the working directory is never run as root in a tool's place.
func findScript(name string) (*script, error) {
	if t, found := findTool(name); found {
		path := filepath.Join(t.folder, name+".lua")
		if t.folder != "" {
			if err := vm.CheckTrust(path, 0); err != nil {
				return nil, err
			}
		}
		s, err := newScript(name, path, t.source, t.folder)
		if err == nil {
			s.builtIn = t.folder == ""
		}
		return s, err
	}
	return readScript(name, false)
}

// readScript reads a file, or standard input for "-". It is Lua unless isBpftrace or the file itself says otherwise.
func readScript(name string, isBpftrace bool) (*script, error) {
	file, fileName, folder := os.Stdin, "stdin", ""
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, unreadableScript(name, err)
		}
		defer func() { _ = file.Close() }()
		fileName, folder = name, folderOf(name)
	}
	source, err := io.ReadAll(io.LimitReader(file, syntax.MaxSize+1))
	if err != nil {
		return nil, unreadableScript(fileName, err)
	}
	if isBPFObject(source) && name != "-" {
		return newScript(name, name, "object("+luaString(name)+")", "")
	}
	if strings.HasPrefix(string(source), elf.ELFMAG) {
		return nil, &option.UsageError{Problem: name + " is not a Lua script", Hint: "a command to trace goes after --, as in: gtr run syscount -- " + name}
	}
	if isBpftrace || isBpftraceFile(name, string(source)) {
		return newBpftraceScript(name, fileName, string(source), folder)
	}
	return newScript(name, fileName, string(source), folder)
}

func isBPFObject(start []byte) bool {
	const machineAt = 18
	return len(start) > machineAt+1 && string(start[:len(elf.ELFMAG)]) == elf.ELFMAG &&
		elf.Machine(binary.NativeEndian.Uint16(start[machineAt:])) == elf.EM_BPF
}

// folderOf returns the folder of a script. It follows symbolic links, so that a linked script finds its modules. It
// returns "" for a pipe.
func folderOf(path string) string {
	link, err := os.Lstat(path)
	if err == nil && link.Mode()&fs.ModeSymlink != 0 {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(path)
}

func unreadableScript(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	if strings.ContainsAny(name, "({") {
		return &option.UsageError{Problem: "there is no file with that name", Hint: "code on the command line goes after -e"}
	}
	candidates, _ := filepath.Glob(filepath.Join(filepath.Dir(name), "*.lua"))
	hint := diag.DidYouMean(name, append(candidates, toolNames()...))
	if _, isTool := findTool(strings.TrimSuffix(name, ".lua")); isTool {
		hint = "the tool is " + strings.TrimSuffix(name, ".lua")
	} else if hint == "" {
		hint = "gtr tools lists the built-in tools"
	}
	return &diag.MachineError{Problem: "there is no script or tool " + name, Remedy: hint}
}
