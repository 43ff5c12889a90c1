package types

import "fmt"

// The limits on a value.
const (
	// MaxString is the length of the longest string in a probe.
	MaxString = 4096
	// MaxFields bounds the fields of a record, including those of nested records.
	MaxFields = 1024
	// MaxDepth bounds the nesting of records.
	MaxDepth = 8
	// MaxSize bounds the size of a value in bytes. A record of that size, with its header, fits in
	// the smallest event buffer and in a perf sample.
	MaxSize = 60 << 10
)

// Why a record is refused.
var (
	ErrTooManyFields = fmt.Errorf("a record can have at most %d fields, with those of the records in it", MaxFields)
	ErrTooDeep       = fmt.Errorf("a record that holds itself, or is nested more than %d deep, cannot be stored", MaxDepth)
)

// CheckSize returns an error if values of t are past a limit.
func (t Type) CheckSize() error {
	switch {
	case t.depth() > MaxDepth:
		return ErrTooDeep
	case t.CountFields() > MaxFields:
		return ErrTooManyFields
	case t.Size() > MaxSize:
		return fmt.Errorf("a key, value or event can take at most %d KiB, and this one takes %d", MaxSize>>10, (t.Size()+1023)>>10)
	}
	return nil
}

// CountFields returns the number of fields, including those of nested records.
func (t Type) CountFields() int {
	n := len(t.Fields)
	for i := range t.Fields {
		n += t.Fields[i].Type.CountFields()
	}
	return n
}

func (t Type) depth() (depth int) {
	for i := range t.Fields {
		depth = max(depth, 1+t.Fields[i].Type.depth())
	}
	return depth
}
