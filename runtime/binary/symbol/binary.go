// Package symbol answers questions about a user program or library: which functions it has,
// what is at an address, and where a function's arguments are.
//
// A Binary combines several sources, each read by a package of its own:
//
//   - elffile has the segments, sections and symbol tables;
//   - debugfile finds separate debug files;
//   - gotable has the function table of Go code, which takes precedence for that code;
//   - debuginfo has the DWARF;
//   - callframe has the unwind tables, which give bounds to functions without symbols.
//
// The package may import those, symname and instruction, the compiler's target package, and
// the runtime's internal helpers. It knows nothing of processes or of the kernel.
package symbol

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"slices"
	"strings"

	"gtr/runtime/binary/callframe"
	"gtr/runtime/binary/debugfile"
	"gtr/runtime/binary/debuginfo"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/gotable"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/internal/source"
)

// A Binary is a user program or library, together with its debug files.
//
// An address is a virtual address as the file has it, before it is loaded. An offset counts
// from the start of the file. Each part is read on first use, and a part that is damaged is
// treated as missing. A Binary is safe for concurrent use.
type Binary struct {
	*elffile.File

	debugFiles    *debugfile.Finder
	functions     func() *functionTable
	labels        func() []Function
	goTable       func() *gotable.Table // gives nil if there is no Go code
	debug         func() *Debug
	frames        func() callframe.Index
	hasExceptions func() bool
}

// These types of the packages below appear in the methods of a Binary.
type (
	Segment    = elffile.Segment
	Frame      = source.Frame
	Run        = gotable.Run
	Debug      = debuginfo.Debug
	Place      = debuginfo.Place
	Signature  = debuginfo.Signature
	SourceLine = debuginfo.SourceLine
)

// OpenBinary maps a file, which the caller may then close. Separate debug files are looked for
// beside path and in the usual folders, through open. If open is nil, none is used.
func OpenBinary(file *os.File, path string, open debugfile.Opener) (*Binary, error) {
	image, err := elffile.Map(file, path)
	if err != nil {
		return nil, err
	}
	return newBinary(image, open)
}

// ParseBinary reads an image that is already in memory, such as the vDSO.
func ParseBinary(data []byte, name string) (*Binary, error) {
	image, err := elffile.Parse(data, name)
	if err != nil {
		return nil, err
	}
	return newBinary(image, nil)
}

func newBinary(image *elffile.File, open debugfile.Opener) (*Binary, error) {
	if image.Headers.Type != elf.ET_EXEC && image.Headers.Type != elf.ET_DYN {
		return nil, errors.Join(errors.New("it is not a linked program or library"), image.Close())
	}
	b := &Binary{File: image, debugFiles: debugfile.NewFinder(image, open)}
	b.goTable = guard.Once(func() *gotable.Table { return gotable.Read(image) })
	b.functions = debugfile.Once(b.debugFiles, b.readFunctions)
	b.labels = debugfile.Once(b.debugFiles, b.readLabels)
	b.debug = debugfile.Once(b.debugFiles, b.findDebug)
	b.frames = debugfile.Once(b.debugFiles, b.readCallFrames)
	b.hasExceptions = debugfile.Once(b.debugFiles, b.findExceptions)
	return b, nil
}

// Close unmaps the file and its debug files.
func (b *Binary) Close() error {
	return errors.Join(b.File.Close(), b.debugFiles.Close())
}

// FindDebugFiles maps the debug files now instead of on first use. It is for a caller whose
// Opener will stop working.
func (b *Binary) FindDebugFiles() { b.debugFiles.Preload() }

// FetchDebugFile asks the servers for the file's DWARF, unless that is on this machine. It does not wait.
func (b *Binary) FetchDebugFile(servers *debuginfod.Client) *debuginfod.Request {
	return b.debugFiles.Fetch(servers)
}

// IsFetching reports whether a debug file that has been asked for may still arrive.
func (b *Binary) IsFetching() bool { return b.debugFiles.IsFetching() }

// Section returns a copy of a section's contents, and its address. A section that is not
// loaded, such as .debug_frame, may come from the separate debug file.
func (b *Binary) Section(name string) (data []byte, address uint64) {
	defer guard.Recover(nil)()
	file := b.File
	if file.SectionNamed(name) == nil && b.debugFiles.Symbols() != nil {
		file = b.debugFiles.Symbols()
	}
	section := file.SectionNamed(name)
	if data, _ = file.Contents(section); len(data) == 0 {
		return nil, 0
	}
	return bytes.Clone(data), section.Addr
}

// HasExceptions reports whether the file has code in a language that unwinds the stack: C++ or
// Rust.
func (b *Binary) HasExceptions() bool {
	return b.hasExceptions()
}

func (b *Binary) findExceptions() bool {
	imported := b.DynamicStrings()
	for _, name := range []string{"__gxx_personality_v0", "_Unwind_RaiseException", "libstdc++.so", "libc++.so"} {
		if bytes.Contains(imported, []byte(name)) {
			return true
		}
	}
	return slices.ContainsFunc(b.Functions(), func(f Function) bool {
		return f.Symbol == "__gxx_personality_v0" || strings.HasSuffix(f.Symbol, "rust_eh_personality")
	})
}
