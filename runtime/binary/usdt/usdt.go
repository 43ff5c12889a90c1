// Package usdt reads the probes that programs declare with <sys/sdt.h>.
package usdt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"gtr/runtime/binary/symbol"
)

// A Probe is one place of a probe. Several may have one name.
type Probe struct {
	Provider, Name string
	Address        uint64
	// Semaphore is the address of a counter of tracers that the program tests, or 0.
	Semaphore uint64
	// Arguments is in the assembler's words, such as "-4@%edi 8@16(%rsp)".
	Arguments string
}

// Probes returns those of a file.
func Probes(b *symbol.Binary) ([]Probe, error) {
	notes, _ := b.Section(".note.stapsdt")
	_, base := b.Section(".stapsdt.base")
	return parseNotes(notes, base)
}

var errDamaged = errors.New("its USDT notes are damaged")

// parseNotes takes the address of .stapsdt.base, or 0. Each note has the address
// that that had at linking, and so tells how far prelink has moved the file.
func parseNotes(notes []byte, base uint64) (probes []Probe, _ error) {
	const headerSize, addressesSize, probeNote = 12, 24, 3
	order := binary.LittleEndian
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for len(notes) > 0 {
		if len(notes) < headerSize {
			return nil, errDamaged
		}
		ownerSize, size, kind, rest := padded(order.Uint32(notes)), order.Uint32(notes[4:]), order.Uint32(notes[8:]), notes[headerSize:]
		if ownerSize+uint64(size) > uint64(len(rest)) {
			return nil, errDamaged
		}
		owner, content := rest[:ownerSize], rest[ownerSize:][:size]
		notes = rest[min(ownerSize+padded(size), uint64(len(rest))):]
		if kind != probeNote || string(owner) != "stapsdt\x00" {
			continue
		}
		texts := bytes.SplitN(content[min(addressesSize, size):], []byte{0}, 4)
		if len(texts) < 4 {
			return nil, errDamaged
		}
		p := Probe{string(texts[0]), string(texts[1]), order.Uint64(content), order.Uint64(content[16:]), string(texts[2])}
		if p.Address == 0 { // the linker dropped its code
			continue
		}
		if linked := order.Uint64(content[8:]); base != 0 && linked != 0 {
			if p.Address += base - linked; p.Semaphore != 0 {
				p.Semaphore += base - linked
			}
		}
		probes = append(probes, p)
	}
	return probes, nil
}

// SharesPage reports whether a semaphore's page of the file is also the last of an
// earlier writable segment, as lld lays files out. While a process starts, the
// kernel takes that copy of the page for the semaphore's.
func SharesPage(b *symbol.Binary, p Probe) bool {
	offset, _ := b.Offset(p.Semaphore)
	page := offset &^ uint64(os.Getpagesize()-1)
	return p.Semaphore != 0 && slices.ContainsFunc(b.Segments(), func(s symbol.Segment) bool {
		return s.IsWritable && s.Address+s.Size <= p.Semaphore && s.Offset <= offset && s.Offset+s.Size > page
	})
}
