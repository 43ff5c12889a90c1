package state

import (
	"cmp"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/value"
)

// A Row is one key of an aggregation with its Tally, or one key of a map with its Value.
type Row struct {
	Key   capture.Value
	Tally *Tally
	Value capture.Value
}

// Result returns the Value, or what the Tally amounts to.
func (r Row) Result() capture.Value {
	if r.Tally != nil {
		return r.Tally.Value()
	}
	return r.Value
}

// weight is what sorting by "value" compares. Of a tally with several numbers, that is the count.
func (r Row) weight() capture.Value {
	if r.Tally != nil {
		return r.Tally.Field(FieldNames(r.Tally.Decl.Kind)[0])
	}
	return r.Value
}

// Sorted returns the rows in order. Sorting by "value" or by a field of the values puts the
// largest first. Sorting by "key" or by a field of the keys puts the smallest first. Ties are
// broken by key.
func Sorted(rows []Row, by string) ([]Row, error) {
	measure, direction, err := measureBy(rows, by)
	if err != nil {
		return nil, err
	}
	type measured struct {
		prefix, keyPrefix uint64
		measure           capture.Value
		row               *Row
	}
	order := make([]measured, len(rows))
	for i := range rows {
		m := measure(rows[i])
		order[i] = measured{value.Prefix(m), value.Prefix(rows[i].Key), m, &rows[i]}
	}
	slices.SortFunc(order, func(a, b measured) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix) * direction
		}
		// Most rows tie with many others, and comparing interfaces is quicker than Compare.
		if a.measure != b.measure {
			if c := value.Compare(a.measure, b.measure); c != 0 {
				return c * direction
			}
		}
		if a.keyPrefix != b.keyPrefix {
			return cmp.Compare(a.keyPrefix, b.keyPrefix)
		}
		return value.Compare(a.row.Key, b.row.Key)
	})
	sorted := make([]Row, len(rows))
	for i := range order {
		sorted[i] = *order[i].row
	}
	return sorted, nil
}

func measureBy(rows []Row, by string) (measure func(Row) capture.Value, direction int, err error) {
	const up, down = 1, -1
	key := func(r Row) capture.Value { return r.Key }
	switch {
	case by == "key":
		return key, up, nil
	case by == "value" || len(rows) == 0:
		return Row.weight, down, nil
	}
	valueFields, keyFields := fieldNames(rows, Row.Result), fieldNames(rows, key)
	if tally := rows[0].Tally; tally != nil {
		valueFields = FieldNames(tally.Decl.Kind)
	}
	switch {
	case slices.Contains(valueFields, by) && rows[0].Tally != nil:
		return func(r Row) capture.Value { return r.Tally.Field(by) }, down, nil
	case slices.Contains(valueFields, by):
		return func(r Row) capture.Value { return FieldOf(r.Value, capture.String(by)) }, down, nil
	case slices.Contains(keyFields, by):
		return func(r Row) capture.Value { return FieldOf(r.Key, capture.String(by)) }, up, nil
	}
	known := slices.Concat([]string{"key", "value"}, valueFields, keyFields)
	return nil, 0, fmt.Errorf("cannot sort by '%s', only by %s", by, diag.List(known, "or"))
}

// FieldsOf returns the names of all fields in one part of the rows, such as their keys, in
// order of appearance.
func FieldsOf(rows []Row, part func(Row) capture.Value) []capture.Value {
	var fields []capture.Value
	for _, row := range rows {
		record, _ := part(row).(*capture.Table)
		if record == nil {
			continue
		}
		// A field that was nil in the earlier rows goes after its neighbour.
		at := 0
		for _, entry := range record.Entries {
			if i := slices.Index(fields, entry.Key); i >= 0 {
				at = i
			} else {
				fields = slices.Insert(fields, at, entry.Key)
			}
			at++
		}
	}
	return fields
}

func fieldNames(rows []Row, part func(Row) capture.Value) (names []string) {
	for _, field := range FieldsOf(rows, part) {
		if name, ok := field.(capture.String); ok {
			names = append(names, string(name))
		}
	}
	return names
}

// FieldOf returns a field of a record, or nil if v is no record.
func FieldOf(v, field capture.Value) capture.Value {
	if record, ok := v.(*capture.Table); ok {
		return record.Get(field)
	}
	return nil
}

// A Table is the rows of a map, under the map's name.
type Table struct {
	Name string
	Rows []Row
}
