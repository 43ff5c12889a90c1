package hotspot

import (
	"io"
	"unique"

	"gtr/runtime/stack/language"
)

// An nmethod is one compilation of a method, or the wrapper of a native method. It is a copy,
// so it stays valid when the JVM frees the code. Offsets count from the start of the original.
type nmethod struct {
	root method
	// isRead is false if the original had gone before gtr could read it. Only root is set then.
	isRead bool
	points []point // sorted
	// code has the instructions, which start at the offset codeStart.
	code      []byte
	codeStart int
	// hasChecks is set once the points include the checks that lead to traps.
	hasChecks bool
}

// A point is an offset for which the compiler has recorded the place in the source. By default
// there is one only where a thread may stop: after a call, and at a poll for a safepoint.
type point struct {
	offset int
	scope  *scope
}

// A scope is a bytecode of a method. If the method is inlined, caller is the call.
type scope struct {
	// method is shared, since one may be inlined into thousands of others.
	method unique.Handle[method]
	bci    int
	caller *scope
}

// readNMethod copies an nmethod, except for its root. If the JVM has freed it or has ended, the
// result is empty.
func (l *layout) readNMethod(process io.ReaderAt, address, compileID uint64) *nmethod {
	m, at := newMemory(process), &l.nmethod
	code, scopes := at.code.in(m, address), at.scopes.in(m, address)
	r := scopeReader{
		layout: l, memory: m, root: m.word(address + at.method), metadata: at.metadata.in(m, address),
		data:   string(m.bytes(scopes, at.scopesEnd.in(m, address)-scopes)),
		scopes: map[uint32]*scope{}, methods: map[uint64]unique.Handle[method]{},
	}
	n := &nmethod{isRead: true, codeStart: int(code - address)}
	first, end := at.pcs.in(m, address), at.pcsEnd.in(m, address)
	for pc := first; pc < end && end-first <= longestRead && !m.failed; pc += l.pcDesc.sizeOf {
		// The entries at both ends have no scope.
		if s := r.scope(uint32(m.u32(pc + l.pcDesc.scope))); s != nil {
			n.points = append(n.points, point{n.codeStart + int(m.u32(pc+l.pcDesc.pc)), s})
		}
	}
	if n.points != nil {
		n.code = m.read(code, at.stubs.in(m, address)-code)
	}
	// The JVM has run on meanwhile. Compile ids are never reused, so what was read is right if the
	// same compilation is still in place, with its data.
	now := newMemory(process)
	if m.failed || now.unsigned(address-l.heap.blockHeader+l.heap.blockUsed, 1) == 0 || now.u32(address+at.compileID) != compileID ||
		now.word(address+at.method) != r.root || at.scopes.in(now, address) != scopes {
		return &nmethod{}
	}
	return n
}

// A scopeReader decodes the scopes of one nmethod. If they make no sense, it marks its memory as
// failed.
type scopeReader struct {
	*layout
	*memory
	root, metadata uint64 // the addresses of the compiled Method, and of an array of all Methods
	data           string
	scopes         map[uint32]*scope
	methods        map[uint64]unique.Handle[method]
}

// scope returns the scope at an offset in the data, or nil for the offset 0.
func (r *scopeReader) scope(offset uint32) *scope {
	if known := r.scopes[offset]; known != nil || offset == 0 {
		return known
	}
	s := stream{r.data[min(int(offset), len(r.data)):], r.excludedBytes}
	// Both numbers are stored plus one. The bytecode index -1 stands for the method's entry.
	caller, index, bci := s.unsigned(), s.unsigned(), max(int(s.unsigned())-1, 0)
	address := r.word(r.metadata + 8*uint64(index-1))
	if _, known := r.methods[address]; !known {
		r.methods[address] = unique.Make(r.followMethod(r.memory, address))
	}
	// A caller is always written before its callee.
	if r.failed || caller >= offset || caller == 0 && address != r.root || r.methods[address].Value().name == "" {
		r.failed = true
		return nil
	}
	r.scopes[offset] = &scope{r.methods[address], bci, r.scope(caller)}
	return r.scopes[offset]
}

func (n *nmethod) At(position uint64) (frames []language.Frame) {
	offset, interrupted := splitPosition(position)
	// A call that cannot stop the thread has no scope, as one to release a lock. It is often out of line, so
	// the code around it says nothing.
	if _, isExact := n.search(offset); !n.isRead || !isExact && !interrupted {
		return n.root.appendFrame(nil, unknownBCI, interrupted)
	}
	for s, running := n.scopeAt(offset), interrupted; s != nil; s, running = s.caller, false {
		frames = s.method.Value().appendFrame(frames, s.bci, running)
	}
	return frames
}
