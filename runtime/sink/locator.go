package sink

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/internal/memo"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
)

// maxStacks limits the cache of stacks.
const maxStacks = 1 << 14

// A locator turns the words of stacks into the formats' locations. A user frame's word is a
// file's number and an offset in it. The word also serves as the frame's address, so each file
// appears to be mapped at the same place in every process.
type locator struct {
	machine recording.Machine
	codec   *value.Codec
	kernel  map[value.Frame]*trace.Location
	user    map[object.Frame]*trace.Location
	slices  map[sliceName]*trace.Location
	// managed has the frames of language runtimes. Each inlined call there has a location of its own,
	// since those who read such a stack expect all the calls that the language shows.
	managed map[object.Frame][]*trace.Location
	count   int // of locations
	symbols memo.Map[object.Frame, *trace.Location]
	stacks  map[string][]*trace.Location
	files   map[object.Code]*trace.Mapping
	// anonymous stands for all memory that has no file. For that name, perf reads /tmp/perf-PID.map.
	anonymous *trace.Mapping
	// functions stands for the code of all the managed frames.
	functions *trace.Mapping
}

func newLocator(machine recording.Machine) *locator {
	return &locator{
		machine: machine, codec: value.NewCodec(machine), kernel: map[value.Frame]*trace.Location{},
		user: map[object.Frame]*trace.Location{}, slices: map[sliceName]*trace.Location{}, managed: map[object.Frame][]*trace.Location{},
		stacks: map[string][]*trace.Location{}, files: map[object.Code]*trace.Mapping{},
		anonymous: &trace.Mapping{Path: "//anon", Limit: uint64(object.CodeVDSO.Frame(0))},
		functions: &trace.Mapping{
			Path: "[managed]", Start: uint64(object.CodeAnonymous.Frame(0)), Limit: uint64((object.CodeAnonymous + object.MaxFunctions + 1).Frame(0)),
		},
	}
}

// stack returns a stack without the probe's own frames. The caller must not change it.
func (l *locator) stack(words []byte) []*trace.Location {
	stack, known := l.stacks[string(words)]
	if known || len(words) == 0 {
		return stack
	}
	kernel, user := l.codec.Frames(capture.Packed{Kind: types.Stack, Data: string(words)})
	for _, frame := range kernel {
		stack = append(stack, l.inKernel(frame))
	}
	for _, word := range user {
		if word.Code().IsFunction() {
			stack = append(stack, l.inFunction(word)...)
		} else {
			stack = append(stack, l.inUser(word))
		}
	}
	if len(l.stacks) == maxStacks {
		clear(l.stacks)
	}
	l.stacks[string(words)] = stack
	return stack
}

// symbol returns the location of an instruction pointer.
func (l *locator) symbol(word object.Frame) *trace.Location {
	location := l.symbols.Get(word)
	switch {
	case location != nil:
		return location
	case word.InKernel():
		frame := l.machine.Kernel(uint64(word))
		frame.Address = uint64(word)
		location = l.inKernel(frame)
	default:
		location = l.inUser(word)
	}
	l.symbols.Set(word, location)
	return location
}

func (l *locator) newLocation(address uint64, line trace.Line) *trace.Location {
	l.count++
	return &trace.Location{ID: l.count, Address: address, Lines: []trace.Line{line}}
}

type sliceName struct {
	name     string
	inKernel bool
}

// named returns the location that stands for the slices of a name. Its address only says whether it is in the kernel.
func (l *locator) named(name string, inKernel bool) *trace.Location {
	key := sliceName{name, inKernel}
	if l.slices[key] == nil {
		location := l.newLocation(0, trace.Line{Function: name})
		if l.slices[key] = location; inKernel {
			location.Address = 1 << 63
		}
	}
	return l.slices[key]
}

func (l *locator) inKernel(frame value.Frame) *trace.Location {
	if l.kernel[frame] == nil {
		location := l.newLocation(frame.Address, trace.Line{Function: cmp.Or(frame.Name, frame.String())})
		if m := l.machine.KernelMapping(frame.Module); m != nil && m.Start <= frame.Address && frame.Address < m.Limit {
			location.Mapping = m
		}
		l.kernel[frame] = location
	}
	return l.kernel[frame]
}

func (l *locator) inUser(word object.Frame) *trace.Location {
	if location := l.user[word]; location != nil {
		return location
	}
	frame := l.machine.Lookup(word)
	location := l.newLocation(uint64(word&^object.FrameReturns), lineOf(frame))
	if l.user[word] = location; frame.Module == "" && word != object.FrameIncomplete {
		location.Address, location.Mapping = frame.Address, l.anonymous
	} else {
		location.Mapping = l.file(word.Code(), frame)
	}
	return location
}

func (l *locator) inFunction(word object.Frame) []*trace.Location {
	if l.managed[word] == nil {
		for _, frame := range l.machine.Source(word) {
			location := l.newLocation(uint64(word), lineOf(frame))
			location.Mapping, l.managed[word] = l.functions, append(l.managed[word], location)
		}
	}
	return l.managed[word]
}

func (l *locator) file(code object.Code, frame addrspace.Frame) *trace.Mapping {
	if l.files[code] == nil {
		id, _ := hex.DecodeString(frame.BuildID)
		l.files[code] = &trace.Mapping{
			Path: cmp.Or(frame.Path, frame.Module, frame.Name), BuildID: id,
			Start: uint64(code.Frame(0)), Limit: uint64((code + 1).Frame(0)),
		}
	}
	return l.files[code]
}

func lineOf(frame addrspace.Frame) trace.Line {
	return trace.Line{Function: cmp.Or(frame.Name, frame.String()), File: frame.File, Number: frame.Line}
}

// addSource gives the locations their source lines and inlined calls. It is left for the
// end of the run, because it would be too slow while events arrive.
func (l *locator) addSource() {
	for word, location := range l.user {
		location.Lines = nil
		for _, frame := range l.machine.Source(word) {
			location.Lines = append(location.Lines, lineOf(frame))
		}
	}
}

// A chain is a kernel stack and the user stack that led to it.
type chain struct {
	locations          []*trace.Location
	hasKernel, hasUser bool
}

func (c *chain) reset() { *c = chain{locations: c.locations[:0]} }

// add reports whether the chain had room for the stack. It takes one kernel stack and one user stack.
func (c *chain) add(stack []*trace.Location) bool {
	switch {
	case len(stack) == 0:
	case stack[0].InKernel() && !c.hasKernel:
		c.hasKernel, c.locations = true, slices.Insert(c.locations, 0, stack...)
	case !stack[0].InKernel() && !c.hasUser:
		c.hasUser, c.locations = true, append(c.locations, stack...)
	default:
		return false
	}
	return true
}

// foldedText returns a stack on one line, from the root.
func foldedText(stack []*trace.Location) string {
	names := make([]string, len(stack))
	for i, location := range stack {
		names[len(stack)-1-i] = location.Lines[len(location.Lines)-1].Function
	}
	return strings.Join(names, ";")
}
