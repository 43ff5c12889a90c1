package symbol

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/internal/scan"
)

// DebugOptions tie a file's DWARF to the code that runs.
type DebugOptions struct {
	Arch   *target.Arch
	Layout Layout
	// Known returns the types that BTF has under a name. One that agrees with a
	// type of the DWARF stands for it, and for all that it leads to.
	Known func(name string) []btf.Type

	program *Binary // nil for the kernel
}

// A Debug is the DWARF of one file, of version 2 to 5. It takes and
// gives addresses in memory, reads on first use, and is safe for concurrent use.
type Debug struct {
	*ELF
	load func() (*debugData, error)
}

// NewDebug returns the DWARF of a file.
func NewDebug(file *ELF, options DebugOptions) *Debug {
	return &Debug{ELF: file, load: sync.OnceValues(func() (*debugData, error) { return loadDebug(file, options) })}
}

// Address returns where a symbol of a linked file is in memory.
func (d *Debug) Address(name string) (address uint64, found bool, err error) {
	data, err := d.load()
	if err != nil {
		return 0, false, d.failure(err)
	}
	symbols, err := guarded(d.file.Symbols)
	for _, s := range symbols {
		if s.Name == name && s.Section != elf.SHN_UNDEF {
			return s.Value + data.bias, true, nil
		}
	}
	return 0, false, d.failure(err)
}

// A Place is an instruction, and what the source has in scope there.
type Place struct {
	Func    string
	Address uint64
	// Inlined says that a source line is in an inlined copy of its function.
	Inlined bool
	// Opens says that a source line is the one that declares its function.
	Opens bool
	// Doubtful says that the instruction may run more or less often than the source has it.
	Doubtful bool
	// Ranges has the code of an inlined call, where DWARF gives it.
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

type debugData struct {
	*dwarfFile
	// shared is the file into which dwz moved what several have in common, or nil.
	shared *dwarfFile

	arch    *target.Arch
	program *Binary // nil for the kernel
	bias    uint64
	units   []unit
	byPC    func() []extent[int] // the units' code
	types   *cTypes
	frames  func() callFrames
}

// A unit is what one source file was compiled to.
type unit struct {
	*dwarf.Entry
	version uint64
	bytes   []byte
	ranges  func() [][2]uint64
	outline func() *outline
	lines   func() *lineTable
}

func loadDebug(file *ELF, options DebugOptions) (_ *debugData, err error) {
	defer guard(&err)()
	at, err := file.place(options.Layout)
	if err != nil {
		return nil, err
	}
	d := &debugData{arch: options.Arch, program: options.program, bias: at.bias}
	if d.dwarfFile, err = openDWARF(file, at, 0); err != nil {
		return nil, err
	}
	d.types = newCTypes(d, options.Known)
	d.frames = sync.OnceValue(func() callFrames { return callFrames{}.withDebug(d.section("frame")) })
	d.byPC = sync.OnceValue(d.unitExtents)
	if d.program != nil {
		d.frames = d.program.frames
		if d.shared, err = d.program.openShared(file, dwarf.Offset(len(d.section("info")))); err != nil {
			return nil, err
		}
	}
	if err = d.findUnits(d.dwarfFile); err == nil && d.shared != nil {
		err = d.findUnits(d.shared)
	}
	return d, err
}

func (d *debugData) findUnits(file *dwarfFile) error {
	const lengthSize, version4Header, version5Header = 4, 11, 12
	info := file.section("info")
	for c := (scan.Cursor{Rest: info}); len(c.Rest) > 0; {
		start := len(info) - len(c.Rest)
		u := unit{bytes: c.Take(c.Fixed(lengthSize))}
		if c.Overrun {
			return errors.New("a unit is cut short, or is in the 64-bit format")
		}
		header := version4Header
		if u.version = scan.At(u.bytes, 0).Fixed(2); u.version >= 5 {
			header = version5Header
			if kind := scan.At(u.bytes, 2).Fixed(1); kind != unitCompiled && kind != unitPartial {
				continue
			}
		}
		if u.Entry = d.entry(file.base + dwarf.Offset(start+header)); u.Entry != nil {
			u.ranges = sync.OnceValue(func() [][2]uint64 {
				ranges, _ := d.Ranges(u.Entry)
				return ranges
			})
			u.outline = sync.OnceValue(func() *outline { return d.outline(u.Entry) })
			u.lines = sync.OnceValue(func() *lineTable { return d.lineTable(u.Entry) })
			d.units = append(d.units, u)
		}
	}
	return nil
}

// The kinds of unit in DWARF 5 that hold more than a type, or a split unit's name.
const (
	unitCompiled = 1
	unitPartial  = 3
)

// entry returns nil if there is none at the offset.
func (d *debugData) entry(offset dwarf.Offset) *dwarf.Entry {
	e, _ := d.readerAt(offset).Next()
	return e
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

// maxOrigins bounds a chain of references, which a damaged file may make a loop.
const maxOrigins = 8

// origin returns the declaration that an inlined or cloned entry is a copy of,
// or else the entry itself.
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

// collect searches units on all CPUs, and returns what it finds in their order.
func collect[T any](units []unit, search func(unit) ([]T, error)) ([]T, error) {
	found, errs := make([][]T, len(units)), make([]error, len(units))
	var next atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(units)); i = next.Add(1) - 1 {
				found[i], errs[i] = guarded(func() ([]T, error) { return search(units[i]) })
			}
		})
	}
	group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	return slices.Concat(found...), nil
}
