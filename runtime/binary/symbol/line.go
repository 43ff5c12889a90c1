package symbol

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"gtr/compiler/target"
)

// A SourceLine is what one file's DWARF has for a line of a source file.
type SourceLine struct {
	// File is the source's whole path.
	File string
	// Places has the line's first statement in each copy of its function.
	Places []Place
	// Inlined says that the function of one of the Places has inlined copies.
	Inlined bool
	// Before and After are the nearest lines that have code, or 0.
	Before, After int
}

// Line looks for a line in the source files whose paths end in file. The same
// source may come several times.
func (d *Debug) Line(file string, line int) ([]SourceLine, error) {
	data, err := d.load()
	if err != nil {
		return nil, d.failure(err)
	}
	suffix := path.Join("/", file)
	lines, err := collect(data.units, func(u unit) ([]SourceLine, error) { return data.lineIn(u, suffix, line) })
	return lines, d.failure(err)
}

func (d *debugData) lineIn(u unit, suffix string, line int) (found []SourceLine, err error) {
	table, err := d.lineReader(u.Entry)
	if err != nil || table == nil {
		return nil, err
	}
	for _, file := range table.Files() {
		isFound := func(l SourceLine) bool { return l.File == sourcePath(file) }
		if !strings.HasSuffix("/"+sourcePath(file), suffix) || slices.ContainsFunc(found, isFound) {
			continue
		}
		source := SourceLine{File: sourcePath(file)}
		rows, err := source.scan(table, line)
		if err != nil {
			return nil, err
		}
		if len(rows.statements) > 0 {
			source.place(d, u, rows, line)
		}
		found = append(found, source)
	}
	// A table may list a file again under a wrongly joined path, which no row uses.
	if used := slices.DeleteFunc(slices.Clone(found), SourceLine.isUnused); len(used) > 0 {
		return used, nil
	}
	return found, nil
}

func (l SourceLine) isUnused() bool { return len(l.Places) == 0 && l.Before == 0 && l.After == 0 }

// lineRows are the addresses that a line table gives one line.
type lineRows struct {
	statements []uint64
	// copies are those of its leftmost statement, as unrolling a loop makes them.
	copies []uint64
	// others have code of the line, but start no statement.
	others []uint64
}

// place fills in the Places.
func (l *SourceLine) place(d *debugData, u unit, rows lineRows, line int) {
	scopes := d.scopesAt(u, rows.statements...)
	switch {
	case d.program == nil:
		rows.copies = nil
	case marksStatements(u):
		// A last statement that has no code is marked just past the end of its inlined copy.
		for _, pc := range rows.statements {
			for _, s := range d.scopesAt(u, pc-1) {
				if s.pc = pc; d.covers(s.blocks[0], pc) {
					scopes = append(scopes, s)
				}
			}
		}
	default:
		// Another compiler may give an inlined copy code of the line, and mark none of it.
		rows.copies = nil
		scopes = append(scopes, slices.DeleteFunc(d.scopesAt(u, rows.others...), func(s scope) bool {
			owner, _ := s.owner(l.File, line)
			return owner == 0
		})...)
	}
	l.Places, l.Inlined = firstInEachCopy(scopes, rows.copies, l.File, line)
}

// keptRows reads a line table without the code that the linker dropped.
type keptRows struct {
	reader     *dwarf.LineReader
	inSequence bool
}

func (k *keptRows) next(row *dwarf.LineEntry) error {
	for dropped := false; ; {
		if err := k.reader.Next(row); err != nil {
			return err
		}
		if !k.inSequence {
			dropped = row.Address <= 1
		}
		if k.inSequence = !row.EndSequence; !dropped {
			return nil
		}
	}
}

func sourcePath(file *dwarf.LineFile) string {
	if file == nil {
		return ""
	}
	return path.Clean(file.Name)
}

// marksStatements reports whether a unit's rows mark each statement once for each
// copy of it, as GCC's do when it optimises.
func marksStatements(u unit) bool {
	producer, _ := u.Val(dwarf.AttrProducer).(string)
	level := strings.LastIndex(producer, " -O")
	return strings.HasPrefix(producer, "GNU ") && level >= 0 && !strings.HasPrefix(producer[level:], " -O0")
}

// scan returns the line's rows, and notes its neighbours.
func (l *SourceLine) scan(table *dwarf.LineReader, line int) (found lineRows, err error) {
	table.Reset()
	rows := keptRows{reader: table}
	var row, previous dwarf.LineEntry
	leftmost, isMacro := math.MaxInt, false
	for err = rows.next(&row); err == nil; err = rows.next(&row) {
		if !row.IsStmt && row.Line != line || row.EndSequence || sourcePath(row.File) != l.File {
			continue
		}
		switch {
		case !row.IsStmt:
			found.others = append(found.others, row.Address)
			continue
		case row.Line == line:
			// All the statements of a macro have one column.
			isMacro = isMacro || row.Column == 0 || previous.Line == line && previous.Column == row.Column
			if found.statements = append(found.statements, row.Address); row.Column < leftmost {
				leftmost, found.copies = row.Column, nil
			}
			if row.Column == leftmost {
				found.copies = append(found.copies, row.Address)
			}
		case row.Line < line:
			l.Before = max(l.Before, row.Line)
		case l.After == 0 || row.Line < l.After:
			l.After = row.Line
		}
		previous = row
	}
	if isMacro {
		found.copies = nil
	}
	if errors.Is(err, io.EOF) {
		return found, nil
	}
	return lineRows{}, err
}

// declaredAt returns the file and the line at which a function is defined.
func (d *debugData) declaredAt(function *dwarf.Entry) (file string, line int64) {
	for _, e := range []*dwarf.Entry{d.origin(function), d.declaration(function)} {
		if index, has := e.Val(dwarf.AttrDeclFile).(int64); has && file == "" {
			file = d.unitOf(e).lines().file(index)
		}
		line = cmp.Or(line, numberOf(e, dwarf.AttrDeclLine))
	}
	return file, line
}

// owner returns the block of the function that has a line, and the line that declares it. That
// function is the last one declared above the line: the others in a scope are its callers, or
// calls on the line that are inlined.
func (s scope) owner(file string, line int) (block int, declaredAt int64) {
	for depth, entry := range s.blocks {
		if in, at := s.data.declaredAt(entry); isCall(entry) && in == file && declaredAt <= at && at <= int64(line) {
			block, declaredAt = depth, at
		}
	}
	return block, declaredAt
}

// firstInEachCopy keeps the copies of a statement, or else one place for each copy of the
// function that has the line. It reports whether that function is inlined anywhere.
func firstInEachCopy(scopes []scope, copies []uint64, file string, line int) (places []Place, isInlined bool) {
	owners, ownerLine := make([]int, len(scopes)), int64(0)
	declaredAt := make([]int64, len(scopes))
	for i, s := range scopes {
		owners[i], declaredAt[i] = s.owner(file, line)
		ownerLine = max(ownerLine, declaredAt[i])
	}
	type key struct {
		function dwarf.Offset
		pc       uint64
	}
	seen, placed := map[key]bool{}, map[uint64]bool{}
	for i, s := range scopes {
		owner := s.blocks[owners[i]]
		k, isCopy := key{function: owner.Offset}, slices.Contains(copies, s.pc)
		if isCopy {
			k.pc = s.pc
		}
		if declaredAt[i] != ownerLine || seen[k] || placed[s.pc] || copies != nil && !isCopy {
			continue
		}
		seen[k], placed[s.pc] = true, true
		place := s.place(owners[i], func() []target.Arg { return s.variables(owners[i]) })
		place.Inlined, place.Opens = owners[i] > 0, ownerLine == int64(line)
		places = append(places, place)
		const wasInlined = 1 // the bit that DW_INL_inlined and DW_INL_declared_inlined share
		isInlined = isInlined || place.Inlined || numberOf(s.data.origin(owner), dwarf.AttrInline)&wasInlined != 0
	}
	return places, isInlined
}
