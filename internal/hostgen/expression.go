package hostgen

import "strings"

const maxExpressionDepth = 3

func forms(lines string) []string { return strings.Split(strings.TrimSpace(lines), "\n") }

var literals = map[kind][]string{
	integer: strings.Fields("0 1 2 3 (-1) (-7) 5 10 010 0x10 63 64 255 511 512 513 1000"),
	wide: strings.Fields(`0 (-1) 9007199254740991 9007199254740992 9007199254740993 (-9007199254740993)
		0xffffffff81000001 math.maxinteger math.mininteger 0x7ffffffffffffffe 1234567890123456789 0x100000000`),
	float:    strings.Fields("0.5 (-2.5) 3.0 1e2 0.1 .25 1e-3 0x1.8p1 123.456 (-0.75) 0.0 (-0.0) 1e15 0x1p53 (-0x1p63) 1e100"),
	text:     {`""`, `"a"`, `'abc'`, `"hello world"`, `"12"`, `"a,b;;c"`, `"\0\1\255"`, `"h\u{e9}\u{20ac}"`, `[[x(y)z]]`, `"  Key = 10 "`, `"a\nb"`},
	anything: strings.Fields("nil nil true false false"),
	list:     {"({})", "({1, 2, 3})", "({5, 3, 9, 1, 3})"},
	record:   {"({})", "({x = 1, y = {z = 2}})"},
	object:   {"box(1)", "box(20)"},
	function: {"id", "emit", "box(3)"},
}

var operations = map[kind][]string{
	integer: forms(`
($i + $i)
($i - $i)
($i * $i % 9973)
($i // ($i | 1))
($i % ($i | 1))
(- $i)
(~ $i)
($i & $i)
($i ~ $i | $i)
($w % 1021)
($w >> 52)
(#$s)
(#$l)
(#$o)
($o).n
($o).other
(($l)[$i] or $i)
($a and $i or $i)
select('#', $v)
math.max($i, $i)
math.floor($f % 1000.5)
(($s):byte($i) or 0)
(($o):get($a))
("12" + $i)
($i + 1 - $i + 2 - 3 + 4 - 5 + $i * 2 - 7 + 8 // 3 - $i)`),
	wide: forms(`
$i
($w & $w)
($w | $w)
($w ~ $w)
(~ $w)
($w << $i)
($w >> $i)
($w << $i % 64)
($w + $w)
($w - $w)
($w * $w)
($w * 33 + $i)
(- $w)
($w // ($w | 1))
(math.tointeger($f) or 0)
($w % ($w | 1))
math.min($w, $w)
math.abs($w)
math.fmod($w, $w | 1)
math.tointeger(tostring($w))
(string.unpack("<i8", string.pack(">i8", $w)))`),
	float: forms(`
($f + $f)
($f - id($i))
($f * $f)
($w + $f)
($w * 1.0)
($w / ($i | 1))
($i / 8)
($i // 1.0)
($w % 7.0)
math.max($f, $i)
math.fmod($f, 3)
("1e1" * $i)
($f / 3)
($f // 0.25)
($f % -0.75)
(- $f)
(($f % 7) ^ 2)
(2 ^ ($i % 9 - 4))
math.sqrt(math.abs($f))
(select(2, math.modf($f)))`),
	text: forms(`
($s .. $s)
($s .. $i .. $s)
($w .. "")
($f .. "")
math.type($a and $f or $w)
("%s %q"):format($f, $f)
tostring($o)
type($a)
($s):sub($i % 9 - 4, $i)
($s):upper()
($s):reverse()
($s):rep($i % 3, $s):sub(1, 30)
("%5d|%-4s|%x"):format($i, type($a), $w)
("%.3f"):format($f)
table.concat($l, $s, 1, 0)
table.concat($l, ",")
(($s):gsub("%w", function(c) return c < "c" and c:upper() end))`),
	anything: forms(`
$i
$s
$f
$w
$l
$o
($a and $a)
($a or $a)
($a and $a or $a)
(($a or $a) and $a)
(not $a)
(not ($a and $a))
($a == $a)
($a ~= $a)
($o == $o)
($i == 1)
($i < $i)
($w <= $w)
($w > $f)
($f <= $w)
($w == $f)
math.ceil($f)
($r)[$f]
($s >= $s)
($i < $i and $s <= $s or $a)
($o < $i)
($o >= $o)
($r).x
($r)[$i]
($r)[$w]
($r)[$s]
($F($v))
(emit($a))
(select($i % 2 + 1, $a, $v))
(pcall($F, $v))
rawequal($a, $a)`),
	list: forms(`
({$i, $i; $i})
({$i, table.unpack($l, 1, 0)})
({$i, id($i, $i)})
({(id($i, $i))})
({$i, x = id($i, $i)})
({($s):byte(1, 5)})
table.move($l, 1, 0, 1, {$i})
({table.unpack($l)})`),
	record: forms(`
({x = $a, y = $a})
({$a, $a, x = $a, [$s] = $a})
({[$i + 2000] = $a, x = {$v}})
({x = 1, $v})
table.pack($v)
setmetatable({}, {__index = $r})
setmetatable({x = $a}, {__newindex = $r})`),
	object: forms(`
box($i)
($o + $i)
($i - $o)
($o * $o)
($s / $o)
($o % $w)
($o ^ 2)
($o // $i)
(- $o)
(~ $o)
($o & $i | $o ~ $i)
($i << $o >> 1)
($s .. $i .. $o .. $s .. roomy($i))`),
}

func (g *generator) expression(k kind) string {
	g.depth++
	defer func() { g.depth-- }()
	if k == function {
		return g.callee()
	}
	if g.depth <= maxExpressionDepth && g.chance(65) {
		return g.fill(pick(g, operations[k]))
	}
	if k == anything && g.frame.vararg && g.chance(10) {
		return "(...)"
	}
	if k == anything && g.chance(40) {
		k = pick(g, []kind{integer, text, wide})
	}
	if name := g.variable(k, false); name != "" && g.chance(75) {
		return name
	}
	if k == text {
		return "(" + pick(g, literals[k]) + ")"
	}
	return pick(g, literals[k])
}

func (g *generator) callee() string {
	if name := g.variable(function, false); name != "" && g.chance(85) {
		return name
	}
	if g.chance(30) && g.level < maxBlockDepth {
		return "(function" + g.functionBody() + ")"
	}
	return pick(g, literals[function])
}

// values returns a list of at least one expression, whose last may have any number of values.
func (g *generator) values() string {
	g.depth++
	defer func() { g.depth-- }()
	last := "$a"
	if g.frame.vararg && g.chance(25) {
		last = "..."
	} else if g.depth <= maxExpressionDepth && g.chance(35) {
		last = pick(g, []string{"$F($v)", "$F()", "id()", "table.unpack($l)", "($o):get($v)", "pcall($F, $v)"})
	}
	return g.fill(g.repeated(2, "", func() string { return "$a, " }) + last)
}

// stored returns a hole for the right side of an assignment. It bounds the value, so that repeated assignments
// cannot make it grow without limit.
func stored(k kind) string {
	switch k {
	case integer:
		return "$i % 10007"
	case float:
		return "$f % 1e16"
	case text:
		return "($s):sub(-24)"
	}
	return "$" + string(k)
}
