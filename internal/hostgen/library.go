package hostgen

import (
	"fmt"
	"strings"
)

// These kinds of hole are the arguments of library functions.
const (
	position    kind = 'n'
	subject     kind = 'S'
	pattern     kind = 'p'
	replacement kind = 'R'
	verb        kind = 'V'
	packing     kind = 'P'
	numeral     kind = 'N'
	encoded     kind = 'U'
)

var libraryCalls = forms(`
string.find, $S, $p
string.find, $S, $p, $n, $a
string.match, $S, $p
string.match, $S, $p, $n
string.gsub, $S, $p, $R
string.gsub, $S, $p, $R, $n
function(...) for a, b in string.gmatch(...) do emit(a, b) end end, $S, $p, $n
string.sub, $S, $n, $n
string.byte, $S, $n, $n
string.rep, $S, $i % 5 - 1, $S
string.char, $i, 65
string.len, $a and $i
tersely, string.format, $V, $w
tersely, string.format, $V, $i
tersely, string.format, $V, $f
tersely, string.format, $V, $S
string.format, "%q %s", $S, $a == 1
tersely, string.pack, $P, $i, $w, $i
tersely, string.pack, $P, $i % 100, $i % 100, $i % 100
tersely, string.packsize, $P
tersely, string.unpack, $P, "\3\0\0\0\0\0\0\0ab\0\1\254\255\255\255\255\255\255\255\255\255\255xyz", $n
tonumber, $N
tonumber, $N, $i % 38
math.tointeger, $a
math.ult, $w, $w
math.ceil, $f
math.fmod, $i, $i
math.type, $w
math.floor, $f
math.abs, $f
math.modf, $f
function(seed, ...) math.randomseed(seed) return math.random(), math.random(...) end, $w, $i, $w
select, $n, 1, 2, 3
utf8.len, $U, $n, $n, $a
utf8.codepoint, $U, $n, $n, $a
utf8.offset, $U, $n, $n
utf8.offset, $U, $n
utf8.char, $i, $w >> 33
function(s, lax) for at, code in utf8.codes(utf8.len(s, 1, -1, true) and s or "", lax) do emit(at, code) end end, $U, $a
function(t, ...) table.insert(t, ...) return t end, {1, 2, 3}, $n, 9
tersely, function(t, ...) return table.remove(t, ...), t end, {1, 2, 3}, $n
table.move, {1, 2, 3, 4}, $i % 5, $i % 5, $i % 5
table.concat, {1, "b", 3.5, {}}, $S, $n, $n
table.unpack, {1, 2, 3}, $i % 5 - 1, $i % 5
os.date, "!%a %b %c %d %e %G %g %I %j %p %U %u %V %W %w %x %y %D %F", $w % 4000000000
load, $S and "return " .. $i`)

var pieces = map[kind]struct {
	most  int
	parts []string
}{
	subject: {8, []string{"a", "a", "b", "ab", "B", "1", "23", " ", "(", ")", ".", "-", "%", "]", "^", `\0`, `\n`, `\200`, `\"`}},
	pattern: {5, strings.Fields(`a a b . . %a %d %s %w %p %l %u %x %c %g %A %S %. %% * * + + - ? ^ $ ( ) () (.) (a*) (%w+)
		[ab] [^a] [a-c] [%d-] []] [^]] [a %b() %f[%w] %f[^%a] %1 %2 % \0`)},
	packing: {4, strings.Fields("< > = ! !4 !2 b B h H i i3 I3 l j J T i9 I16 i17 x Xi4 Xz z s1 s c2 c y")},
	numeral: {4, append(strings.Fields("0 1 9 12 f z 0x 0X . e E p - + 9223372036854775807 9223372036854775808 inf nan _"), " ")},
	encoded: {5, strings.Fields(`a b \u{e9} \u{20ac} \u{10ffff} \u{d800} \u{7fffffff} \x80 \xc0\x80 \xe2\x82 \xff`)},
}

func (g *generator) libraryCall() string {
	outer := g.depth
	defer func() { g.depth = outer }()
	g.depth = maxExpressionDepth - 1
	return g.fill("emit(pcall(" + pick(g, libraryCalls) + "))")
}

func (g *generator) libraryLiteral(k kind) (string, bool) {
	switch k {
	case position:
		if g.chance(5) {
			return pick(g, strings.Fields(`nil math.maxinteger math.mininteger 1.5 "2" {}`)), true
		}
		return fmt.Sprint(g.random.IntN(12) - 4), true
	case replacement:
		return pick(g, []string{`"x"`, `""`, `"%0%0"`, `"<%1>"`, `"%2"`, `"%%"`, `"%"`, `7`, `{a = "A", b = false, [1] = 2}`, `{a = {}}`, `emit`, `nil`}), true
	case verb:
		flags := g.repeated(2, "", func() string { return pick(g, []string{"-", "+", " ", "#", "0"}) })
		width, precision := pick(g, []string{"", "", "3", "12", "25"}), pick(g, []string{"", "", ".", ".0", ".3", ".20"})
		return `"[%` + flags + width + precision + string(pick(g, []byte("ddiuxXoceEfgGaAssq"))) + `]"`, true
	}
	p, ok := pieces[k]
	if !ok {
		return "", false
	}
	return `"` + g.repeated(p.most, "", func() string { return pick(g, p.parts) }) + `"`, true
}
