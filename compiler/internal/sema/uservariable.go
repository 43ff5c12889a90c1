package sema

import (
	"fmt"
	"path"

	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A variableFinder builds the code that finds a user program's variable in the current process.
type variableFinder struct {
	*builtinCall
	*target.Variable
	name string // as the script wrote it
}

func (call *builtinCall) findVariable() variableFinder {
	name := call.constantString(call.arg(0), "a variable's name")
	if call.probe.Variables == nil {
		fail(call.at, "", "there are no programs here in which to find '%s'", name)
	}
	call.site.consultSharedBySyscalls()
	v, err := call.probe.Variables.Variable(call.site.Site, name)
	check(call.arg(0).at, err)
	return variableFinder{call, v, name}
}

func (call *builtinCall) userAddress() value { return call.findVariable().locate() }

func (call *builtinCall) userVariable() value {
	f := call.findVariable()
	typ := f.Type()
	if len(call.args.terms) > 1 {
		typ = call.typeArg(1)
	} else if typ == nil {
		example := map[int64]string{1: "char", 2: "short", 4: "int", 8: "long"}[f.Size]
		if example == "" {
			example = fmt.Sprintf("char[%d]", f.Size)
		}
		fail(call.at, fmt.Sprintf(`give its type, as in uvar(%s, "%s"); for a function, use uaddr`, shortText(call.arg(0).at), example),
			"no DWARF has the type of '%s', which takes %d bytes", f.name, f.Size)
	}
	// A variable that the program has not written yet may be in a page that is not there.
	address := call.add(&Node{Op: OpPageIn, Type: types.Integer(), At: call.at, Args: []*Node{f.locate()}, Int: f.Size, Space: UserSpace})
	return call.memory.load(cPlace{address: address, space: UserSpace, user: true}, call.site.complete(typ), call.at)
}

func (f variableFinder) plus(x *Node, n int64) *Node { return f.word(OpAdd, f.at, x, intNode(n)) }

func (f variableFinder) peek(address *Node, offset int64) *Node {
	return f.memory.readAligned(cPlace{address: address, space: UserSpace}, offset, types.WordSize, f.at)
}

func (f variableFinder) locate() *Node {
	at := f.at
	bias := f.add(&Node{Op: OpLoadBias, Type: types.Integer().OrNil(), At: at, Image: &f.File})
	f.faultIf(term{bias, at}, false, fmt.Sprintf("the process had not loaded %s", path.Base(f.File.Path)))
	switch f.Storage {
	case target.Static:
		return f.plus(bias, f.Offset)
	case target.Preemptible:
		return f.peek(bias, f.Slot)
	}
	thread := f.threadPointer()
	switch f.Storage {
	case target.InThreadBlock:
		return f.plus(thread, f.Offset)
	case target.InStaticBlock:
		return f.plus(f.word(OpAdd, at, thread, f.peek(bias, f.Slot)), f.Offset)
	case target.InModuleBlock:
		return f.plus(f.moduleBlock(thread, f.peek(bias, f.Slot)), f.Offset)
	}
	// A descriptor's second word is an offset from the thread pointer if the library was loaded at
	// the start, or soon enough to get some of the spare room there. Otherwise it points to a
	// module's number and an offset. No heap lies as low as the largest offset.
	const largestOffset = 4 << 20
	argument := f.peek(bias, f.Slot+types.WordSize)
	start := f.choose(at, func(done *label) value {
		f.jumpIf(term{f.test(OpLess, at, argument, intNode(largestOffset)), at}, true, done, single(f.word(OpAdd, at, thread, argument), at))
		return f.word(OpAdd, at, f.moduleBlock(thread, f.peek(argument, 0)), f.peek(argument, types.WordSize))
	})
	return f.plus(f.node(term{start, at}), f.Offset)
}

func (f variableFinder) threadPointer() *Node {
	at, field := f.at, "thread.fsbase"
	if f.kernel.Arch.ThreadPointer == nil {
		field = "thread.uw.tp_value"
	}
	offset, err := types.OffsetOf(f.site.kernelPointer("struct task_struct", at).Target, field)
	check(at, err)
	thread := f.memory.readAligned(cPlace{address: f.word(OpTask, at)}, offset, types.WordSize, at)
	if f.kernel.Arch.ThreadPointer != nil {
		f.faultOn(f.test(OpEqual, at, thread, intNode(0)), "the thread had no thread-local variables yet")
		return thread
	}
	// On arm64 a program sets its first thread's pointer without the kernel, which learns of it only
	// at the next context switch. Until then the kernel has the previous program's. The right one
	// leads to a list of blocks, the first of which lies just after it.
	const fault, furthest = "the kernel had not yet saved this thread's pointer to its thread-local variables", 1 << 20
	first := f.choose(at, func(done *label) value {
		defer func(outer *catcher) { f.catch = outer }(f.catch)
		f.catch = &catcher{label: done}
		return f.blockEntry(f.blockList(thread), intNode(1))
	})
	f.faultIf(term{f.test(OpUnsignedLess, at, f.word(OpSub, at, f.node(term{first, at}), f.plus(thread, 1)), intNode(furthest)), at}, false, fault)
	return thread
}

// blockList returns the address of a thread's list of blocks, which C libraries call the DTV.
func (f variableFinder) blockList(thread *Node) *Node {
	switch {
	case f.kernel.Arch.Name == "amd64":
		return f.peek(thread, types.WordSize)
	case f.File.UsesMusl:
		return f.peek(thread, -types.WordSize)
	}
	return f.peek(thread, 0)
}

// blockEntry returns a module's entry in that list. It has one word in musl, and two in glibc.
func (f variableFinder) blockEntry(list, module *Node) *Node {
	size := int64(2 * types.WordSize)
	if f.File.UsesMusl {
		size = types.WordSize
	}
	return f.peek(f.word(OpAdd, f.at, list, f.word(OpMul, f.at, module, intNode(size))), 0)
}

// moduleBlock returns the address of a thread's block for a library. For one that dlopen has loaded,
// glibc makes the block, and room for it in the list, only when the thread first uses it.
func (f variableFinder) moduleBlock(thread, module *Node) *Node {
	const fault = "the thread had not yet used that library's thread-local variables"
	list := f.blockList(thread)
	if !f.File.UsesMusl {
		f.faultOn(f.test(OpUnsignedLess, f.at, f.peek(list, -2*types.WordSize), module), fault)
	}
	block := f.blockEntry(list, module)
	f.faultOn(f.test(OpLessEqual, f.at, block, intNode(0)), fault)
	return block
}
