// Package debuginfo reads DWARF, to find what a probe can see: the instructions of a source
// line or an inlined call, and the types and locations of variables. It serves both user
// programs and the kernel.
//
// debug/dwarf decodes the entries. A kernel's DWARF takes hundreds of megabytes, so a query
// first narrows the units by address, or by searching their bytes for a name, and parses only
// those. Types are converted to BTF and location expressions to target.Location, which are
// what gtr's compiler reads.
//
// It may import elffile, callframe, symname, the compiler's target package, and the internal
// helpers.
package debuginfo

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/binary/callframe"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/parallel"
	"gtr/runtime/internal/scan"
)

// Options tie a file's DWARF to the code that runs.
type Options struct {
	Arch *target.Arch
	// Layout says where the kernel or a module is in memory. It is nil for a user program.
	Layout elffile.Layout
	// Known returns the types that the kernel's BTF has under a name. One that matches a DWARF
	// type is used in its place, along with every type that it refers to.
	Known func(name string) []btf.Type
	// Program is nil for the kernel and its modules.
	Program *Program
}

// A Program gives what the DWARF of a user program needs from other files and sections.
type Program struct {
	// Frames returns the program's call frame information.
	Frames func() callframe.Index
	// Shared returns the file that dwz moved common entries to, or nil if it is missing.
	Shared func() *elffile.File
	// Split may be nil.
	Split SplitFiles
}

// A Debug is the DWARF of one file, of version 2 to 5. It reads the file on first use, and is
// safe for concurrent use.
//
// For the kernel, its methods take and return addresses in memory. For a user program they use
// the file's own addresses.
type Debug struct {
	Path string
	file *elffile.File
	load func() (*debugData, error)
}

// New returns the DWARF of a file.
func New(file *elffile.File, options Options) *Debug {
	d := &Debug{Path: file.Path, file: file}
	d.load = sync.OnceValues(func() (*debugData, error) {
		data, err := loadDebug(file, options)
		return data, d.failure(err)
	})
	return d
}

// Address returns where a symbol is in memory. The file must be linked: a vmlinux, not a
// module.
func (d *Debug) Address(name string) (address uint64, found bool, err error) {
	data, err := d.load()
	if err != nil {
		return 0, false, err
	}
	symbols, err := guard.Call(d.file.Headers.Symbols)
	for _, s := range symbols {
		if s.Name == name && s.Section != elf.SHN_UNDEF {
			return s.Value + data.bias, true, nil
		}
	}
	return 0, false, d.failure(err)
}

// A Place is an instruction that can be probed, and the variables that are in scope there.
type Place struct {
	Func    string
	Address uint64
	// Inlined is set if a source line is in an inlined copy of its function.
	Inlined bool
	// Opens is set if a source line is the one that declares its function.
	Opens bool
	// Doubtful is set if the instruction may run more or less often than the source says.
	Doubtful bool
	// Ranges has the address ranges of an inlined call, if DWARF gives them.
	Ranges [][2]uint64
	// Args returns the function's parameters, and at a source line its locals too.
	Args func() []target.Arg
}

func (d *Debug) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read the DWARF of %s: %w", d.Path, err)
}

// debugData is the DWARF once its sections have been read and its units found.
type debugData struct {
	*dwarfFile
	// shared is the file into which dwz moved the entries that several files have in common,
	// or nil.
	shared *dwarfFile
	// files has all that have entries, in the order of their bases.
	files []*dwarfFile

	arch    *target.Arch
	program *Program // nil for the kernel
	bias    uint64   // added to an address of the file to get the one in memory
	units   []unit
	byPC    func() []extent[int] // the code of each unit, with its index in units
	types   *cTypes
	frames  func() callframe.Index
}

// A unit is a compilation unit: the DWARF of one source file. Its functions are computed on
// first use.
type unit struct {
	*dwarf.Entry
	version uint64
	bytes   []byte
	ranges  func() [][2]uint64
	outline func() *outline
	lines   func() *lineTable
}

func loadDebug(file *elffile.File, options Options) (_ *debugData, err error) {
	defer guard.Recover(&err)()
	at, err := file.Place(options.Layout)
	if err != nil {
		return nil, err
	}
	d := &debugData{arch: options.Arch, program: options.Program, bias: at.Bias}
	if d.dwarfFile, err = openDWARF(file, at, 0); err != nil {
		return nil, err
	}
	d.types = newCTypes(d, options.Known)
	d.frames = sync.OnceValue(func() callframe.Index { return callframe.Index{}.WithDebug(d.section("frame")) })
	d.byPC = sync.OnceValue(d.unitExtents)
	if d.program != nil {
		d.frames = d.program.Frames
		if d.shared, err = d.program.openShared(file, dwarf.Offset(len(d.section("info")))); err != nil {
			return nil, err
		}
	}
	if d.files = []*dwarfFile{d.dwarfFile}; d.shared != nil && d.shared.Data != nil {
		d.files = append(d.files, d.shared)
	}
	for _, file := range d.files {
		units, err := d.unitsIn(file)
		if err != nil {
			return nil, err
		}
		d.units = append(d.units, units...)
	}
	if d.program != nil && d.program.Split != nil {
		d.joinSplitUnits(d.program.Split)
	}
	return d, nil
}

// unitsIn lists a file's units by hopping from one header to the next, which is much quicker
// than reading their entries.
func (d *debugData) unitsIn(file *dwarfFile) (units []unit, err error) {
	const lengthSize, version4Header, version5Header, idSize = 4, 11, 12, 8
	info := file.section("info")
	for c := (scan.Cursor{Rest: info}); len(c.Rest) > 0; {
		start := len(info) - len(c.Rest)
		u := unit{bytes: c.Take(c.Fixed(lengthSize))}
		if c.Overrun {
			return nil, errors.New("a unit is cut short, or is in the 64-bit format")
		}
		header := version4Header
		if u.version = scan.At(u.bytes, 0).Fixed(2); u.version >= 5 {
			switch scan.At(u.bytes, 2).Fixed(1) {
			case unitCompiled, unitPartial:
				header = version5Header
			case unitSkeleton, unitSplit:
				header = version5Header + idSize
			default:
				continue
			}
		}
		if u.Entry = d.entry(file.base + dwarf.Offset(start+header)); u.Entry != nil {
			u.ranges = sync.OnceValue(func() [][2]uint64 { return d.rangesOf(u.Entry) })
			u.outline = sync.OnceValue(func() *outline { return d.outline(u.Entry) })
			u.lines = sync.OnceValue(func() *lineTable { return d.lineTable(u.Entry) })
			units = append(units, u)
		}
	}
	return units, nil
}

// The DWARF 5 unit types that gtr reads (DW_UT_...). The others hold only a type.
const (
	unitCompiled = 1
	unitPartial  = 3
	unitSkeleton = 4
	unitSplit    = 5
)

// entry returns the entry at an offset, or nil if there is none.
func (d *debugData) entry(offset dwarf.Offset) *dwarf.Entry {
	e, _ := d.readerAt(offset).Next()
	return e
}

// rangesOf returns the address ranges of an entry's code, leaving out any error in reading them.
func (d *debugData) rangesOf(e *dwarf.Entry) [][2]uint64 {
	if file := d.fileOf(e.Offset); file.skeleton != nil {
		return file.splitRanges(e)
	}
	ranges, _ := d.Ranges(e)
	return ranges
}

// children returns the entries directly inside one.
func (d *debugData) children(parent *dwarf.Entry) (children []*dwarf.Entry) {
	if !parent.Children {
		return nil
	}
	r := d.readerAt(parent.Offset)
	_, _ = r.Next() // the parent again
	for {
		e, _ := r.Next()
		if e == nil || e.Tag == 0 {
			return children
		}
		children = append(children, e)
		r.SkipChildren()
	}
}

// maxOrigins bounds the length of a chain of references, which may be a cycle in a damaged
// file.
const maxOrigins = 8

// origin follows DW_AT_abstract_origin from an inlined or cloned entry to the entry that it is
// a copy of. Any other entry is returned as it is.
func (d *debugData) origin(e *dwarf.Entry) *dwarf.Entry {
	for range maxOrigins {
		offset, isCopy := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !isCopy {
			break
		}
		next := d.entry(offset)
		if next == nil {
			break
		}
		e = next
	}
	return e
}

func nameOf(e *dwarf.Entry) string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

func numberOf(e *dwarf.Entry, attr dwarf.Attr) int64 {
	n, _ := e.Val(attr).(int64)
	return n
}

// searchUnits calls search for each unit, on all CPUs, and returns the results in the order of
// the units.
func searchUnits[T any](units []unit, search func(unit) ([]T, error)) ([]T, error) {
	found := make([][]T, len(units))
	err := parallel.For(len(units), runtime.GOMAXPROCS(0), func(i int) (err error) {
		defer guard.Recover(&err)()
		found[i], err = search(units[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}
