package state

// Under --by-container, the key of each aggregation gains the container. Sinks show those keys. Host code was written
// for the keys as the script has them, so it reads a view in which the containers are added up.

import (
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/value"
)

// splitByContainer gives an aggregation, whose Shape has just been set, the key that its probes use.
func (d *Decl) splitByContainer() {
	split := *d.Shape
	if split.Key, d.keyForm = object.KeyByContainer(split.Key); d.keyForm != object.KeyAsWritten {
		d.written, d.Shape = &Decl{State: d.State, Shape: d.Shape, store: d.store}, &split
	}
}

// AsWritten returns an aggregation or a snapshot with the keys that its script gave it.
func AsWritten(t Tallies) Tallies {
	if t.Declared().written == nil {
		return t
	}
	return writtenView{t}
}

type writtenView struct{ split Tallies }

func (v writtenView) Declared() *Decl { return v.split.Declared().written }

func (v writtenView) Get(key capture.Value) (_ *Tally, err error) {
	if live, isLive := v.split.(*Aggregation); isLive {
		if v.split, err = live.snapshotForLookup(); err != nil {
			return nil, err
		}
	}
	return getFromSnapshot(v.Snapshot, key)
}

func (v writtenView) Snapshot() (*Snapshot, error) {
	split, err := v.split.Snapshot()
	if split == nil {
		return nil, err
	}
	if split.written == nil {
		merged := &Snapshot{Decl: v.Declared(), Whole: &Tally{Decl: v.Declared()}}
		for _, row := range split.Rows {
			if _, key := split.Decl.SplitKey(row.Key); IsKeyed(merged.Decl) {
				merged.Rows = append(merged.Rows, Row{Key: key, Tally: row.Tally.clone()})
			} else {
				merged.Whole.Merge(row.Tally)
			}
		}
		merged.Rows, split.written = mergeEqualKeys(merged.Rows), merged
	}
	return split.written, err
}

// SplitKey takes the key of a row apart, into the container that --by-container has added and the key that the script
// gave. The container is nil if none was added.
func (d *Decl) SplitKey(key capture.Value) (container, written capture.Value) {
	record, isRecord := key.(*capture.Table)
	if d.written == nil || !isRecord {
		return nil, key
	}
	container = record.Entries[0].Value
	if d.keyForm == object.KeyWrapped || !IsKeyed(d.written) {
		return container, record.Get(capture.String(object.WrappedKeyField))
	}
	rest := &capture.Table{Length: record.Length}
	for _, entry := range record.Entries[1:] {
		rest.Add(entry.Key, entry.Value)
	}
	return container, rest
}

// hasNamedKeys reports whether different keys in the kernel may be one key on the host. A container or a unit that is
// started again has a new cgroup under the same name.
func (d *Decl) hasNamedKeys() bool {
	return d.Shape != nil && (d.Shape.Key.Has(types.Container) || d.Shape.Key.Has(types.Cgroup))
}

// mergeEqualKeys adds each row's tally to that of the first row with its key, and drops the row.
func mergeEqualKeys(rows []Row) []Row {
	first, merged := make(map[string]*Tally, len(rows)), rows[:0]
	for _, row := range rows {
		if identity := value.Identity(row.Key); first[identity] != nil {
			first[identity].Merge(row.Tally)
		} else {
			first[identity], merged = row.Tally, append(merged, row)
		}
	}
	return merged
}
