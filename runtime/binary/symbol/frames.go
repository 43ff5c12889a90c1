package symbol

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
)

// A Frame is one call in progress, as the source has it.
type Frame struct {
	Func string
	File string // "" if it is not known
	Line int
	// Inlined says that the code is part of the next frame's.
	Inlined bool
}

// maxInlining bounds the frames of one instruction.
const maxInlining = 128

// FunctionAt returns the name of the function around an offset in the file, and
// how far into it that is. It reads no DWARF, and so is quick.
func (b *Binary) FunctionAt(offset uint64) (name string, into uint64, found bool) {
	address, found := b.Address(offset)
	if !found {
		return "", 0, false
	}
	f, found := b.Around(address)
	if !found {
		return "", 0, false
	}
	return f.Name(), address - f.Address, true
}

// Frames returns the calls that the instruction at an offset in the file is part
// of, the innermost first, or none if nothing is known of it. For a return
// address, ask about the byte before it.
func (b *Binary) Frames(offset uint64) []Frame {
	address, loaded := b.Address(offset)
	if !loaded {
		return nil
	}
	frames, _ := guarded(func() ([]Frame, error) { return b.sourceFrames(address), nil })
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
		f, _ := b.goTable().around(address)
		return f.frames(address)
	}
	if b.Debug() == nil {
		return nil
	}
	data, err := b.Debug().load()
	if err != nil {
		return nil
	}
	for _, i := range extentsAt(data.byPC(), address) {
		if frames := data.framesAt(data.units[i], address); frames != nil {
			return frames
		}
	}
	return nil
}

func (d *debugData) framesAt(u unit, pc uint64) (frames []Frame) {
	functions := extentsAt(u.outline().code, pc)
	if len(functions) == 0 {
		return nil
	}
	lines := u.lines()
	row := lines.at(pc)
	file, line := lines.file(int64(row.file)), int(row.line)
	for _, call := range slices.Backward(d.callsAt(functions[0], pc)) {
		frames = append(frames, Frame{Demangle(d.symbolOf(call)), file, line, call.Tag == dwarf.TagInlinedSubroutine})
		file, line = lines.file(numberOf(call, dwarf.AttrCallFile)), int(numberOf(call, dwarf.AttrCallLine))
	}
	return frames
}

// callsAt returns a function, and the calls inlined in it at an instruction.
func (d *debugData) callsAt(function *dwarf.Entry, pc uint64) []*dwarf.Entry {
	calls := []*dwarf.Entry{function}
	for block, depth := function, 0; depth < maxInlining; depth++ {
		inside := d.children(block)
		i := slices.IndexFunc(inside, func(e *dwarf.Entry) bool {
			if e.Tag != dwarf.TagInlinedSubroutine && e.Tag != dwarf.TagLexDwarfBlock {
				return false
			}
			ranges, _ := d.Ranges(e)
			return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] })
		})
		if i < 0 {
			break
		}
		if block = inside[i]; isCall(block) && !d.isOwnPart(append(calls, block)) {
			calls = append(calls, block)
		}
	}
	return calls
}

// A lineTable is a unit's rows, by address.
type lineTable struct {
	files []string
	rows  []lineRow
}

// A lineRow of line 0 ends the row before it.
type lineRow struct {
	address    uint64
	file, line int32
}

func (d *debugData) lineTable(root *dwarf.Entry) *lineTable {
	t := &lineTable{}
	reader, err := d.lineReader(root)
	if err != nil || reader == nil {
		return t
	}
	numbers := map[*dwarf.LineFile]int32{}
	starting, rows := true, keptRows{reader: reader}
	for row := (dwarf.LineEntry{}); rows.next(&row) == nil; starting = row.EndSequence {
		if _, known := numbers[row.File]; !known {
			numbers[row.File] = int32(slices.Index(reader.Files(), row.File))
		}
		if row.EndSequence {
			row.Line = 0
		}
		// Of several rows for one instruction, the last is the instruction's own.
		if last := len(t.rows) - 1; !starting && t.rows[last].address == row.Address {
			t.rows = t.rows[:last]
		}
		t.rows = append(t.rows, lineRow{row.Address, numbers[row.File], int32(row.Line)})
	}
	slices.SortFunc(t.rows, func(a, b lineRow) int { return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.line, b.line)) })
	for _, file := range reader.Files() {
		t.files = append(t.files, sourcePath(file))
	}
	return t
}

func (t *lineTable) at(pc uint64) lineRow {
	next := sort.Search(len(t.rows), func(i int) bool { return t.rows[i].address > pc })
	if next == 0 || t.rows[next-1].line == 0 {
		return lineRow{file: -1}
	}
	return t.rows[next-1]
}

func (t *lineTable) file(number int64) string {
	if number < 0 || number >= int64(len(t.files)) {
		return ""
	}
	return t.files[number]
}
