package live

import (
	"errors"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/bpffile"
	"gtr/runtime/site"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// An Object is a BPF file from another compiler.
type Object struct {
	*bpffile.File
	// Schemas describes the records of each output map.
	Schemas map[*bpffile.Map]*event.Schema

	used bool
}

// MarkUsed says that host code reads a map or handles its records. The script then shows
// what it wants, so the object's maps are not printed at the end.
func (o *Object) MarkUsed() { o.used = true }

// Objects are the run's calls of object().
type Objects struct {
	resources *resources
	queue     *queue
	all       []*Object
	// attached is how many of all have had their turn. The rest wait for the next commit.
	attached int
}

// Load loads a file, so that host code can fill its maps. The next commit attaches its programs.
func (o *Objects) Load(path string) (*Object, error) {
	file, err := bpffile.Load(path, o.resources.Kernel)
	if err != nil {
		return nil, err
	}
	loaded := &Object{File: file, Schemas: map[*bpffile.Map]*event.Schema{}}
	for _, m := range file.Maps {
		if !m.IsOutput() {
			continue
		}
		var foreign event.Foreign
		if typ := m.RecordType(); typ != nil {
			foreign.Decode = func(body []byte) capture.Value { return bpffile.Decode(typ, body) }
		}
		loaded.Schemas[m] = event.NewForeignSchema(m.Name, foreign)
	}
	o.all = append(o.all, loaded)
	return loaded, nil
}

func (o *Objects) hasPending() bool { return o.attached < len(o.all) }

func (o *Objects) commit() error {
	for o.hasPending() {
		// An object that fails is not tried again.
		o.attached++
		if err := o.attach(o.all[o.attached-1]); err != nil {
			return err
		}
	}
	return nil
}

func (o *Objects) attach(loaded *Object) error {
	log := o.resources.Log
	for _, m := range loaded.Maps {
		if !m.IsOutput() {
			continue
		}
		if o.resources.Saving {
			log.Printf("gtr: the recording will lack the records of map '%s': --save holds none of a compiled object's", m.Name)
		}
		if err := o.queue.addForeignMap(m, loaded.Schemas[m]); err != nil {
			return err
		}
	}
	left, err := loaded.Attach(site.PerfLog(log))
	if err != nil {
		return err
	}
	if left != nil {
		log.Notice("%s: not attached, for want of a place in the section's name: %s", loaded.Path, diag.List(left, "and"))
	}
	if o.resources.Target.Scope != object.WholeSystem {
		log.Notice("%s fires in all processes: the scope does not apply to it", loaded.Path)
	}
	return nil
}

// unread returns the maps that have entries, of the objects that host code has not used.
func (o *Objects) unread() (tables []state.Table, err error) {
	for _, loaded := range o.all[:o.attached] {
		for _, m := range loaded.Maps {
			if loaded.used || !m.IsData() || m.IsConstant() {
				continue
			}
			var rows []state.Row
			failure := m.Each(func(key, value capture.Value, isZero bool) {
				if !isZero || !m.IsArray() {
					rows = append(rows, state.Row{Key: key, Value: m.Total(value)})
				}
			})
			if err = errors.Join(err, failure); failure == nil && rows != nil {
				tables = append(tables, state.Table{Name: m.Name, Rows: rows})
			}
		}
	}
	return tables, err
}

func (o *Objects) detach() {
	for _, loaded := range o.all {
		loaded.Detach()
	}
}

func (o *Objects) close() {
	for _, loaded := range o.all {
		loaded.Close()
	}
}
