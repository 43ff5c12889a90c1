// Package usdt reads the static probes that programs declare with <sys/sdt.h>.
//
// Each probe is an ELF note that gives its address, and its arguments as assembler operands.
// The package parses those operands into the locations that gtr's compiler reads. It may
// import symbol, elffile and the compiler's target package.
package usdt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/symbol"
)

// A Probe is one place where a static probe is in the code. Several may have the same name.
type Probe struct {
	Provider, Name string
	Address        uint64
	// Semaphore is the address of a counter of attached tracers, or 0. The program tests the
	// counter before it computes the probe's arguments.
	Semaphore uint64
	// Arguments is in assembler syntax, such as "-4@%edi 8@16(%rsp)".
	Arguments string
}

// Probes returns the static probes of a file.
func Probes(b *symbol.Binary) ([]Probe, error) {
	notes, _ := b.Section(".note.stapsdt")
	_, base := b.Section(".stapsdt.base")
	return parseNotes(notes, base)
}

var errDamaged = errors.New("its USDT notes are damaged")

// parseNotes reads the probes' notes. base is the address of the section .stapsdt.base, or 0.
// Each note records where that section was at link time, so the difference tells how far
// prelink has moved the file since.
func parseNotes(notes []byte, base uint64) (probes []Probe, _ error) {
	const addressesSize, probeNote = 24, 3
	order := binary.LittleEndian
	all, whole := elffile.ParseNotes(notes)
	if !whole {
		return nil, errDamaged
	}
	for _, note := range all {
		content := note.Content
		if note.Kind != probeNote || note.Owner != "stapsdt\x00" {
			continue
		}
		texts := bytes.SplitN(content[min(addressesSize, len(content)):], []byte{0}, 4)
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

// SharesPage reports whether the file page that holds a probe's semaphore is also the last
// page of an earlier writable segment, as happens with lld. The page is then mapped twice, and
// while a process starts, the kernel raises the semaphore in the wrong copy.
func SharesPage(b *symbol.Binary, p Probe) bool {
	offset, _ := b.Offset(p.Semaphore)
	page := offset &^ uint64(os.Getpagesize()-1)
	return p.Semaphore != 0 && slices.ContainsFunc(b.Segments(), func(s symbol.Segment) bool {
		return s.IsWritable && s.Address+s.Size <= p.Semaphore && s.Offset <= offset && s.Offset+s.Size > page
	})
}
