package addrspace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"gtr/compiler"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
)

// programs holds the maps through which gtr and the BPF programs share code numbers, unwind
// tables and sightings. compiler/object/frames.go defines their layout.
type programs struct {
	loaded                               *loader.Loaded
	state                                loader.Words
	numbers, tables, runtimes, sightings kernel.Map
	reader                               *ringbuf.Reader
}

func loadPrograms(pool *loader.Pool, setting object.Setting) (*programs, error) {
	if err := kernel.CheckPrivileges(); err != nil {
		return nil, err
	}
	obj, err := compiler.CompileIdentifier(setting)
	if err != nil {
		return nil, err
	}
	loaded, err := pool.Load(obj, loader.Options{})
	if err != nil {
		return nil, err
	}
	p := &programs{loaded: loaded, state: pool.ByRole(object.CodeState).Words()}
	if err := errors.Join(loaded.Programs[0].Err, p.open(pool)); err != nil {
		p.close()
		return nil, err
	}
	p.state.At(object.CodePageShift).Store(uint64(bits.TrailingZeros(uint(os.Getpagesize()))))
	return p, nil
}

func (p *programs) open(pool *loader.Pool) (err error) {
	share := func(role object.Role) (m kernel.Map, err error) {
		fd, err := unix.FcntlInt(uintptr(pool.ByRole(role).FD()), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return m, fmt.Errorf("preparing for user stacks: %w", err)
		}
		m.Map, err = ebpf.NewMapFromFD(fd)
		return m, err
	}
	if p.numbers, err = share(object.CodeNumbers); err != nil {
		return err
	}
	if p.tables, err = share(object.UnwindTables); err != nil {
		return err
	}
	if p.runtimes, err = share(object.Runtimes); err != nil {
		return err
	}
	if p.sightings, err = share(object.CodeReports); err != nil {
		return err
	}
	if p.reader, err = ringbuf.NewReader(p.sightings.Map); err == nil {
		p.reader.SetDeadline(time.Now()) // the watcher does the waiting
	}
	return err
}

func (p *programs) close() {
	if p.reader != nil {
		_ = p.reader.Close()
	}
	_, _, _, _ = p.numbers.Close(), p.tables.Close(), p.runtimes.Close(), p.sightings.Close()
	p.loaded.Close()
}

// identify returns the number by which BPF programs know a file, and their key for it. If they
// have no number yet, the file gets the proposed one. It returns 0 on failure.
//
// It maps the file and runs a BPF program on that mapping. Computing the key from stat would
// not work, because on overlayfs stat describes a different inode from the one that is mapped.
func (p *programs) identify(file *os.File, proposed object.Code) (object.Code, object.CodeKey) {
	memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return 0, object.CodeKey{}
	}
	defer func() { _ = unix.Munmap(memory) }()
	answer := p.state.At(object.CodeIdentified)
	answer.Store(0)
	question := [...]uint64{uint64(uintptr(unsafe.Pointer(&memory[0]))), uint64(proposed)}
	_, _ = p.loaded.Programs[0].Handle.Run(&ebpf.RunOptions{Context: question}) // a failure leaves 0
	key := object.CodeKey{p.state.At(object.CodeIdentifiedKey).Load(), p.state.At(object.CodeIdentifiedKey + types.WordSize).Load()}
	return object.Code(answer.Load()), key
}

// forget removes a key's number, so that the next file with that key gets a new one. It leaves
// a different number alone: if gtr and a program numbered a file at the same time, the key has
// only one of the two.
func (p *programs) forget(key object.CodeKey, number object.Code) {
	var current uint64
	if p.numbers.Lookup(key, &current) == nil && current == uint64(number) {
		_ = p.numbers.Delete(key)
	}
}

// A sighting is a BPF program's report of a mapping that had no number, and to which it gave
// one.
type sighting struct {
	code       object.Code
	key        object.CodeKey
	pid, uid   int
	start      uint64 // of the mapping
	executable bool
	name       string // the file's base name, which may be cut short
}

// readSightings drains the ring buffer. Besides sightings, it has notes of frames that became
// part of a result, and the definitions of functions.
func (p *programs) readSightings(visit func(sighting), note func(frame object.Frame, pid int), define func(record []byte)) {
	for record := (ringbuf.Record{}); p.reader.ReadInto(&record) == nil; {
		word := func(offset int) uint64 { return binary.LittleEndian.Uint64(record.RawSample[offset:]) }
		if len(record.RawSample) == object.NoteSize {
			note(object.Frame(word(object.NoteFrame)), int(word(object.NotePID)))
			continue
		}
		if object.Code(word(object.DefinitionCode)).IsFunction() {
			define(record.RawSample)
			continue
		}
		visit(sighting{
			executable: word(object.ReportExecutable) != 0,
			key:        object.CodeKey{word(object.ReportKey), word(object.ReportKey + types.WordSize)},
			code:       object.Code(word(object.ReportCode)), pid: int(word(object.ReportPID)), uid: int(word(object.ReportUID)),
			start: word(object.ReportStart), name: unix.ByteSliceToString(record.RawSample[object.ReportName:]),
		})
	}
}
