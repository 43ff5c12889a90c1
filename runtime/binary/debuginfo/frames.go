package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/internal/source"
	"gtr/runtime/binary/symname"
)

// Frames returns the function and the inlined calls that contain an instruction of a user
// program, innermost first. It returns none if the DWARF does not describe the instruction.
func (d *Debug) Frames(address uint64) []source.Frame {
	defer guard.Recover(nil)()
	data, err := d.load()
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

func (d *debugData) framesAt(u unit, pc uint64) (frames []source.Frame) {
	functions := extentsAt(u.outline().code, pc)
	if len(functions) == 0 {
		return nil
	}
	lines := u.lines()
	row := lines.at(pc)
	file, line := lines.file(int64(row.file)), int(row.line)
	for _, call := range slices.Backward(d.callsAt(functions[0], pc)) {
		frames = append(frames, source.Frame{Func: symname.Demangle(d.symbolOf(call)), File: file, Line: line, Inlined: call.Tag == dwarf.TagInlinedSubroutine})
		file, line = lines.file(numberOf(call, dwarf.AttrCallFile)), int(numberOf(call, dwarf.AttrCallLine))
	}
	return frames
}

// callsAt returns a function followed by the inlined calls that contain an instruction, from
// the outside in.
func (d *debugData) callsAt(function *dwarf.Entry, pc uint64) []*dwarf.Entry {
	calls := []*dwarf.Entry{function}
	for block, depth := function, 0; depth < source.MaxInlining; depth++ {
		inside := d.children(block)
		i := slices.IndexFunc(inside, func(e *dwarf.Entry) bool {
			if e.Tag != dwarf.TagInlinedSubroutine && e.Tag != dwarf.TagLexDwarfBlock {
				return false
			}
			return slices.ContainsFunc(d.rangesOf(e), func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] })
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

// A lineTable is a unit's line number table, sorted by address.
type lineTable struct {
	files []string
	rows  []lineRow
}

// A lineRow gives the source line of the code from its address up to the next row's. Line 0
// marks the end of a sequence.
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
		// When several rows have one address, the earlier ones are statements that produced no
		// code. The instruction belongs to the last.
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
