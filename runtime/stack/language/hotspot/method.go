package hotspot

import (
	"strings"

	"gtr/runtime/stack/language"
)

// A method is what is needed to name the places in a Java method.
type method struct {
	name string // as Java's stack traces have it, or "" if it could not be read
	file string
	// lines is HotSpot's compressed table from bytecode indexes to lines, with whatever follows it.
	lines         string
	excludedBytes uint32
	// hidden is set for code that Java's stack traces leave out, such as the class that the JVM
	// generates to call a lambda.
	hidden bool
}

// methodSymbols are the addresses of the Symbols that name a method. sourceFile may be 0.
type methodSymbols struct{ class, name, sourceFile uint64 }

// followMethod reads the method at the address of a Method.
func (l *layout) followMethod(m *memory, address uint64) method {
	constMethod := m.word(address + l.method.constMethod)
	pool := m.word(constMethod + l.constMethod.constants)
	constant := func(index uint64) uint64 {
		if index == 0 {
			return 0
		}
		return m.word(pool + l.pool.sizeOf + 8*index)
	}
	symbols := methodSymbols{
		class:      m.word(m.word(pool+l.pool.holder) + l.klass.name),
		name:       constant(m.u16(constMethod + l.constMethod.name)),
		sourceFile: constant(m.u16(pool + l.pool.sourceFile)),
	}
	if !l.hidden.inMethod {
		address = constMethod
	}
	return l.readMethod(m, constMethod, symbols, m.u16(address+l.hidden.flags)&l.hidden.mask != 0)
}

func (l *layout) readMethod(m *memory, constMethod uint64, symbols methodSymbols, hidden bool) method {
	class, name := l.readSymbol(m, symbols.class), l.readSymbol(m, symbols.name)
	if class == "" || name == "" {
		return method{}
	}
	// The name of a class that is generated at run time ends in an address, which would keep equal
	// stacks of different processes apart.
	class, _, _ = strings.Cut(class, "+0x")
	found := method{
		name: strings.ReplaceAll(class, "/", ".") + "." + name, file: l.readSymbol(m, symbols.sourceFile),
		excludedBytes: l.excludedBytes, hidden: hidden,
	}
	if c := &l.constMethod; m.u16(constMethod+c.flags)&c.hasLines != 0 {
		// The table follows the bytecodes. The ConstMethod's size is in words.
		start := c.sizeOf + m.u16(constMethod+c.codeSize)
		found.lines = string(m.bytes(constMethod+start, 8*m.u32(constMethod+c.size)-start))
	}
	return found
}

func (l *layout) readSymbol(m *memory, symbol uint64) string {
	if symbol == 0 {
		return ""
	}
	return string(m.bytes(symbol+l.symbol.body, m.u16(symbol+l.symbol.length)))
}

// unknownBCI is no bytecode's index, so a frame with it has no line.
const unknownBCI = -1

// line returns the line of a bytecode, or 0. The table need not be sorted, and may have an index
// twice, so this chooses as Java's stack traces do.
func (m method) line(bci int) (found int) {
	const escape = 0xff
	s := stream{m.lines, m.excludedBytes}
	for start, line, best := 0, 0, 0; ; {
		switch step := s.byte(); step {
		case 0:
			return found
		case escape:
			start += s.signed()
			line += s.signed()
		default:
			start, line = start+int(step>>3), line+int(step&7)
		}
		if start == bci {
			return line
		} else if best <= start && start < bci {
			best, found = start, line
		}
	}
}

// appendFrame adds the frame at a bytecode. A hidden method has one only while it is running
// itself, so that a profile still shows the time spent in it.
func (m method) appendFrame(frames []language.Frame, bci int, running bool) []language.Frame {
	if m.hidden && !running {
		return frames
	}
	return append(frames, language.Frame{Name: m.name, File: m.file, Line: m.line(bci)})
}

// interpreted is a method whose positions are bytecode indexes.
type interpreted struct{ method }

func (i interpreted) At(position uint64) []language.Frame {
	bci, interrupted := splitPosition(position)
	return i.appendFrame(nil, bci, interrupted)
}

// A stream reads HotSpot's compressed integers. Past its end it gives zeros.
type stream struct {
	rest          string
	excludedBytes uint32
}

func (s *stream) byte() byte {
	if s.rest == "" {
		return 0
	}
	next := s.rest[0]
	s.rest = s.rest[1:]
	return next
}

// unsigned reads the coding that HotSpot calls UNSIGNED5. It has up to five digits in base 64,
// lowest first. A digit takes a byte and may exceed 63, and a byte below 192 is the last.
func (s *stream) unsigned() (sum uint32) {
	const digits, digitBits, firstHigh = 5, 6, 192
	for i := 0; i < digits && s.rest != ""; i++ {
		next := uint32(s.byte())
		if sum += (next - s.excludedBytes) << (digitBits * i); next < firstHigh {
			break
		}
	}
	return sum
}

// signed reads an integer whose sign is in its lowest bit.
func (s *stream) signed() int {
	value := s.unsigned()
	return int(int32(value>>1) ^ -int32(value&1))
}
