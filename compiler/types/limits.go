package types

import "fmt"

// The limits on a value.
const (
	// MaxString is the length of the longest string in a probe.
	MaxString = 4096
	// MaxFields counts a record's fields, with those of the records in it.
	MaxFields = 1024
	// MaxDepth is how deep records may lie in records.
	MaxDepth = 8
	// MaxSize is in bytes. With its header, such a record fits the smallest event
	// buffer, and a perf sample.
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

// CountFields counts those of inner records too.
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
