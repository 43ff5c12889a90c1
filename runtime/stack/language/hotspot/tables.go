package hotspot

import "iter"

// tables has what HotSpot exports about itself.
type tables struct {
	// fields has the offset of each "Type::field". For a static field it has the address in the
	// file.
	fields    map[string]uint64
	sizes     map[string]uint64 // of types
	constants map[string]uint64
}

// readTables returns as much of the tables as the process has filled in.
func readTables(m *memory, exports map[string]uint64, bias uint64) tables {
	exported := func(name string) uint64 { return m.word(bias + exports[name]) }
	// entries gives each entry of a table, with its first name. An entry without that ends the table.
	entries := func(table, nameColumn string) iter.Seq2[uint64, string] {
		const most = 10_000
		return func(yield func(uint64, string) bool) {
			entry, stride := exported(table+"s"), exported(table+"EntryArrayStride")
			for i := 0; i < most && stride != 0; i, entry = i+1, entry+stride {
				name := m.cString(m.word(entry + exported(table+"Entry"+nameColumn)))
				if name == "" || !yield(entry, name) {
					return
				}
			}
		}
	}
	t := tables{map[string]uint64{}, map[string]uint64{}, map[string]uint64{}}
	for entry, name := range entries("Struct", "TypeNameOffset") {
		name += "::" + m.cString(m.word(entry+exported("StructEntryFieldNameOffset")))
		if m.u32(entry+exported("StructEntryIsStaticOffset")) == 0 {
			t.fields[name] = m.word(entry + exported("StructEntryOffsetOffset"))
		} else if address := m.word(entry + exported("StructEntryAddressOffset")); address > bias {
			t.fields[name] = address - bias
		}
	}
	for entry, name := range entries("Type", "TypeNameOffset") {
		t.sizes[name] = m.word(entry + exported("TypeEntrySizeOffset"))
	}
	for entry, name := range entries("IntConstant", "NameOffset") {
		t.constants[name] = m.u32(entry + exported("IntConstantEntryValueOffset"))
	}
	return t
}
