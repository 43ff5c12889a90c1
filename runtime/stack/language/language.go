// Package language defines the interface through which a language runtime adds its frames to user
// stacks. Each runtime is a package below this one, and a row in package all.
//
// A runtime has two halves. Its walker is Lua that runs in the kernel, and finds the frames. Its Go
// code recognises the runtime's file, tells the walker where things are, and names the frames.
//
// # The walker
//
// A walker's source is the body of a probe function, in which all values are integers. In a process
// that has the runtime, it runs before each frame of the native walk. If it just returns, the walk
// takes the native frame at walk.ip(). Each call of ustack gets a copy of it, so it must be small.
// Besides math, it sees these names:
//
//	settings.NAME        what Build.Settings gave
//	walk.arch            "amd64" or "arm64"
//	walk.bias()          the load bias of the runtime's file
//	walk.process()       a word that no other address space has, now or later
//	walk.thread()        the thread pointer
//	walk.ip(), sp(), fp()  the registers in the frame that is next
//	walk.returns()       1 if ip is a return address, and 0 if the thread was stopped there
//	walk.register(name)  a register as it is in the innermost frame
//	walk.ended()         1 if the native walk has no more frames; the stack then ends when the walker returns
//	walk.get(i), set(i, v)  words 1 to 8, which start as 0 and last through one walk
//
//	walk.read(address [, size])       an unsigned integer of the process's, or 0 if it cannot be read
//	walk.copy(address, length)        1 if it could read up to 255 bytes, which costs as little as one walk.read
//	walk.copied(offset [, size])      an unsigned integer in what this run of the walker has copied last
//	walk.hash(seed, address, length)  a hash of up to 64 KB, which is 0 only if they cannot be read
//	walk.mix(word, ...)               a hash of words
//	walk.remember(key, v), recall(key)  a cache for all walks; recall gives 0 for what it has lost
//
//	walk.find(key)  the number of the function that was defined with a key, or 0
//	walk.define(key, {word, ...}, address, length, ...)
//	                gives a function a number for the rest of the run, or gives 0, and sends the host a Definition
//	walk.push(number, position)  adds a frame with a position of 40 bits; number 0 marks the stack as incomplete
//	walk.drop()                  removes the latest frame
//	walk.incomplete()            marks the stack as incomplete
//
//	return walk.again()             runs the walker again before the same frame
//	return walk.resume(ip, sp, fp)  goes on at a return address
//	return walk.stop()              ends the stack
//
// The package may import runtime/binary.
package language

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/symbol"
)

// A Runtime is one implementation of a language.
type Runtime struct {
	Name   string // of the language
	Walker string // Lua source
	// Recognize is called for each file that gtr opens, so it must be quick. It returns nil and no
	// error for a file that is not the runtime's. An error becomes a notice, and the stacks stay
	// native. The file may be closed after the call.
	Recognize func(file *symbol.Binary) (Build, error)
	// Libraries, if it is set, returns the files that a program of the runtime's will open by itself.
	// gtr reads them before it starts that program.
	Libraries func(program string) []string
}

// A Build is one file that has a runtime's code. Its methods are called by one goroutine at a time.
type Build interface {
	// Settings is called for each process that maps the file. If it returns ErrNotReady, it is called
	// again shortly. It is also called once with nil, and that result serves a process that gtr has not
	// seen yet. Any other error becomes a notice.
	Settings(*Process) (Settings, error)
	// Describe is called as soon as the walker has defined a function, though the process may have
	// ended by then. It returns nil if it cannot name the function.
	Describe(Definition) Function
}

// ErrNotReady says that the settings need a process, or one that has got further with its start.
var ErrNotReady = errors.New("the runtime has not started yet")

// Settings has a value for each name that the walker reads as settings.NAME.
type Settings map[string]int64

// A Process is one that has mapped a Build.
type Process struct {
	PID  int
	Bias uint64 // is added to an address in the file to give the address in the process
}

// ReadAt reads the process's memory.
func (p *Process) ReadAt(to []byte, address int64) (int, error) {
	if len(to) == 0 {
		return 0, nil
	}
	n, err := unix.ProcessVMReadv(p.PID, []unix.Iovec{{Base: &to[0], Len: uint64(len(to))}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(to)}}, 0)
	if err == nil && n < len(to) {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

// A Definition is what a walker gave to walk.define.
type Definition struct {
	Process *Process
	Words   [object.MaxDefinitionWords]uint64
	// Parts has object.MaxDefinitionParts pieces of the process's memory, each cut to
	// object.MaxPartSize. One that was not given, or could not be read, is empty.
	Parts [][]byte
}

// A Function is code that a walker has defined. It needs the process no more.
type Function interface {
	// At returns the calls that are active at a position, innermost first. All but the last were inlined.
	// It returns none for code that the language hides from its own stack traces.
	At(position uint64) []Frame
}

// A Frame is a place in the source. File may be "", and Line 0.
type Frame struct {
	Name, File string
	Line       int
}
