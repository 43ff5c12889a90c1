// Package capture defines the compiler's input: probes, and frozen copies of the Lua values that
// their functions can see.
//
// The runtime makes the copies when a probe is declared, and nothing changes them afterwards. Maps
// and aggregations appear only as their declarations, and what they hold is passed with each batch
// as a Stored. The package does not know the Lua runtime. It imports dsl, types, target and cdef.
package capture

import (
	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// A Value is a frozen Lua value. Lua's nil is Go's. Values compare with == as
// they do in Lua.
type Value interface{ frozen() }

type (
	// Bool is true or false.
	Bool bool
	// Int is a number with a whole value that fits 64 bits.
	Int int64
	// Unsigned is an unsigned integer from 2^63 on, in C data that deref has copied. Lua sees it as negative.
	Unsigned uint64
	// Float is any other number.
	Float float64
	// String is a string.
	String string
	// Pointer is a traced address that host code got from a probe.
	Pointer uint64
	// Builtin is a Go function, by its name in the global table: "pid", "os.time".
	Builtin string

	// Packed is a value that host code got from a probe, and that Lua has no type for, such as a
	// stack or a truncated string.
	Packed struct {
		Kind types.Kind
		Data string
		Cut  bool
	}

	// Opaque is a value that no probe can use, such as a file or a coroutine.
	Opaque struct{ Description string }
)

// A Function is a Lua function with all that it can see.
type Function struct {
	Def      *syntax.Function
	Captures map[*syntax.Variable]Value // one for each of Def.Captures
	Globals  map[string]Value           // those of Def.Globals that are not nil
}

// An Entry is a key and its value.
type Entry struct{ Key, Value Value }

// A Table is a Lua table. It may hold itself.
type Table struct {
	Entries []Entry // in the order of pairs
	Length  int64   // what # gives
	Meta    *Table

	index map[Value]Value // nil while the entries are few
}

// The metatable fields that mark a built-in table of constants. A name that such a table lacks is
// an error in a probe.
const (
	ConstantsField = "__constants"
	// ElsewhereField holds the names that only other architectures have, separated by spaces.
	ElsewhereField = "__elsewhere"
)

// Add appends an entry whose key is new.
func (t *Table) Add(key, value Value) {
	const mostSearched = 8
	t.Entries = append(t.Entries, Entry{key, value})
	if t.index != nil {
		t.index[key] = value
	} else if len(t.Entries) > mostSearched {
		t.index = map[Value]Value{}
		for _, entry := range t.Entries {
			t.index[entry.Key] = entry.Value
		}
	}
}

// Get returns the value of a key, and ignores the metatable.
func (t *Table) Get(key Value) Value {
	if t.index != nil {
		return t.index[key]
	}
	for _, entry := range t.Entries {
		if entry.Key == key {
			return entry.Value
		}
	}
	return nil
}

// An Event is what event() returned. Events compare by pointer.
type Event struct {
	Name string
	// Recorder is nil unless the events wait in a flight recorder.
	Recorder *Recorder
}

// A Recorder says how much a flight recorder keeps.
type Recorder struct {
	Number int // numbers the script's recorders, from 0
	// Either Events or Bytes is 0.
	Events, Bytes int
	// Window, unless it is 0, is how many nanoseconds old an event may be at a flush.
	Window int64
}

// Room returns how many events the recorder keeps if each takes size bytes.
func (r *Recorder) Room(size int) int { return max(r.Events, r.Bytes/size, 1) }

// NoRecorderHint goes with the error for a flush of an ordinary event.
const NoRecorderHint = `event(name, {last = 1000}) makes one`

// A Counter is what counter() returned. Counters compare by pointer.
type Counter struct {
	Name string // the perf event, as a site names it
}

func (*Counter) frozen()  {}
func (Bool) frozen()      {}
func (Int) frozen()       {}
func (Unsigned) frozen()  {}
func (Float) frozen()     {}
func (String) frozen()    {}
func (Pointer) frozen()   {}
func (Builtin) frozen()   {}
func (Packed) frozen()    {}
func (Opaque) frozen()    {}
func (*Function) frozen() {}
func (*Table) frozen()    {}
func (*Event) frozen()    {}
func (*State) frozen()    {}
