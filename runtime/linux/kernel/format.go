package kernel

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Format is the content of a tracepoint's format file.
type Format struct {
	Name   string
	ID     uint64
	Fields []Field
	// Print is the text after "print fmt:".
	Print string
}

// A Field is one member of a tracepoint's record.
type Field struct {
	Name string
	// Type is the C type as text. For any Shape other than Scalar, it is the type of one
	// element.
	Type  string
	Shape Shape
	// Length is the number of elements of an Array, or 0 if the file does not give it as a
	// number.
	Length       uint32
	Offset, Size uint32
	Signed       bool
}

// A Shape says how a field holds its data.
type Shape uint8

// The shapes.
const (
	Scalar  Shape = iota
	Array         // in place
	DataLoc       // elsewhere in the record, at an offset from the record's start
	RelLoc        // elsewhere in the record, at an offset from the field's end
)

var (
	fieldLine        = regexp.MustCompile(`^field:(.+);\s*offset:(\d{1,9});\s*size:(\d{1,9});(?:\s*signed:(\d);)?$`)
	fieldDeclaration = regexp.MustCompile(`^(__data_loc |__rel_loc )?([^\[]*?[^\[\s])\s*(\[[^\]]*\])?\s*\b(\w+)\s*(\[.*\])?$`)
)

// ParseFormat reads the text of a format file.
func ParseFormat(text string) (*Format, error) {
	format, hasID := &Format{}, false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, ":")
		var err error
		switch key {
		case "name":
			format.Name = strings.TrimSpace(value)
		case "ID":
			format.ID, err = strconv.ParseUint(strings.TrimSpace(value), 10, 32)
			hasID = true
		case "field":
			var field Field
			field, err = parseField(line)
			format.Fields = append(format.Fields, field)
		}
		if err != nil {
			return nil, fmt.Errorf("malformed line %q", line)
		}
		if key == "print fmt" { // free text, which may run over several lines
			_, format.Print, _ = strings.Cut(text, "print fmt:")
			break
		}
	}
	if format.Name == "" || !hasID {
		return nil, errors.New("no name or no ID")
	}
	return format, nil
}

func parseField(line string) (Field, error) {
	parts := fieldLine.FindStringSubmatch(line)
	if parts == nil {
		return Field{}, strconv.ErrSyntax
	}
	declared := fieldDeclaration.FindStringSubmatch(strings.TrimSpace(parts[1]))
	if declared == nil {
		return Field{}, strconv.ErrSyntax
	}
	field := Field{
		Name:   declared[4],
		Type:   declared[2],
		Offset: numberOrZero(parts[2]),
		Size:   numberOrZero(parts[3]),
		Signed: parts[4] == "1",
	}
	switch brackets := declared[3] + declared[5]; {
	case declared[1] == "__data_loc ":
		field.Shape = DataLoc
	case declared[1] == "__rel_loc ":
		field.Shape = RelLoc
	case brackets != "":
		field.Shape, field.Length = Array, numberOrZero(strings.Trim(brackets, "[]"))
	}
	return field, nil
}

func numberOrZero(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0
	}
	return uint32(n)
}
