// Package hotspot gives gtr the Java frames of OpenJDK's HotSpot virtual machine.
//
// HotSpot keeps Java frames on the native stack, but has no unwind tables for them. walker.lua
// steps over them in the kernel. The Go code tells the walker how a process is laid out, and
// names the methods that it finds. Both rely on the tables in which HotSpot describes its own
// structures to debuggers: see vmStructs.cpp in its source.
package hotspot

import (
	"debug/elf"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gtr/runtime/binary/symbol"
	"gtr/runtime/stack/language"
)

//go:embed walker.lua
var walker string

// Runtime returns the plug-in.
func Runtime() language.Runtime {
	return language.Runtime{Name: "Java", Walker: walker, Recognize: recognize, Libraries: libraries}
}

// libraries returns the files that java, javac or another of a JDK's launchers will load, and that
// are on most stacks.
func libraries(program string) (paths []string) {
	program, _ = filepath.EvalSymlinks(program)
	lib := filepath.Join(filepath.Dir(program), "../lib")
	if _, err := os.Stat(filepath.Join(lib, "jvm.cfg")); err != nil {
		return nil
	}
	for _, name := range []string{"server/libjvm.so", "libjava.so", "libjimage.so", "libnio.so", "libnet.so", "libzip.so"} {
		paths = append(paths, filepath.Join(lib, name))
	}
	return paths
}

// A build is one libjvm.so.
type build struct {
	// exports has the file's addresses of the variables that lead to its tables, by their names
	// without the prefix gHotSpotVM.
	exports map[string]uint64
	// interpreterVariable is the file's address of AbstractInterpreter::_code, once it is known.
	interpreterVariable uint64
	// layout is nil until a process has started far enough to show it.
	layout *layout
}

func recognize(file *symbol.Binary) (language.Build, error) {
	if filepath.Base(file.Path) != "libjvm.so" {
		return nil, nil
	}
	b := &build{exports: map[string]uint64{}}
	for s := range file.DynamicSymbols() {
		if name, found := strings.CutPrefix(s.Name, "gHotSpotVM"); found {
			b.exports[strings.Clone(name)] = s.Address
		}
	}
	switch {
	case b.exports["Structs"] == 0:
		return nil, errors.New("it is not HotSpot, the only JVM that gtr knows")
	case file.Headers.Machine != elf.EM_X86_64:
		return nil, unsupported("gtr walks HotSpot's frames only on x86-64")
	}
	return b, nil
}

// unsupported explains why a HotSpot has no Java frames, and how to get some all the same.
func unsupported(format string, args ...any) error {
	return fmt.Errorf(format+". Start it with -XX:+PreserveFramePointer; from Java 17 on, jcmd PID Compiler.perfmap then names its code", args...)
}

// Settings implements language.Build. It needs a process whose JVM has generated its
// interpreter, which happens just before the first bytecode runs.
func (b *build) Settings(p *language.Process) (language.Settings, error) {
	if p == nil {
		return nil, language.ErrNotReady
	}
	l, err := b.learnLayout(p)
	if err != nil {
		return nil, err
	}
	return l.settings(newMemory(p), p.Bias)
}

// learnLayout reads the tables. They are not complete in the file, nor in a process until its
// static constructors have run. So it first waits for the JVM to allocate its interpreter,
// which comes later.
func (b *build) learnLayout(p *language.Process) (*layout, error) {
	if b.layout != nil {
		return b.layout, nil
	}
	if b.interpreterVariable == 0 {
		b.interpreterVariable = readTables(newMemory(p), b.exports, p.Bias).fields[interpreterField]
	}
	m := newMemory(p)
	if b.interpreterVariable == 0 || m.word(p.Bias+b.interpreterVariable) == 0 {
		return nil, language.ErrNotReady
	}
	l, err := newLayout(readTables(m, b.exports, p.Bias), m, p.Bias)
	if m.failed { // The process has ended.
		return nil, language.ErrNotReady
	}
	b.layout = l
	return l, err
}

// The words that walker.lua sends with each function that it defines.
const (
	wordConstMethod = iota // 0 for a stub
	wordClassName
	wordName // a Symbol, or a stub's C string, or 0 for the call stub
	wordSourceFile
	wordNMethod // 0 for an interpreted method
	wordFlags   // the compile id, above a bit that is set if the method is hidden
)

// Describe implements language.Build.
func (b *build) Describe(d language.Definition) language.Function {
	l := b.layout
	// The walker has copied what the first four words point to. So the method has a name even if
	// the process has ended since.
	m := newMemory(d.Process)
	for i, part := range d.Parts {
		m.copies = append(m.copies, region{d.Words[i], part})
	}
	if d.Words[wordConstMethod] == 0 && d.Words[wordNMethod] == 0 {
		return readStub(m, d.Words[wordName])
	}
	symbols := methodSymbols{d.Words[wordClassName], d.Words[wordName], d.Words[wordSourceFile]}
	root := l.readMethod(m, d.Words[wordConstMethod], symbols, d.Words[wordFlags]&1 != 0)
	switch {
	case root.name == "":
		return nil
	case d.Words[wordNMethod] == 0:
		return interpreted{root}
	}
	compiled := l.readNMethod(d.Process, d.Words[wordNMethod], d.Words[wordFlags]>>1)
	compiled.root = root
	return compiled
}

// A stub is code that the JVM has generated for its own use, such as an adapter between
// interpreted and compiled code. It has the JVM's name for it.
type stub string

func readStub(m *memory, name uint64) language.Function {
	if name == 0 {
		return stub("call_stub")
	}
	if text := m.cString(name); text != "" {
		return stub(text)
	}
	return nil
}

func (s stub) At(uint64) []language.Frame { return []language.Frame{{Name: string(s)}} }

// splitPosition takes apart a position that walker.lua has pushed. interrupted is false if the
// frame is waiting for a call to return.
func splitPosition(position uint64) (offset int, interrupted bool) {
	return int(position >> 1), position&1 != 0
}
