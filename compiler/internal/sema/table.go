package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func metamethod(t *capture.Table, event string) capture.Value {
	if t.Meta == nil {
		return nil
	}
	return t.Meta.Get(capture.String(event))
}

func (c *checker) tableIndex(table *capture.Table, object, key term, at diag.Span) value {
	var own value
	if k, isConstant := c.env.constant(key.value); isConstant {
		own = known{Value: table.Get(k)}
	} else {
		own = c.lookUp(tableView{table: table}, c.node(key), at)
	}
	fallback := metamethod(table, "__index")
	if fallback == nil {
		return own
	}
	if c.frame.chain++; c.frame.chain > maxCallDepth {
		fail(at, "", "the table's chain of __index is too long, or a circle")
	}
	defer func(f *frame) { f.chain-- }(c.frame)
	return c.choose(at, func(done *label) value {
		c.jumpIf(term{c.equal(term{own, at}, term{known{}, at}, at), at}, false, done, single(own, at))
		next := term{known{Value: fallback}, object.at}
		if isFunction(next.value) {
			return c.invoke(next, list{terms: []term{object, key}}, at, nil).get(0, at).value
		}
		return c.index(next, key, at)
	})
}

// A tableSet has the captured tables that probes index at run time, which become maps in the kernel.
type tableSet struct {
	byView map[tableView]*Table
	bytes  int // of all their entries
}

// A tableView is one way to index a captured table at run time. Each becomes a map of its own.
type tableView struct {
	table  *capture.Table
	column column
	walk   bool   // the loop uses ipairs and not pairs; unused for byKey
	key    string // the signature of the key's type
}

// A column says what a view holds. A loop over a table looks up keys and values by the iteration's
// number.
type column uint8

const (
	byKey column = iota // no loop: the table's own values, by its own keys
	keyColumn
	valueColumn
)

func (v tableView) entries() []capture.Entry {
	if v.column == byKey {
		return v.table.Entries
	}
	var numbered []capture.Entry
	for i, entry := range entriesToWalk(v.table, v.walk) {
		if v.column == keyColumn {
			entry.Value = entry.Key
		}
		numbered = append(numbered, capture.Entry{Key: capture.Int(i), Value: entry.Value})
	}
	return numbered
}

func entriesToWalk(table *capture.Table, indexed bool) (entries []capture.Entry) {
	if !indexed {
		return table.Entries
	}
	for i := capture.Int(1); table.Get(i) != nil; i++ {
		entries = append(entries, capture.Entry{Key: i, Value: table.Get(i)})
	}
	return entries
}

// lookUp finds a run-time key among constant entries.
func (c *checker) lookUp(view tableView, key *Node, at diag.Span) *Node {
	if view.key = key.Type.Signature(); c.batch.tables.byView[view] == nil {
		c.batch.tables.byView[view] = c.batch.tables.runTimeTable(view.entries(), key.Type, at)
	}
	table := c.batch.tables.byView[view]
	if len(table.Entries) == 0 {
		return &Node{Op: OpConst, Type: types.Type{Nil: true}}
	}
	return c.add(&Node{Op: OpTableGet, Type: table.Value.OrNil(), At: at, Args: []*Node{key}, Table: table})
}

func (ts *tableSet) runTimeTable(entries []capture.Entry, key types.Type, at diag.Span) *Table {
	if key.Kind != types.None && key.Kind != types.Int && key.Kind != types.String {
		fail(at, "use a map() for such keys", "a captured table can be indexed by an integer or a string, not by %s", describeType(key))
	}
	table := &Table{Key: key}
	for _, entry := range entries {
		if t, err := capture.TypeOf(entry.Key); err != nil || t.Kind == types.Record || !key.Holds(t) {
			continue
		}
		t, err := capture.TypeOf(entry.Value)
		if err != nil {
			fail(at, "index it by a constant, or keep only integers, strings, booleans and records in it",
				"the table is indexed at run time, and its entry [%v] does not allow that: %v", entry.Key, err)
		}
		joined, ok := types.Join(table.Value, t)
		if !ok {
			fail(at, "give all its values one kind", "the table is indexed at run time, and holds both %s and %s", withArticle(table.Value), withArticle(t))
		}
		checkSize(joined, at)
		table.Value, table.Entries = joined, append(table.Entries, entry)
	}
	ts.limitTables(table, at)
	return table
}

func (c *checker) walkTable(table *capture.Table, it iterator, at diag.Span, done *label, body func(key, v value)) {
	if event := map[bool]string{true: "__index", false: "__pairs"}[it.indexed]; metamethod(table, event) != nil {
		fail(it.over.at, "copy its entries to a plain table first", "a probe cannot walk a table that has %s", event)
	}
	entries := entriesToWalk(table, it.indexed)
	c.counted(at, int64(len(entries)), done, func(number value) {
		if i, isConstant := constantOf[capture.Int](number); isConstant {
			body(known{Value: entries[i].Key}, known{Value: entries[i].Value})
			return
		}
		read := func(which column) value {
			if which == keyColumn && it.indexed {
				return c.arithmetic(syntax.Add, term{number, at}, term{knownInt(1), at}, at)
			}
			found := c.lookUp(tableView{table: table, column: which, walk: it.indexed}, number.(*Node), at)
			c.env.narrow(found, found.Type.NotNil())
			return found
		}
		body(read(keyColumn), read(valueColumn))
	})
}

func (ts *tableSet) limitTables(table *Table, at diag.Span) {
	if ts.bytes += len(table.Entries) * (table.Key.EntrySize() + table.Value.EntrySize()); ts.bytes > maxTableBytes {
		panic(limitExceeded{diag.Errorf(at, "the tables that probes index at run time take more than %d MiB", maxTableBytes>>20).
			WithHint("each entry takes as much as the largest key and value; shorten those, or look them up in a handler")})
	}
}
