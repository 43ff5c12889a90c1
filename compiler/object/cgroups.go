package object

import "gtr/compiler/types"

// The Cgroups map has an entry for each version 2 cgroup, under its id. The host decides what an
// entry says, from the state of the container runtimes. A cgroup's tasks may run before the host has
// done that, so a program gives each new cgroup a first entry, from its parent's and from its name.
//
// These are the offsets of an entry's words.
const (
	// CgroupContainer is the id of the container's outermost cgroup, or 0 outside containers.
	// Until the entry is settled it is the cgroup's own id, which the host can name just as well.
	CgroupContainer = 0
	// CgroupScope is one of the Selected... values, or 0 for a cgroup outside the Selection.
	CgroupScope = 8
	// CgroupSettled is 1 once it is known which container the cgroup belongs to, if any.
	CgroupSettled   = 16
	CgroupEntrySize = 24
)

// CgroupNameKey returns the key of an entry that says what scope a new cgroup of some name has. A container that is
// restarted gets such a cgroup. The key is a hash of the name, with a top bit that no id has.
func CgroupNameKey(name string) uint64 {
	hash := uint64(0)
	for _, c := range []byte(name) {
		hash = (hash ^ uint64(c)) * CgroupNameFactor
	}
	return hash | 1<<63
}

// CgroupNameFactor is the prime of the 64-bit FNV hash.
const CgroupNameFactor = 0x100000001b3

// The values of CgroupScope.
const (
	Selected = 1
	// SelectedIfNested puts only the tasks of nested pid namespaces in scope.
	SelectedIfNested = 2
)

// A Selection is a scope of cgroups that are chosen by name, including those that are made during the
// run. It has the patterns by which a program can tell from the name of a new cgroup that it is in
// scope. They may have the wildcards * and ?.
type Selection struct {
	Units []string
	// Containers apply only to names that are too short to hold a container's id. Any cgroup could
	// have such a name, so a match gives only SelectedIfNested.
	Containers []string
}

// The offsets in a record of CgroupReports.
const (
	CgroupReportKind   = 0
	CgroupReportID     = 8
	CgroupReportParent = 16 // the parent's id
	CgroupReportPID    = 24 // the current process
	CgroupReportName   = 32
	CgroupReportSize   = CgroupReportName + 256
)

// The kinds of report.
const (
	CgroupMade = iota
	CgroupRemoved
	// CgroupStarted says that a container has run its program in a cgroup that was not settled, and
	// was not in the Selection if there is one.
	CgroupStarted
)

// ContainerField is the name of the field that --by-container adds to events and to the keys of
// aggregations.
const ContainerField = "container"

// WrappedKeyField is the field for the script's own key, if that cannot take another field.
const WrappedKeyField = "key"

// A KeyForm says how --by-container has changed the key of an aggregation.
type KeyForm uint8

// The forms.
const (
	KeyAsWritten KeyForm = iota // it has a container already
	KeyExtended                 // it is a record, or absent, and has gained the first field
	KeyWrapped                  // it is now the second field of a record
)

// KeyByContainer returns the type that an aggregation's key has under --by-container.
func KeyByContainer(key types.Type) (types.Type, KeyForm) {
	record := types.Type{Kind: types.Record, Fields: []types.Field{{Key: types.Key{Name: ContainerField}, Type: types.Type{Kind: types.Container}}}}
	switch {
	case key.Has(types.Container):
		return key, KeyAsWritten
	case key.IsEmpty(), key.Is(types.Record) && len(key.Fields) > 0 && key.FieldIndex(record.Fields[0].Key) < 0:
		record.Fields = append(record.Fields, key.Fields...)
		return record, KeyExtended
	}
	record.Fields = append(record.Fields, types.Field{Key: types.Key{Name: WrappedKeyField}, Type: key})
	return record, KeyWrapped
}
