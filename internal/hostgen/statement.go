package hostgen

import (
	"fmt"
	"slices"
	"strings"
)

const maxBlockDepth = 4

var variableKinds = []kind{integer, integer, integer, wide, float, text, anything, anything, anything, list, record, object}

var simpleStatements = forms(`
emit($v)
emit($v)
emit($F($v))
emit($F($v))
$F($v)
pause($v)
($r).x = $a
($r)[$i] = $a
($r)[$w] = $a
($r)[$s], ($r).y = $v
($o)[$s] = $a
table.insert($l, $i % 100)
emit(table.remove($l))
table.sort($l, function(a, b) return a > b end)`)

// mistakes are statements that may raise an error. The message must be the same as in Lua 5.4.
var mistakes = forms(`
return ($a and {} or nil) + $i
return $i // ($i % 2)
return $i % ($i % 2)
return $s .. ($a and {} or nil)
return $a < $a
local v = $a return #v
return ($r).x.y
return ($r).missing($v)
return ($s):missing()
return undefined.field
return $w | $f
local t = $r t[$a and nil] = 1
local n = $i n.x = 1
local x <close> = $a
for _ = 1, $a and {}, 1 do end
for _ = 1, 2, $i % 2 do end
for _ in $i do end
error($s)
error($s, 0)
error({code = $i})
error()
local function inner() error($s, 2) end inner()
assert($a)
assert($a, $s)`)

func (g *generator) statement() string {
	g.budget--
	simple := []func() string{
		g.local, g.local, g.local, g.assignment, g.assignment, g.assignment, g.libraryCall, g.libraryCall, g.mistake, g.jump,
		func() string { return ";" + g.fill(pick(g, simpleStatements)) },
		func() string { return ";" + g.fill(pick(g, simpleStatements)) },
	}
	if g.level >= maxBlockDepth || g.chance(60) {
		return pick(g, simple)()
	}
	return pick(g, []func() string{
		g.branch, g.branch, g.loop, g.loop, g.loop, g.localFunction, g.localFunction, g.protected, g.coroutine,
		g.closing, g.backwardGoto, g.escapingClosures, g.longConstructor, g.environment,
	})()
}

// block returns some statements in a new scope, in which vars are declared.
func (g *generator) block(vars ...variable) string {
	scope, labels, depth := g.scope, g.frame.labels, g.depth
	defer func() { g.scope, g.frame.labels, g.depth = scope, labels, depth; g.level-- }()
	g.level++
	g.depth = 0
	g.scope = slices.Concat(scope, vars)
	end := ""
	if g.chance(35) {
		label := "after_" + g.fresh(anything)
		g.frame.labels, end = append(slices.Clip(labels), label), "::"+label+"::\n"
	}
	body := g.repeated(min(5, max(g.budget, 0)), "\n", g.statement)
	if g.chance(30) {
		body += "\n" + g.showScope()
	}
	// If a goto jumps over locals to the end of a block, Lua up to 5.4.8 may fail to close the variables that go
	// out of scope. An inner block avoids that bug in the reference.
	if end != "" && (strings.Contains(body, "closer") || strings.Contains(body, "function")) {
		body = "do " + body + " end"
	}
	return "\n" + body + "\n" + end
}

func (g *generator) local() string {
	var names, holes []string
	var vars []variable
	for range 1 + g.random.IntN(3) {
		v := variable{kind: pick(g, variableKinds)}
		if v.name = g.variable(v.kind, false); !strings.HasPrefix(v.name, "v") || slices.Contains(names, v.name) || g.chance(80) {
			v.name = g.fresh(v.kind)
		}
		vars, names, holes = append(vars, v), append(names, v.name), append(holes, stored(v.kind))
	}
	if g.chance(25) {
		for range 2 {
			v := variable{name: g.fresh(anything), kind: anything}
			vars, names = append(vars, v), append(names, v.name)
		}
		holes = append(holes, "$v")
	}
	statement := "local " + strings.Join(names, ", ") + " = " + g.fill(strings.Join(holes, ", "))
	if len(g.scope) > 100 {
		return "do " + statement + " end"
	}
	for _, v := range vars {
		g.declare(v.name, v.kind, false)
	}
	return statement
}

func (g *generator) assignment() string {
	var names, holes []string
	for range pick(g, []int{1, 1, 1, 2, 3}) {
		k := pick(g, variableKinds)
		if name := g.variable(k, true); name != "" && !slices.Contains(names, name) {
			names, holes = append(names, name), append(holes, stored(k))
		}
	}
	if name := g.variable(anything, true); names == nil || g.chance(20) && !slices.Contains(names, name) {
		names, holes = append(names, name), append(holes, "$v")
	}
	return strings.Join(names, ", ") + " = " + g.fill(strings.Join(holes, ", "))
}

func (g *generator) mistake() string {
	outer, level := g.frame, g.level
	defer func() { g.frame, g.level = outer, level }()
	// Allow no block inside the statement, so that it stays on one line and both implementations report the same
	// line.
	g.frame, g.level = frame{}, maxBlockDepth
	return "emit(pcall(function() " + g.fill(pick(g, mistakes)) + " end))"
}

func (g *generator) jump() string {
	var ways []string
	if g.frame.mayBreak {
		ways = append(ways, "break", "break")
	}
	for _, label := range g.frame.labels {
		ways = append(ways, "goto "+label)
	}
	if g.frame.nested {
		ways = append(ways, "return $v", "return $F($v)", "return", "error($s)")
	}
	if ways == nil {
		return g.assignment()
	}
	return g.fill(pick(g, []string{"if $a then ", "if $a then ", "if $i > $i then ", "do "}) + pick(g, ways) + " end")
}

func (g *generator) branch() string {
	return g.fill(pick(g, []string{
		"if $a then $B end", "if $a then $B else $B end", "do $B end",
		"if $i < $i then $B elseif not $a then $B elseif $a and $a then else $B end",
	}))
}

func (g *generator) loop() string {
	outer := g.frame
	defer func() { g.frame = outer }()
	a, b := g.fresh(integer), g.fresh(integer)
	type form struct {
		head, tail string
		vars       []variable
	}
	counter := []variable{{a, integer, true}}
	pair := []variable{{a, integer, false}, {b, integer, false}}
	f := pick(g, []form{
		{"for A = 1, $i % 4 do", "end", pair[:1]},
		{"for A = $i % 5, 0, -2 do", "end", pair[:1]},
		{"for A = 0.5, $f % 2, 0.75 do", "end", []variable{{a, float, false}}},
		{"for A = math.maxinteger - $i % 3, math.huge do", "end", []variable{{a, wide, false}}},
		{"for A = $w, math.mininteger, math.mininteger do", "end", []variable{{a, wide, false}}},
		{"for A, B in ipairs({table.unpack($l, 1, 0), $i}) do", "end", pair},
		{"for A, B in ipairs({$i, $i, $i}) do", "end", pair},
		{"for A, B in pairs($o) do", "end", pair},
		{"for A, B in steps($i, closer('A')) do", "end", pair},
		{"for A in ($s):gmatch('%a%a?') do", "end", []variable{{a, text, false}}},
		{"do local A = 0 while A < 3 and ($a or A < 2) do A = A + 1", "end end", counter},
		{"do local A = 0 while true do A = A + 1 if A > 2 then break end", "end end", counter},
		{"do local A = 0 repeat A = A + 1 local B = A do", "end until B > 2 or $a end", counter},
		{"do local A = 0 repeat A = A + 1 local B <close> = closer(A) do", "end until emit(A) > 1 end", counter},
	})
	names := strings.NewReplacer("A", a, "B", b)
	head, tail := g.fill(names.Replace(f.head)), g.fill(names.Replace(f.tail))
	// Lua 5.4.4 may forget to close a for loop's fourth value at a break.
	g.frame.mayBreak = !strings.Contains(f.head, "steps")
	return head + g.block(f.vars...) + tail
}

// functionBody returns what follows the word "function".
func (g *generator) functionBody() string {
	outer := g.frame
	defer func() { g.frame = outer }()
	g.frame = frame{vararg: g.chance(50), nested: true}
	var names []string
	var vars []variable
	for range g.random.IntN(4) {
		name := g.fresh(anything)
		names, vars = append(names, name), append(vars, variable{name: name, kind: anything})
	}
	scope := g.scope
	g.scope = slices.Concat(scope, vars)
	defer func() { g.scope = scope }()
	if g.frame.vararg {
		names = append(names, "...")
	}
	// The comment with "fn" tells fill that calling this function may assign to variables.
	return "(" + strings.Join(names, ", ") + ") --[[fn]] if spent() then return end do" + g.block() + g.fill("end return $v end")
}

func (g *generator) localFunction() string {
	name := g.fresh(function)
	if g.chance(50) {
		g.declare(name, function, false)
		return "local function " + name + g.functionBody()
	}
	statement := "local " + name + " = function" + g.functionBody()
	g.declare(name, function, false)
	return statement
}

func (g *generator) protected() string {
	if g.chance(50) {
		return "emit(pcall(function" + g.functionBody() + g.fill(", $v))")
	}
	return "emit(xpcall(function" + g.functionBody() + g.fill(", function(e) emit('handler', e) return {e} end, $v))")
}

func (g *generator) coroutine() string {
	name, body := g.fresh(anything), g.functionBody()
	if g.chance(30) {
		return fmt.Sprintf("do local %s = coroutine.wrap(function%s) for _ = 1, 3 do emit(pcall(%[1]s, %[3]s)) end end", name, body, g.values())
	}
	return fmt.Sprintf("do local %s = coroutine.create(function%s)\n"+
		"for _ = 1, %[3]d do emit(coroutine.resume(%[1]s, %[4]s)) emit(coroutine.status(%[1]s)) end emit(shut(%[1]s)) end",
		name, body, g.random.IntN(6), g.values())
}

func (g *generator) closing() string {
	name := g.fresh(anything)
	return fmt.Sprintf("local %s <close>, _ <const> = closer('%[1]s', %t)", name, g.frame.nested && g.chance(20))
}

func (g *generator) backwardGoto() string {
	name := g.fresh(integer)
	return fmt.Sprintf("do local %s = 0 ::again_%[1]s:: %[1]s = %[1]s + 1 do%s end if %[1]s < 3 then goto again_%[1]s end end",
		name, g.block(variable{name, integer, true}))
}

// escapingClosures returns code that calls closures after the block that created them has been left, by break,
// goto, an error or its end.
func (g *generator) escapingClosures() string {
	kept := g.fresh(anything)
	exit := pick(g, []string{"", "if i == 2 then break end", "goto next_K", "if i == 2 then goto done_K end", "pcall(error)", "if i == 3 then error('out') end"})
	return g.fill(strings.ReplaceAll(`do local K = {}
pcall(function(...) for i = 1, 3 do local fixed = i * 2 do local changing, other = i, ...
K[#K + 1] = function() changing = changing + 1 return i, fixed, changing, other end `+exit+` end ::next_K:: end ::done_K::
local a, b, c, d, e, f, g, h = 1, 2, 3, 4, 5, 6, 7, 8 for _, f in ipairs(K) do emit(f()) end end, $a)
for _, f in ipairs(K) do emit(f()) end end`, "K", kept))
}

func (g *generator) longConstructor() string {
	depth := g.depth
	defer func() { g.depth = depth }()
	g.depth = maxExpressionDepth
	fields := g.repeated(120, "", func() string {
		return pick(g, []string{"$i, ", "$i, ", "1, ", "id(2, 3), ", "{4}; ", g.fresh(anything) + " = $i, "})
	})
	return g.fill("do local t = {" + fields + "id(7, 8)} emit(#t, t) end")
}

func (g *generator) environment() string {
	return g.fill("do local _ENV = setmetatable({gi = $i % 100}, {__index = _G}) $B end")
}
