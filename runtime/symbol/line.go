package symbol

import (
	"debug/dwarf"
	"errors"
	"io"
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
	table, err := d.LineReader(u.Entry)
	if err != nil || table == nil {
		return nil, err
	}
	for _, file := range table.Files() {
		isFound := func(l SourceLine) bool { return l.File == sourcePath(file) }
		if !strings.HasSuffix("/"+sourcePath(file), suffix) || slices.ContainsFunc(found, isFound) {
			continue
		}
		source := SourceLine{File: sourcePath(file)}
		pcs, err := source.scan(table, line)
		if err != nil {
			return nil, err
		}
		if len(pcs) > 0 {
			source.Places = firstInEachCopy(d.scopesAt(u, pcs...), table.Files(), source.File, line)
		}
		found = append(found, source)
	}
	return found, nil
}

func sourcePath(file *dwarf.LineFile) string {
	if file == nil {
		return ""
	}
	return path.Clean(file.Name)
}

// scan returns where statements of the line start, and notes its neighbours.
func (l *SourceLine) scan(table *dwarf.LineReader, line int) (pcs []uint64, err error) {
	table.Reset()
	var row dwarf.LineEntry
	for err = table.Next(&row); err == nil; err = table.Next(&row) {
		switch {
		case !row.IsStmt || row.EndSequence || sourcePath(row.File) != l.File:
		case row.Line == line:
			pcs = append(pcs, row.Address)
		case row.Line < line:
			l.Before = max(l.Before, row.Line)
		case l.After == 0 || row.Line < l.After:
			l.After = row.Line
		}
	}
	if errors.Is(err, io.EOF) {
		return pcs, nil
	}
	return nil, err
}

// firstInEachCopy keeps one place for each copy of the function that has the
// line. That function is the last one declared above the line: the others in a
// scope are its callers, or calls on the line that are inlined.
func firstInEachCopy(scopes []scope, files []*dwarf.LineFile, file string, line int) (places []Place) {
	owners, ownerLine := make([]int, len(scopes)), int64(0)
	declaredAt := make([]int64, len(scopes))
	for i, s := range scopes {
		for depth, block := range s.blocks {
			declared := s.data.origin(block)
			index, at := uint64(numberOf(declared, dwarf.AttrDeclFile)), numberOf(declared, dwarf.AttrDeclLine)
			if isCall(block) && index < uint64(len(files)) && sourcePath(files[index]) == file && declaredAt[i] <= at && at <= int64(line) {
				owners[i], declaredAt[i], ownerLine = depth, at, max(ownerLine, at)
			}
		}
	}
	seen := map[dwarf.Offset]bool{}
	for i, s := range scopes {
		if declaredAt[i] != ownerLine || seen[s.blocks[owners[i]].Offset] {
			continue
		}
		seen[s.blocks[owners[i]].Offset] = true
		places = append(places, s.place(owners[i], func() []target.Arg { return s.variables(owners[i]) }))
	}
	return places
}
