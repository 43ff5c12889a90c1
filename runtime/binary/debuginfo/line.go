package debuginfo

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

// A SourceLine is what the DWARF has for one line of one source file.
type SourceLine struct {
	// File is the source's whole path.
	File string
	// Places has the line's first statement in each copy of its function.
	Places []Place
	// Inlined is set if the function of one of the Places is inlined somewhere.
	Inlined bool
	// Before and After are the nearest lines that have code, or 0.
	Before, After int
}

// Line looks for a line in every source file whose path ends in file. A source file appears
// once for each unit that uses it.
func (d *Debug) Line(file string, line int) ([]SourceLine, error) {
	data, err := d.load()
	if err != nil {
		return nil, err
	}
	suffix := path.Join("/", file)
	lines, err := searchUnits(data.units, func(u unit) ([]SourceLine, error) { return data.lineIn(u, suffix, line) })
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
	// A line table may list a file a second time under a wrongly joined path, which no row
	// uses.
	if used := slices.DeleteFunc(slices.Clone(found), SourceLine.isUnused); len(used) > 0 {
		return used, nil
	}
	return found, nil
}

func (l SourceLine) isUnused() bool { return len(l.Places) == 0 && l.Before == 0 && l.After == 0 }

// lineRows are the addresses that a line table gives one line.
type lineRows struct {
	statements []uint64
	// copies are the addresses of the line's leftmost statement. There are several if a loop
	// was unrolled.
	copies []uint64
	// others have code of the line, but start no statement.
	others []uint64
}

// place chooses the instructions to probe for a line, and sets Places and Inlined.
func (l *SourceLine) place(d *debugData, u unit, rows lineRows, line int) {
	scopes := d.scopesAt(u, rows.statements...)
	switch {
	case d.program == nil:
		rows.copies = nil
	case marksStatements(u):
		// If the last statement of an inlined call produced no code, GCC marks it at the
		// address just past the call's end.
		for _, pc := range rows.statements {
			for _, s := range d.scopesAt(u, pc-1) {
				if s.pc = pc; d.covers(s.blocks[0], pc) {
					scopes = append(scopes, s)
				}
			}
		}
	default:
		// Other compilers may generate code for the line in an inlined copy without marking
		// any of it as a statement.
		rows.copies = nil
		scopes = append(scopes, slices.DeleteFunc(d.scopesAt(u, rows.others...), func(s scope) bool {
			owner, _ := s.owner(l.File, line)
			return owner == 0
		})...)
	}
	l.Places, l.Inlined = firstInEachCopy(scopes, rows.copies, l.File, line)
}

// keptRows reads a line table, skipping the code that the linker discarded. Linkers move those
// sequences to address 0 or 1.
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

// marksStatements reports whether a unit's line table marks each statement exactly once in
// each copy of it. Only optimising GCC does.
func marksStatements(u unit) bool {
	producer, _ := u.Val(dwarf.AttrProducer).(string)
	level := strings.LastIndex(producer, " -O")
	return strings.HasPrefix(producer, "GNU ") && level >= 0 && !strings.HasPrefix(producer[level:], " -O0")
}

// scan returns the rows of a line, and sets Before and After.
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
			// All the statements that a macro expands to have the same column, so they cannot
			// be told from copies of one statement.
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

// owner returns the index in s.blocks of the function that contains a source line, and the
// line that declares that function. It is the function declared last at or above the line. The
// scope's other functions are either its callers, or are inlined into the line.
func (s scope) owner(file string, line int) (block int, declaredAt int64) {
	for depth, entry := range s.blocks {
		if in, at := s.data.declaredAt(entry); isCall(entry) && in == file && declaredAt <= at && at <= int64(line) {
			block, declaredAt = depth, at
		}
	}
	return block, declaredAt
}

// firstInEachCopy chooses the places for a line. If copies is set, it takes each of those
// addresses. Otherwise it takes the first place in each copy of the function that contains the
// line. It also reports whether that function is inlined anywhere.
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
