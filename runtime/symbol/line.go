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
		pcs, copies, err := source.scan(table, line)
		if err != nil {
			return nil, err
		}
		if len(pcs) > 0 {
			if d.program == nil || !marksStatements(u) {
				copies = nil
			}
			source.Places = firstInEachCopy(d.scopesAt(u, pcs...), copies, source.File, line)
		}
		found = append(found, source)
	}
	return found, nil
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

// scan returns where statements of the line start, and notes its neighbours. The
// copies are those of its leftmost statement, as unrolling a loop makes them.
func (l *SourceLine) scan(table *dwarf.LineReader, line int) (pcs, copies []uint64, err error) {
	table.Reset()
	rows := keptRows{reader: table}
	var row, previous dwarf.LineEntry
	leftmost, isMacro := math.MaxInt, false
	for err = rows.next(&row); err == nil; err = rows.next(&row) {
		if !row.IsStmt || row.EndSequence || sourcePath(row.File) != l.File {
			continue
		}
		switch {
		case row.Line == line:
			// All the statements of a macro have one column.
			isMacro = isMacro || row.Column == 0 || previous.Line == line && previous.Column == row.Column
			if pcs = append(pcs, row.Address); row.Column < leftmost {
				leftmost, copies = row.Column, nil
			}
			if row.Column == leftmost {
				copies = append(copies, row.Address)
			}
		case row.Line < line:
			l.Before = max(l.Before, row.Line)
		case l.After == 0 || row.Line < l.After:
			l.After = row.Line
		}
		previous = row
	}
	if isMacro {
		copies = nil
	}
	if errors.Is(err, io.EOF) {
		return pcs, copies, nil
	}
	return nil, nil, err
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

// firstInEachCopy keeps the copies of a statement, or else one place for each copy
// of the function that has the line. That function is the last one declared above the line: the others in a
// scope are its callers, or calls on the line that are inlined.
func firstInEachCopy(scopes []scope, copies []uint64, file string, line int) (places []Place) {
	owners, ownerLine := make([]int, len(scopes)), int64(0)
	declaredAt := make([]int64, len(scopes))
	for i, s := range scopes {
		for depth, block := range s.blocks {
			if in, at := s.data.declaredAt(block); isCall(block) && in == file && declaredAt[i] <= at && at <= int64(line) {
				owners[i], declaredAt[i], ownerLine = depth, at, max(ownerLine, at)
			}
		}
	}
	type key struct {
		function dwarf.Offset
		pc       uint64
	}
	seen := map[key]bool{}
	for i, s := range scopes {
		k, isCopy := key{function: s.blocks[owners[i]].Offset}, slices.Contains(copies, s.pc)
		if isCopy {
			k.pc = s.pc
		}
		if declaredAt[i] != ownerLine || seen[k] || copies != nil && !isCopy {
			continue
		}
		seen[k] = true
		place := s.place(owners[i], func() []target.Arg { return s.variables(owners[i]) })
		place.Inlined = owners[i] > 0
		places = append(places, place)
	}
	return places
}
