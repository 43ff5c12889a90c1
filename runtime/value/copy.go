package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A copied is the bytes of a types.Copy.
type copied struct {
	codec *Codec
	data  []byte
}

// DecodeCopy returns the value that deref has copied. A struct or an array becomes a table. It has
// an entry for a NULL pointer too, so that text and JSON show every field.
func (c *Codec) DecodeCopy(form *types.Form, data []byte) capture.Value {
	if len(data) < form.CopySize() {
		return nil
	}
	return copied{c, data}.value(form.Root())
}

// CodeIn returns the addresses of the kernel's functions that a copy points to.
func CodeIn(form *types.Form, data []byte) (addresses []uint64) {
	if len(data) < form.CopySize() {
		return nil
	}
	form.Root().Walk(func(p types.Part) {
		if p.Kind != types.FormCode {
			return
		}
		if address := binary.LittleEndian.Uint64(data[p.Bit/8:]); object.Frame(address).InKernel() {
			addresses = append(addresses, address)
		}
	})
	return addresses
}

// Bits returns width bits, at an offset in bits, as an integer.
func Bits(data []byte, offset, width int, signed bool) int64 {
	var words [2 * types.WordSize]byte
	copy(words[:], data[offset/8:])
	skipped := offset % 8
	return types.Extend(binary.LittleEndian.Uint64(words[:])>>skipped|uint64(words[types.WordSize])<<(64-skipped), width, signed)
}

func (c copied) word(offset int) uint64 { return binary.LittleEndian.Uint64(c.data[offset:]) }

func (c copied) value(p types.Part) capture.Value {
	switch p.Kind {
	case types.FormInteger, types.FormBool:
		return integerValue(p.Form, Bits(c.data, p.Bit, p.Width, p.Signed))
	case types.FormStruct, types.FormArray:
		return c.table(p, math.MaxInt)
	}
	own := c.data[p.Bit/8:][:p.Width/8]
	switch p.Kind {
	case types.FormFloat:
		return FloatOf(own)
	case types.FormWide:
		reversed := slices.Clone(own)
		slices.Reverse(reversed)
		return capture.String("0x" + new(big.Int).SetBytes(reversed).Text(16))
	case types.FormChars:
		own, _, _ = bytes.Cut(own, []byte{0})
	case types.FormIP:
		address, _ := netip.AddrFromSlice(own)
		return capture.String(address.String())
	case types.FormPointer, types.FormCode, types.FormText, types.FormString, types.FormSlice:
		return c.pointer(p)
	}
	return capture.String(own)
}

// FloatOf returns the float or double in 4 or 8 bytes.
func FloatOf(data []byte) capture.Float {
	if len(data) == 4 {
		return capture.Float(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	}
	return capture.Float(math.Float64frombits(binary.LittleEndian.Uint64(data)))
}

func integerValue(form *types.Form, n int64) capture.Value {
	if form.Kind == types.FormBool {
		return capture.Bool(n != 0)
	}
	if form.Names != nil {
		if _, isNamed := form.Names.Find(n); isNamed || form.Names.Flags && n != 0 {
			return capture.String(form.Names.Of(n))
		}
	}
	if n < 0 && !form.Signed {
		return capture.Unsigned(n)
	}
	return capture.Int(n)
}

// table returns the first few of the values that are inside a part.
func (c copied) table(p types.Part, most int) *capture.Table {
	table := &capture.Table{}
	for inner := range p.Inside() {
		if len(table.Entries) == most {
			break
		}
		var key capture.Value = capture.String(inner.Name)
		if p.Kind != types.FormStruct {
			table.Length++
			key = capture.Int(table.Length)
		}
		table.Add(key, c.value(inner))
	}
	return table
}

// pointer returns what a pointer leads to, or its address if that was not copied.
func (c copied) pointer(p types.Part) capture.Value {
	address, length := c.word(p.Bit/8), uint64(1)
	if p.Kind == types.FormString || p.Kind == types.FormSlice {
		length = c.word(p.Bit/8 + types.WordSize)
	}
	size, isFollowed := p.Reach()
	switch {
	case length == 0:
	case address == 0:
		return nil
	case p.Kind == types.FormCode && object.Frame(address).InKernel():
		return capture.String(c.codec.symbolText(object.Frame(address)))
	case !isFollowed || c.word(p.Area) == 0:
		return capture.Pointer(address)
	}
	target, kept := c.data[p.Target():][:size], int(min(length, uint64(p.Count)))
	switch p.Kind {
	case types.FormPointer:
		return c.table(p, 1).Entries[0].Value
	case types.FormSlice:
		list := c.table(p, kept)
		if length > uint64(kept) {
			list.Length++
			list.Add(capture.Int(list.Length), capture.String(cutMark))
		}
		return list
	case types.FormText:
		target, _, _ = bytes.Cut(target, []byte{0})
		length, kept = uint64(len(target)), min(len(target), p.Count)
	}
	if length > uint64(kept) {
		return capture.String(string(target[:kept]) + cutMark)
	}
	return capture.String(target[:kept])
}
