package hotspot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gtr/runtime/stack/language"
)

// settings returns what walker.lua needs to know of a process.
func (l *layout) settings(m *memory, bias uint64) (language.Settings, error) {
	interpreter, generated := l.readInterpreter(m, m.word(bias+l.static.interpreter))
	heaps := l.readHeaps(m, m.word(bias+l.static.heaps))
	if !generated || len(heaps) == 0 {
		return nil, language.ErrNotReady
	}
	n := &l.nmethod
	// Each handler is in one field, which is an address or else an offset.
	deopt, deoptMethodHandle := min(n.deoptHandler.base, n.deoptHandler.offset), min(n.deoptMethodHandle.base, n.deoptMethodHandle.offset)
	values := map[string]uint64{
		"code_low": heaps[0].low, "code_high": heaps[len(heaps)-1].high,
		"segment_shift": heaps[0].segmentShift, "block_header": l.heap.blockHeader,
		"interpreter_low": interpreter.all.low, "interpreter_high": interpreter.all.high,
		"entries_low": interpreter.entries.low, "entries_high": interpreter.entries.high,
		"returns_low": interpreter.returns.low, "returns_high": interpreter.returns.high,
		"call_stub_return": m.word(bias + l.static.callStubReturn),
		"shared_low":       m.word(bias + l.static.sharedLow), "shared_high": m.word(bias + l.static.sharedHigh),

		"blob_name": l.blob.name, "blob_size": l.blob.size, "blob_header_size": l.blob.headerSize, "blob_frame_size": l.blob.frameSize,
		"sizeof_nmethod": n.sizeOf, "nmethod_method": n.method, "nmethod_compile_id": n.compileID, "nmethod_original_pc": n.originalPC,
		"nmethod_stubs":    n.stubs.offset,
		"header_copy_size": 8 + max(l.blob.frameSize, l.blob.headerSize, n.method, deopt, deoptMethodHandle),
		"nmethod_deopt":    deopt, "nmethod_deopt_mh": deoptMethodHandle, "deopt_is_offset": oneIf(n.deoptHandler.base == absent),

		"method_const": l.method.constMethod, "sizeof_const": l.constMethod.sizeOf, "const_size": l.constMethod.size,
		"const_pool": l.constMethod.constants, "const_code_size": l.constMethod.codeSize, "const_name": l.constMethod.name,
		"hidden_in_method": oneIf(l.hidden.inMethod), "hidden_flags": l.hidden.flags, "hidden_mask": l.hidden.mask,
		"sizeof_pool": l.pool.sizeOf, "pool_holder": l.pool.holder, "pool_source_file": l.pool.sourceFile, "klass_name": l.klass.name,
		"symbol_hash": l.symbol.hash, "symbol_length": l.symbol.length, "symbol_body": l.symbol.body,
	}
	for i := range maxHeaps {
		h := heap{span: span{low: math.MaxInt64}}
		if i < len(heaps) {
			h = heaps[i]
		}
		values[fmt.Sprintf("heap%d_low", i+1)], values[fmt.Sprintf("heap%d_map", i+1)] = h.low, h.segmentMap
	}
	if m.failed {
		return nil, language.ErrNotReady
	}
	settings := language.Settings{}
	for name, value := range values {
		settings[name] = int64(value)
	}
	return settings, nil
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// A span is the addresses from low up to high.
type span struct{ low, high uint64 }

// extend adds a later span, and whatever lies before that.
func (s *span) extend(next span) { s.low, s.high = cmp.Or(s.low, next.low), next.high }

// A heap is one part of the code cache. It is divided into segments, and its map has a byte for
// each. The JVM reserves the addresses of both at its start.
type heap struct {
	span
	segmentMap, segmentShift uint64
}

// maxHeaps counts one heap for stubs, one for methods that are being profiled, and one for other
// methods.
const maxHeaps = 3

// readHeaps returns the heaps in the order of their addresses.
func (l *layout) readHeaps(m *memory, array uint64) (heaps []heap) {
	for i := range min(m.u32(array+l.array.length), maxHeaps) {
		h := m.word(m.word(array+l.array.data) + 8*i)
		heaps = append(heaps, heap{
			span{m.word(h + l.heap.memory + l.space.low), m.word(h + l.heap.memory + l.space.high)},
			m.word(h + l.heap.segmentMap + l.space.low), m.u32(h + l.heap.segmentShift),
		})
	}
	slices.SortFunc(heaps, func(a, b heap) int { return cmp.Compare(a.low, b.low) })
	return heaps
}

// An interpreter is a series of pieces of generated code, which HotSpot calls codelets.
type interpreter struct {
	all     span
	entries span // the codelets that build a method's frame
	returns span // the codelets that remove it
}

// readInterpreter also reports whether the JVM has finished generating the interpreter.
func (l *layout) readInterpreter(m *memory, queue uint64) (found interpreter, generated bool) {
	const (
		firstReturn, lastReturn = 172, 177 // the bytecodes from ireturn to return
		mostCodelets            = 1000
	)
	at := m.word(queue + l.stubQueue.buffer)
	end := at + m.u32(queue+l.stubQueue.end)
	for i := 0; i < mostCodelets && at < end && !m.failed; i++ {
		codelet := span{at, at + m.u32(at+l.codelet.size)}
		description, bytecode := m.cString(m.word(at+l.codelet.description)), m.u32(at+l.codelet.bytecode)
		switch {
		case description == "_shouldnotreachhere": // This is the last one, and it never runs.
			return found, true
		case strings.Contains(description, "method entry point"):
			found.entries.extend(codelet)
		case firstReturn <= bytecode && bytecode <= lastReturn:
			found.returns.extend(codelet)
		}
		found.all.extend(codelet)
		at = codelet.high
	}
	return found, false
}
