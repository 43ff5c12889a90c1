package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// Up to these sizes, plain stores are faster than a helper's call.
const (
	inlineCopy = 128
	inlineZero = 272
)

// A memoryRef is a word-aligned place in memory.
type memoryRef struct {
	base   *ssa.Value
	offset int
}

func (s memoryRef) plus(offset int) memoryRef { return memoryRef{s.base, s.offset + offset} }

func (p *Program) pointer(s memoryRef) *ssa.Value { return p.Offset(s.base, s.offset) }

func (p *Program) zero(to memoryRef, size int) {
	if size > inlineZero {
		for done := 0; done < size; done += zeroBytes {
			p.Read(ssa.KernelSpace, p.pointer(to.plus(done)), p.Const(int64(min(size-done, zeroBytes))), p.sourceOfZeros())
		}
		return
	}
	for i := 0; i < size; i += types.WordSize {
		p.Store(to.base, to.offset+i, types.WordSize, p.Const(0))
	}
}

// sourceOfZeros returns an address from which a helper reads zeros. On x86-64 that is NULL: the
// helper refuses it without a page fault, and clears its target with memset, as after any failed
// read.
func (p *Program) sourceOfZeros() *ssa.Value {
	if p.Kernel.Arch.Name == "amd64" {
		return p.Const(0)
	}
	return p.zeros()
}

// Zeroed returns a new slot of zeros.
func (p *Program) Zeroed(size int) *ssa.Value {
	slot := p.NewSlot(size)
	p.zero(memoryRef{slot, 0}, slot.Slot.Size)
	return slot
}

// copyBytes writes a buffer's bytes, and pads them with zeros to room bytes.
func (p *Program) copyBytes(to memoryRef, room int, from value) {
	size := min(room, from.room())
	if from.data == nil {
		size = min(room, types.RoundUp(len(from.text)))
	}
	if size > inlineCopy {
		p.Read(ssa.KernelSpace, p.pointer(to), p.Const(int64(size)), p.bytes(from))
	} else {
		for i := range size / types.WordSize {
			p.Store(to.base, to.offset+i*types.WordSize, types.WordSize, p.alignedWord(from, i))
		}
	}
	p.zero(to.plus(size), room-size)
}

// store writes v in the layout of t.
func (p *Program) store(to memoryRef, t types.Type, v value) {
	p.storeIn(to, t, p.as(t, v), p.Const(1))
}

// storeIn is store for a value that may be a field of records. Present is 1 if all those records
// exist. If one does not, all its bytes must be zero, or equal keys would differ.
func (p *Program) storeIn(to memoryRef, t types.Type, v value, present *ssa.Value) {
	payload := to.plus(t.PayloadOffset())
	switch {
	case t.Kind.IsWord():
		p.Store(payload.base, payload.offset, types.WordSize, v.word)
	case t.Kind.IsBuffer():
		p.copyBytes(payload.plus(types.BufferBytes), types.RoundUp(t.Cap), v)
		header := p.Binary(ssa.OpOr, v.word, p.Immediate(ssa.OpShl, v.cut, 8*types.BufferCut))
		p.Store(payload.base, payload.offset, types.WordSize, header)
	}
	for i, field := range t.Fields {
		p.storeIn(to.plus(t.FieldOffset(i)), field.Type, v.fields[i], p.Binary(ssa.OpAnd, present, p.hasTag(v, types.TagPayload)))
	}
	// The tag comes last, so that another CPU never finds it before the payload.
	if t.PayloadOffset() != 0 {
		p.Store(to.base, to.offset, types.WordSize, p.Keep(present, v.tag))
	}
}

// inSlot returns a slot that holds v in the layout of t, followed by extra undefined bytes.
func (p *Program) inSlot(t types.Type, v value, extra int) *ssa.Value {
	slot := p.NewSlot(t.Size() + extra)
	if t.Size() == 0 {
		p.zero(memoryRef{slot, 0}, types.WordSize)
	}
	p.store(memoryRef{slot, 0}, t, v)
	return slot
}

// view loads a value's scalars from memory. Its buffers are not copied, and still point into that
// memory.
func (p *Program) view(from memoryRef, t types.Type) value {
	v := p.blank(t, types.TagPayload)
	if t.PayloadOffset() != 0 {
		v.tag = p.Load(from.base, from.offset, 1)
	}
	payload := from.plus(t.PayloadOffset())
	switch {
	case t.Kind.IsWord():
		v.word = p.Load(payload.base, payload.offset, types.WordSize)
	case t.Kind.IsBuffer():
		header := p.Load(payload.base, payload.offset, types.WordSize)
		v.word, v.cut = p.Extend(header, 8*types.BufferCut, false), p.Immediate(ssa.OpShr, header, 8*types.BufferCut)
		if t.Cap > 0 {
			v.data = p.pointer(payload.plus(types.BufferBytes))
		}
	}
	for i, field := range t.Fields {
		v.fields[i] = p.view(from.plus(t.FieldOffset(i)), field.Type)
	}
	return v
}

// copyBuffers copies each buffer of v for which mayChange holds to a new slot.
func (p *Program) copyBuffers(v value, mayChange func(data *ssa.Value) bool) value {
	if v.data != nil && mayChange(v.data) {
		slot := p.NewSlot(v.room())
		p.copyBytes(memoryRef{slot, 0}, v.room(), v)
		v.data = slot
	}
	fields := make([]value, len(v.fields))
	for i, field := range v.fields {
		fields[i] = p.copyBuffers(field, mayChange)
	}
	v.fields = fields
	return v
}

// load is like view, but also copies each buffer.
func (p *Program) load(from memoryRef, t types.Type) value {
	return p.copyBuffers(p.view(from, t), func(*ssa.Value) bool { return true })
}

// CopyTo copies whole words between aligned pointers.
func (p *Program) CopyTo(to, from *ssa.Value, size int) {
	p.copyBytes(memoryRef{to, 0}, size, value{Type: types.Text(size), data: from})
}
