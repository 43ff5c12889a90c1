package sema

import (
	"fmt"
	"slices"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A merger joins the paths that meet at a label. Where they bring different
// values, the label gets a parameter.
type merger struct {
	*builder
	*label
	at      diag.Span
	merged  *env
	records map[string]*record // the merged records, by the ids of those that they stand for
}

func (b *builder) merge(l *label, at diag.Span) list {
	m := &merger{b, l, at, l.arrivals[0].env.clone(), map[string]*record{}}
	var cells []*cell
	var tested []*Node
	for i, a := range l.arrivals[1:] {
		cells = a.env.cells.unshared(l.arrivals[i].env.cells, cells)
		tested = a.env.facts.unshared(l.arrivals[i].env.facts, tested)
	}
	for _, n := range tested {
		m.mergeFact(n)
	}
	for _, of := range sortCells(cells) {
		m.mergeCell(of)
	}
	results := m.mergeResults()
	b.env = m.merged
	return results
}

func (m *merger) mergeFact(n *Node) {
	first := m.arrivals[0].env.facts.get(n)
	if first == nil || m.merged.facts.get(n) != first {
		return
	}
	t := *first
	for _, a := range m.arrivals[1:] {
		if t, _ = types.Join(t, a.env.typeOf(n)); types.Equal(t, n.Type) {
			m.merged.facts = m.merged.facts.with(n, nil)
			return
		}
	}
	if !types.Equal(t, *first) {
		m.merged.narrow(n, t)
	}
}

func (m *merger) mergeCell(of *cell) {
	var joined value
	if outOfScope := of.variable != nil && !of.variable.Captured && of.id > m.newestCell; !outOfScope {
		if values, everywhere := m.valuesOf(of); everywhere {
			joined = m.join(of.name, values)
		}
	}
	if joined != m.merged.held(of) {
		m.merged.set(of, joined)
	}
}

func (m *merger) valuesOf(of *cell) (values []value, everywhere bool) {
	for _, a := range m.arrivals {
		v, exists := a.env.get(of)
		if !exists {
			return nil, false
		}
		values, everywhere = append(values, v), everywhere || a.env.held(of) != nil
	}
	return values, everywhere
}

func (m *merger) mergeResults() (results list) {
	count := 0
	var lengths []value
	for _, a := range m.arrivals {
		count, lengths = max(count, len(a.values.terms)), append(lengths, a.values.length())
	}
	if length := m.join("", lengths); length != knownInt(int64(count)) {
		results.count = length
	}
	for i := range count {
		var values []value
		for _, a := range m.arrivals {
			values = append(values, a.values.get(i, m.at).value)
		}
		results.terms = append(results.terms, term{m.join(quote(m.at), values), m.at})
	}
	return results
}

// join returns the value at the label, given that it is values[i] on the path of arrival i.
func (m *merger) join(name string, values []value) value {
	if !slices.ContainsFunc(values, func(v value) bool { return v != values[0] }) {
		return values[0]
	}
	if joined := m.joinRecords(values); joined != nil {
		return joined
	}
	param := &Node{Op: OpParam, nilChecked: true}
	nodes := make([]*Node, len(values))
	for i, v := range values {
		var problem *unusable
		if nodes[i], problem = m.widen(name, &param.Type, m.arrivals[i].env, v); problem != nil {
			return *problem
		}
		from := origin(nodes[i])
		param.nilChecked = param.nilChecked && (from.nilChecked || !nodes[i].Type.CanBeFalsy())
		param.testable = param.testable || from.testable || from.Type.CanBeFalsy()
	}
	m.steps.spend(len(values)/valuesPerStep, m.at)
	m.Params = append(m.Params, param)
	for i, a := range m.arrivals {
		a.jump.Carried = append(a.jump.Carried, nodes[i])
	}
	return param
}

// widen extends t to hold v, the value on one more path, and returns v as a run-time value.
func (b *builder) widen(name string, t *types.Type, e *env, v value) (*Node, *unusable) {
	n, problem := b.materialize(e, v, func(r *record) { r.copied = true })
	if _, wasUnusable := v.(unusable); problem != nil && !wasUnusable {
		problem.problem = fmt.Sprintf("%s is chosen at run time, and %s", name, problem.problem)
	}
	if problem != nil {
		return nil, problem
	}
	joined, ok := types.Join(*t, n.Type)
	if !ok {
		return nil, &unusable{
			fmt.Sprintf("%s may be %s or %s here", name, withArticle(*t), withArticle(n.Type)),
			"in a probe, a value has one kind on all paths, apart from nil and booleans",
		}
	}
	if problem := tooLarge(joined); problem != nil {
		return nil, problem
	}
	*t = joined
	return n, nil
}

func withArticle(t types.Type) string {
	if t.Kind == types.Record {
		return t.NotNil().String()
	}
	return describeType(t)
}

// joinRecords returns one record that stands for all the values, or nil unless they are all
// records.
func (m *merger) joinRecords(values []value) *record {
	var sources []*record
	var numbers []byte
	for _, v := range values {
		source, ok := v.(*record)
		if !ok {
			return nil
		}
		sources = append(sources, source)
		numbers = fmt.Append(numbers, source.exists.id, " ")
	}
	identity := string(numbers)
	if m.records[identity] != nil {
		return m.records[identity]
	}
	joined := m.newRecord(m.merged)
	m.records[identity] = joined
	joined.mayBe(sources)
	m.steps.spend(len(joined.origins), m.at)
	for _, source := range sources {
		for _, key := range source.keys {
			if field := m.fieldCell(joined, key); m.merged.held(field) == nil {
				fields := make([]value, len(sources))
				for i, r := range sources {
					fields[i] = r.get(m.arrivals[i].env, key)
				}
				m.steps.spend(len(fields), m.at)
				m.merged.set(field, m.join(field.name, fields))
			}
		}
	}
	return joined
}
