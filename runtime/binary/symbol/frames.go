package symbol

import "gtr/runtime/binary/internal/guard"

// FunctionAt returns the name of the function around a file offset, and how far into the
// function the offset is. It is quick, because it reads no DWARF.
func (b *Binary) FunctionAt(offset uint64) (name string, into uint64, found bool) {
	address, found := b.Address(offset)
	if !found {
		return "", 0, false
	}
	if f, found := b.Around(address); found {
		return f.Name(), address - f.Address, true
	}
	if name, into, found := b.stubAround(address); found {
		return name, into, true
	}
	return b.labelBefore(address)
}

// Frames returns the function and the inlined calls that contain the instruction at a file
// offset, innermost first. It returns none if nothing is known there. For a return address,
// pass the offset of the byte before it, which is in the call instruction.
func (b *Binary) Frames(offset uint64) []Frame {
	address, loaded := b.Address(offset)
	if !loaded {
		return nil
	}
	frames, _ := guard.Call(func() ([]Frame, error) { return b.sourceFrames(address), nil })
	switch f, named := b.Around(address); {
	case named && frames == nil:
		return []Frame{{Func: f.Name()}}
	case named:
		frames[len(frames)-1].Func = f.Name()
	}
	return frames
}

func (b *Binary) sourceFrames(address uint64) []Frame {
	if b.IsGo(address) {
		return b.goTable().Frames(address)
	}
	if b.Debug() == nil {
		return nil
	}
	return b.Debug().Frames(address)
}
