package bpftrace

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// A mapInfo is what is known of a map.
type mapInfo struct {
	name, lua   string
	number      int
	at          diag.Span
	declaration *ast.MapDeclaration
	notes       ast.Notes

	key, value slot
	// hasKeys and isScalar say how the map has been used. A scalar is stored under the key 0.
	hasKeys, isScalar bool
	isAssigned        bool
	// isRead says that probes do more with an aggregation than add to it, which gtr's own do not allow.
	isRead bool
}

func (t *translator) mapNamed(name string, at diag.Span) *mapInfo {
	if t.maps[name] == nil {
		wanted := choose(name == "@", "result", name[1:])
		t.maps[name] = &mapInfo{name: name, lua: t.globalName(wanted), number: len(t.maps), at: at}
		t.changed = true
	}
	return t.maps[name]
}

func (t *translator) mapOf(n *ast.Map) *mapInfo {
	if t.scope.expansion == nil {
		return t.mapNamed(n.Name, n.At)
	}
	m := t.scope.expansion.maps[n.Name]
	if m == nil {
		fail(n.At, "a macro can use only the maps that it is given, and %s is not one", n.Name)
	}
	return m
}

// wholeMap returns the map that a node names without a key, or nil.
func (t *translator) wholeMap(node ast.Node) (m *mapInfo) {
	node, in := t.unalias(node)
	if n, isMap := node.(*ast.Map); isMap && n.Key == nil {
		t.within(in, func() { m = t.mapOf(n) })
	}
	return m
}

func (t *translator) mapArg(node ast.Node, user string) *mapInfo {
	m := t.wholeMap(node)
	if m == nil {
		fail(node.Span(), "%s takes a map, without a key", user)
	}
	return m
}

func (t *translator) keyedMap(node ast.Node, user string) *mapInfo {
	m := t.mapArg(node, user)
	m.use(true, node.Span())
	return m
}

func (m *mapInfo) use(withKey bool, at diag.Span) {
	if withKey && m.isScalar || !withKey && m.hasKeys {
		fail(at, "%s is used both with a key and without one", m.name)
	}
	m.hasKeys, m.isScalar = withKey, !withKey
}

// key returns the key of an access. If it will be usedTwice, one that has effects is evaluated into a local.
func (t *translator) key(m *mapInfo, n *ast.Map, usedTwice bool) value {
	if m.use(n.Key != nil, n.At); n.Key == nil {
		return number(0)
	}
	before := t.effects
	key := t.keyValue(m, n.Key)
	if usedTwice && t.effects != before {
		return t.bind("key", key)
	}
	return key
}

func (t *translator) keyValue(m *mapInfo, node ast.Node) value {
	return t.stored(&m.key, "the key of "+m.name, t.expression(node), false)
}

// isPerCPU reports whether the map is an aggregation that probes read, and that cannot be updated in one atomic step.
func (m *mapInfo) isPerCPU() bool {
	held := m.value.next
	return m.isRead && held != nil && held.kind == aggregate && held.name != "count" && held.name != "sum"
}

// readable notes that a probe looks into a map, and returns the type of the values that it sees.
func (t *translator) readable(m *mapInfo, at diag.Span) *valueType {
	held := m.value.get()
	if held.kind != aggregate {
		return unset(held).valueType
	} else if strings.HasSuffix(held.name, "hist") {
		refuse(at, "a probe's use of a histogram, other than to add to it, print it or clear it")
	}
	t.changed = t.changed || !m.isRead
	m.isRead = true
	return intType(8, held.signed)
}

// entry returns the value under a key.
func (t *translator) entry(m *mapInfo, key value, at diag.Span) value {
	held := t.readable(m, at)
	switch {
	case m.value.get().name == "stats":
		fail(at, "a probe cannot read a map of stats()")
	case m.isPerCPU():
		return prefix(held, "bt.get(%s, %s)", m.lua, key.code)
	}
	return infix(held, prefix(held, "%s[%s]", m.lua, key.code), "or", zero(held))
}

// deleted returns the map and the key of a call of delete.
func (t *translator) deleted(c *ast.Call) (m *mapInfo, key value) {
	if len(c.Args) == 2 {
		m = t.keyedMap(c.Args[0], "delete")
		key = t.keyValue(m, c.Args[1])
	} else if len(c.Args) == 1 {
		node, in := t.unalias(c.Args[0])
		if n, isMap := node.(*ast.Map); isMap {
			t.within(in, func() {
				m = t.mapOf(n)
				key = t.key(m, n, false)
			})
		}
	}
	if m == nil {
		fail(c.At, "delete takes a map and a key")
	}
	t.readable(m, c.At)
	return m, key
}

func (t *translator) hasKey(c *ast.Call) value {
	m := t.keyedMap(c.Args[0], c.Name)
	key := t.keyValue(m, c.Args[1])
	if t.readable(m, c.At); m.isPerCPU() {
		return prefix(boolType, "bt.has_key(%s, %s)", m.lua, key.code)
	}
	return comparison(prefix(voidType, "%s[%s]", m.lua, key.code), "~=", nilValue)
}

func (t *translator) find(c *ast.Call) value {
	m := t.keyedMap(c.Args[0], c.Name)
	held := t.readable(m, c.At)
	if m.isPerCPU() {
		refuse(c.At, "find in a map of "+m.value.get().String())
	}
	return t.inline(c.At, func() value {
		found := t.bind("found", prefix(held, "%s[%s]", m.lua, t.keyValue(m, c.Args[1]).code))
		t.line("if %s ~= nil then%send", found.code, indented(t.capture(func() { t.update(c.Args[2], false, func(func() value) value { return found }) })))
		return comparison(found, "~=", nilValue)
	})
}

func (t *translator) length(c *ast.Call) value {
	if t.wholeMap(c.Args[0]) == nil && t.plainOf(c.Args[0]).kind == stack {
		refuse(c.At, "len of a stack")
	}
	m := t.keyedMap(c.Args[0], c.Name)
	if t.readable(m, c.At); m.isPerCPU() {
		refuse(c.At, "len of a map of "+m.value.get().String())
	}
	return value{valueType: int64Type, code: "#" + m.lua, level: unaryLevel, isNatural: true}
}

// aggregations has the least and the most arguments of each.
var aggregations = map[string][2]int{
	"count": {0, 0}, "sum": {1, 1}, "min": {1, 1}, "max": {1, 1}, "avg": {1, 1}, "stats": {1, 1}, "hist": {1, 2}, "lhist": {4, 4}, "tseries": {3, 4},
}

// endsInAggregation reports whether an expression's value is a call of count or the like.
func (t *translator) endsInAggregation(node ast.Node) (ends bool) {
	node, in := t.unalias(node)
	t.within(in, func() {
		switch n := node.(type) {
		case *ast.Block:
			ends = n.HasValue && t.endsInAggregation(n.Statements[len(n.Statements)-1].Node)
		case *ast.Call:
			_, ends = aggregations[n.Name]
			// A macro's parameters for variables can only be bound once the blocks around it have been walked.
			if all := t.macros[n.Name]; all != nil && !ends {
				last := all[0].Body.Statements
				if all[0].Body.HasValue {
					inner, isCall := last[len(last)-1].Node.(*ast.Call)
					ends = isCall && aggregations[inner.Name][1]+choose(inner.Name == "count", 1, 0) > 0
				}
			}
		}
	})
	return ends
}

// aggregateLast writes target = node, where the target is in another scope.
func (t *translator) aggregateLast(target *ast.Map, targetScope *scope, node ast.Node) {
	inBlock := func(block *ast.Block) {
		t.line("do%send", indented(t.capture(func() {
			t.statements(block, func(last ast.Node) { t.aggregateLast(target, targetScope, last) })
		})))
	}
	node, in := t.unalias(node)
	t.within(in, func() {
		c, isCall := node.(*ast.Call)
		if !isCall {
			inBlock(node.(*ast.Block))
		} else if m := t.macroFor(c); m != nil {
			t.expand(m, c, func() { inBlock(m.Body) })
		} else {
			t.aggregate(target, targetScope, c)
		}
	})
}

func (t *translator) aggregate(target *ast.Map, targetScope *scope, c *ast.Call) {
	counts, isAggregation := aggregations[c.Name]
	if !isAggregation {
		refuse(c.At, "a macro that gives count() or the like in only some of its forms")
	}
	checkCount(c, counts[0], counts[1])
	var m *mapInfo
	t.within(targetScope, func() { m = t.mapOf(target) })
	m.isAssigned, t.assigning = true, &m.value
	held := &valueType{kind: aggregate, size: 8, name: c.Name, variant: t.buckets(c)}
	m.value.widen(held, m.name, c.At)
	amount := number(1)
	if len(c.Args) > 0 {
		amount = t.integer(c.Args[0])
		signed := *held
		signed.signed = amount.signed
		held = m.value.widen(&signed, m.name, c.At)
	}
	var key value
	t.within(targetScope, func() { key = t.key(m, target, m.isRead) })
	if t.assigning = nil; isExtreme(held) && !held.signed {
		amount = call(int64Type, "bt.ordered", amount)
	}
	switch entry := m.lua + "[" + key.code + "]"; {
	case m.isPerCPU():
		t.line("bt.add(%s, %s, %s)", m.lua, key.code, amount.code)
	case m.isRead:
		t.line("%s = (%[1]s or 0) + %s", entry, amount.in(productLevel))
	default:
		t.line("%s:add(%s)", choose(m.isScalar, m.lua, entry), choose(c.Name == "count", "", amount.code))
	}
}

func isExtreme(held *valueType) bool { return held.name == "min" || held.name == "max" }

// buckets returns the fields that describe a histogram's buckets.
func (t *translator) buckets(c *ast.Call) string {
	const finestBits, gtrsBits, mostBuckets = 5, 4, 1000
	switch {
	case c.Name == "tseries":
		refuse(c.At, "tseries")
	case c.Name == "hist" && len(c.Args) == 2:
		bits := t.constantInt(c.Args[1], "the precision of hist", 0, finestBits)
		if bits > gtrsBits {
			refuse(c.At, "hist with 32 buckets to each power of two")
		}
		return choose(bits == 0, "", fmt.Sprint("bits = ", bits))
	case c.Name == "lhist":
		low := t.constantInt(c.Args[1], "the min of lhist", 0, math.MaxInt32)
		high := t.constantInt(c.Args[2], "the max of lhist", low+1, math.MaxInt32)
		step := t.constantInt(c.Args[3], "the step of lhist", (high-low+mostBuckets)/(mostBuckets+1), high-low)
		return fmt.Sprintf("min = %d, max = %d, step = %d", low, high, max(step, 1))
	}
	return ""
}

// declareMap writes the line that makes a map.
func (t *translator) declareMap(m *mapInfo) {
	if t.statementAt = m.at; !m.isAssigned && m.declaration != nil && m.value.known == nil {
		t.warnings = append(t.warnings, diag.Errorf(m.at, "%s is never used", m.name))
		return
	} else if !m.isAssigned {
		fail(m.at, "nothing is ever assigned to %s", m.name)
	}
	var fields []string
	if m.hasKeys {
		fields = append(fields, "key = "+t.descriptor(m.key.known, false))
	}
	constructor, held := "map", m.value.known
	if held.kind != aggregate {
		fields = append(fields, "value = "+t.descriptor(held, false))
	} else {
		constructor = held.name
		fields = append(fields, held.variant, choose(held.signed && !strings.HasSuffix(held.name, "hist"), "signed = true", ""), choose(m.isRead, "read = true", ""))
	}
	fields = append(fields, t.capacity(m)...)
	fields = slices.DeleteFunc(fields, func(f string) bool { return f == "" })
	t.line("local %s = bt.%s(%s%s)", m.lua, constructor, quote(m.name), choose(len(fields) == 0, "", ", "+table(fields)))
}

func (t *translator) capacity(m *mapInfo) []string {
	d := m.declaration
	if d == nil {
		given, is := t.config["max_map_keys"]
		return choose(is && m.hasKeys, []string{"capacity = " + given}, nil)
	}
	if !slices.Contains([]string{"hash", "lruhash", "percpuhash", "percpulruhash"}, d.Kind) {
		fail(d.At, "%s is no kind of map", d.Kind)
	}
	t.scope = &scope{}
	size := "capacity = " + strconv.Itoa(t.constantInt(d.Size, "the size of a map", 1, math.MaxInt32))
	isLRU := strings.Contains(d.Kind, "lru")
	if isLRU && m.value.known.kind == aggregate && !m.isRead {
		refuse(d.At, "an LRU map of "+m.value.known.String())
	}
	return []string{size, choose(isLRU, "lru = true", "")}
}
