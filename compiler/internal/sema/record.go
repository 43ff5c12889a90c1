package sema

import (
	"cmp"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A record is a table that the probe has made. It takes no memory: each field is a cell, like a
// variable.
type record struct {
	exists *cell // has a value on the paths that made the record
	keys   []types.Key
	fields map[types.Key]*cell
	// Where paths meet, one merged record stands for several. origins lists the records that this
	// one may be, and aliases the records that may be this one. Two records may be the same table
	// if they share an origin.
	origins, aliases []*record
	// copied says that the record has been copied into a run-time value, which would not see a
	// later assignment to a field.
	copied bool
	// beingCopied detects a record that contains itself.
	beingCopied bool
}

func (b *builder) newRecord(e *env) *record {
	r := &record{exists: b.newCell(""), fields: map[types.Key]*cell{}}
	r.origins, r.aliases = []*record{r}, []*record{r}
	e.set(r.exists, knownBool(true))
	return r
}

// mayBe notes that r stands for one of others.
func (r *record) mayBe(others []*record) {
	for _, other := range others {
		for _, from := range other.origins {
			if from.aliases[len(from.aliases)-1] != r {
				r.origins, from.aliases = append(r.origins, from), append(from.aliases, r)
			}
		}
	}
}

func (b *builder) fieldCell(r *record, key types.Key) *cell {
	if r.fields[key] == nil {
		r.fields[key] = b.newCell("the field " + key.String())
		r.fields[key].record = r
		r.keys = append(r.keys, key)
	}
	return r.fields[key]
}

func (r *record) get(e *env, key types.Key) value {
	if v := e.held(r.fields[key]); v != nil {
		return v
	}
	return known{}
}

// keysIn lists the fields that have been set: the positional ones in order, and
// then the others as they were written.
func (r *record) keysIn(e *env) []types.Key {
	keys := slices.DeleteFunc(slices.Clone(r.keys), func(key types.Key) bool { return e.held(r.fields[key]) == nil })
	slices.SortStableFunc(keys, func(a, b types.Key) int { return cmp.Compare(uint(a.Index-1), uint(b.Index-1)) })
	return keys
}

func (b *builder) materializeRecord(e *env, r *record, seen func(*record)) (*Node, *unusable) {
	if r.beingCopied {
		return nil, &unusable{problem: types.ErrTooDeep.Error()}
	}
	r.beingCopied = true
	defer func() { r.beingCopied = false }()
	if seen != nil {
		seen(r)
	}
	n := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	fields := 0
	for _, key := range r.keysIn(e) {
		field, problem := b.materialize(e, r.get(e, key), seen)
		if problem != nil {
			return nil, problem
		}
		n.addField(key, field)
		// Stop early: records that each hold another many times are small until they are copied,
		// and then exponentially large.
		if fields += 1 + field.Type.CountFields(); fields > types.MaxFields {
			break
		}
	}
	if problem := tooLarge(n.Type); problem != nil {
		return nil, problem
	}
	b.steps.spend(fields/valuesPerStep, b.probe.At)
	return n, nil
}

func (n *Node) addField(key types.Key, field *Node) {
	n.Args = append(n.Args, field)
	n.Type.Fields = append(n.Type.Fields, types.Field{Key: key, Type: field.Type})
}

// positional returns a record of nodes.
func positional(nodes []*Node) *Node {
	n := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	for i, field := range nodes {
		n.addField(types.Key{Index: i + 1}, field)
	}
	return n
}

// field returns field i of a run-time record. It is the same node each time, so that a test of it
// narrows later uses too.
func (n *Node) field(i int) *Node {
	if n.fields == nil {
		n.fields = make([]*Node, len(n.Type.Fields))
	}
	if n.fields[i] == nil {
		n.fields[i] = &Node{Op: OpField, Type: n.Type.Fields[i].Type, Args: []*Node{n}, Int: int64(i)}
	}
	return n.fields[i]
}

func (c *checker) table(e *syntax.Table) *record {
	type entry struct {
		key   types.Key
		value value
	}
	// As in Lua, a positional entry wins over an [index] = before or after it.
	var keyed, listed []entry
	for i, field := range e.Fields {
		if field.Key != nil {
			key := c.fieldKey(c.expr(field.Key))
			keyed = append(keyed, entry{key, c.expr(field.Value).value})
			continue
		}
		for _, t := range c.spread(field.Value, i == len(e.Fields)-1).terms {
			listed = append(listed, entry{types.Key{Index: len(listed) + 1}, t.value})
		}
	}
	r := c.newRecord(c.env)
	for _, entry := range append(keyed, listed...) {
		c.env.set(c.fieldCell(r, entry.key), entry.value)
	}
	limitFields(r, e.At)
	return r
}

func (b *builder) fieldKey(t term) types.Key {
	b.requireUsable(t)
	k, isConstant := b.env.constant(t.value)
	if !isConstant {
		fail(t.at, "for a table whose keys are known only at run time, make a map() outside the probe",
			"the field of a record that is assigned to must be a constant")
	}
	key, ok := capture.FieldKey(k)
	if !ok {
		fail(t.at, "", "a record's fields are names, or positions from 1")
	}
	return key
}

func (b *builder) setField(r *record, key term, v value) {
	field := b.fieldKey(key)
	for _, from := range r.origins {
		b.steps.spend(len(from.aliases)/valuesPerStep, key.at)
		for _, alias := range from.aliases {
			if alias.copied {
				fail(key.at, "set its fields first, or make a new record",
					"cannot assign to a record once it has been chosen at run time in place of nil or a map's value")
			}
			if alias != r && b.env.held(alias.exists) != nil {
				b.env.set(b.fieldCell(alias, field), unusable{
					fmt.Sprintf("this record may be the one that line %d assigns to", key.at.Line()),
					"read the field through the same variable that set it",
				})
			}
		}
	}
	b.env.set(b.fieldCell(r, field), v)
	limitFields(r, key.at)
}

// entriesOf lists the fields of a record, local or run-time.
func (b *builder) entriesOf(v value) (keys []types.Key, values []value) {
	switch v := v.(type) {
	case *record:
		for _, key := range v.keysIn(b.env) {
			keys, values = append(keys, key), append(values, v.get(b.env, key))
		}
	case *Node:
		for i, field := range v.Type.Fields {
			keys, values = append(keys, field.Key), append(values, v.field(i))
		}
	}
	return keys, values
}

func (b *builder) fieldOf(v value, key capture.Value) value {
	field, ok := capture.FieldKey(key)
	switch v := v.(type) {
	case *record:
		if ok {
			return v.get(b.env, field)
		}
	case *Node:
		if i := v.Type.FieldIndex(field); ok && i >= 0 {
			return v.field(i)
		}
	}
	return known{}
}

// recordIndex reads a record that is not nil.
func (b *builder) recordIndex(r, key term, at diag.Span) value {
	if k, isConstant := b.env.constant(key.value); isConstant {
		return b.fieldOf(r.value, k)
	}
	keys, values := b.entriesOf(r.value)
	b.steps.spend(len(keys), at)
	kind := b.node(key).Type.Kind
	return b.choose(at, func(done *label) value {
		for i, k := range keys {
			if kind == types.Int && k.Index > 0 || kind == types.String && k.Index == 0 {
				matches := b.equal(key, term{known{Value: capture.KeyOfField(k)}, at}, at)
				b.jumpIf(term{matches, at}, true, done, single(values[i], at))
			}
		}
		return known{}
	})
}

// recordLength evaluates # of a record.
func (b *builder) recordLength(r term) value {
	length := 0
	keys, values := b.entriesOf(r.value)
	for i, key := range keys {
		field := term{values[i], r.at}
		if key.Index == 0 || b.isNil(field) {
			continue
		}
		if length++; key.Index != length || b.runTimeType(field).Nil {
			fail(r.at, "count the fields in a variable", "the length of a record that may have nil in it is not defined")
		}
	}
	return knownInt(int64(length))
}
