package target

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func structOf(words int) btf.Type {
	return &btf.Struct{Size: uint32(8 * words), Members: []btf.Member{{Type: ArrayOf(Integer(8, true), uint32(words))}}}
}

func spellLocation(a *Arch, at Location) string {
	register := func(offset int64) string {
		var names []string
		for name, other := range a.Registers {
			if other == offset {
				names = append(names, name)
			}
		}
		return slices.MinFunc(names, func(a, b string) int { return len(a) - len(b) })
	}
	switch at.Kind {
	case InContext:
		return register(at.Offset)
	case InPieces:
		var pieces []string
		for _, p := range *at.Pieces {
			pieces = append(pieces, spellLocation(a, p.Loc))
		}
		return strings.Join(pieces, ",")
	case Indirect:
		return fmt.Sprintf("[%s+%d]", register(at.Register), at.Offset)
	}
	return "-"
}

// The tests of runtime/binary/symbol compare x86-64's rules with gcc itself.
func TestCallingConventions(t *testing.T) {
	long, wide, pair, big := Integer(8, true), &btf.Int{Size: 16}, structOf(2), structOf(3)
	for _, c := range []struct {
		result       btf.Type
		params       []btf.Type
		amd64, arm64 string
	}{
		{long, slices.Repeat([]btf.Type{Integer(1, true)}, 10),
			"di si dx cx r8 r9 [sp+8] [sp+16] [sp+24] [sp+32] -> ax", "x0 x1 x2 x3 x4 x5 x6 x7 [sp+0] [sp+8] -> x0"},
		{pair, []btf.Type{long, pair, pair, pair, long},
			"di si,dx cx,r8 [sp+8] r9 -> ax,dx", "x0 x1 x3 x5 x7 -> x0"},
		{long, []btf.Type{pair, pair, pair, long, pair, long},
			"di,si dx,cx r8,r9 [sp+8] [sp+16] [sp+32] -> ax", "x0 x2 x4 x6 [sp+0] [sp+16] -> x0"},
		{big, []btf.Type{long, big, long}, "si [sp+8] dx -> [ax+0]", "x0 [x1+0] x2 -> -"},
		{long, []btf.Type{long, wide, structOf(0), long}, "di si,dx - cx -> ax", "x0 x2 - x4 -> x0"},
		{long, []btf.Type{long, &btf.Void{}},
			"di si dx cx r8 r9 [sp+8] [sp+16] [sp+24] [sp+32] [sp+40] [sp+48] -> ax", "x0 x1 x2 x3 x4 x5 x6 x7 [sp+0] [sp+8] [sp+16] [sp+24] -> x0"},
	} {
		proto := &btf.FuncProto{Return: c.result}
		for _, typ := range c.params {
			proto.Params = append(proto.Params, btf.FuncParam{Type: typ})
		}
		for name, want := range map[string]string{"amd64": c.amd64, "arm64": c.arm64} {
			a := ArchNamed(name)
			var got []string
			for _, arg := range a.EntryArgs(proto) {
				got = append(got, spellLocation(a, arg.Loc))
			}
			if got := strings.Join(got, " ") + " -> " + spellLocation(a, a.ReturnValue(proto).Loc); got != want {
				t.Errorf("%s:\ngot  %s\nwant %s", name, got, want)
			}
		}
	}
}

func spellAll(a *Arch, args []Arg) string {
	var places []string
	for _, arg := range args {
		places = append(places, spellLocation(a, arg.Loc))
	}
	return strings.Join(places, " ")
}

func paramsOf(types ...btf.Type) (params []btf.FuncParam) {
	for _, typ := range types {
		params = append(params, btf.FuncParam{Type: typ})
	}
	return params
}

func TestFloatsAmongArguments(t *testing.T) {
	long, double := Integer(8, true), &btf.Float{Name: "double", Size: 8}
	mixed := &btf.Struct{Size: 16, Members: []btf.Member{{Type: double}, {Type: long, Offset: 64}}}
	triple := &btf.Struct{Size: 24, Members: []btf.Member{{Type: ArrayOf(double, 3)}}}
	for _, c := range []struct {
		params       []btf.Type
		amd64, arm64 string
	}{
		{[]btf.Type{double, mixed, long}, "- -,di si", "- x0 x2"},
		{[]btf.Type{triple, &btf.Float{Name: "long double", Size: 16}, long}, "[sp+8] [sp+40] di", "- - x0"},
		{append(slices.Repeat([]btf.Type{double}, 9), mixed, long), "- - - - - - - - [sp+8] [sp+16] di", "- - - - - - - - [sp+0] x0 x2"},
		{[]btf.Type{&btf.Struct{Size: 1}, long}, "- di", "x0 x1"}, // an empty class
	} {
		for name, want := range map[string]string{"amd64": c.amd64, "arm64": c.arm64} {
			a := ArchNamed(name)
			if got := spellAll(a, a.EntryArgs(&btf.FuncProto{Return: long, Params: paramsOf(c.params...)})); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestGoCalls(t *testing.T) {
	word, small := Integer(8, true), Integer(1, false)
	pair := &btf.Struct{Size: 16, Members: []btf.Member{{Type: word}, {Type: small, Offset: 64}}}
	a := ArchNamed("amd64")
	args, results := a.GoCall(paramsOf(small, ArrayOf(small, 2), pair, pair, pair, word, pair, word), paramsOf(ArrayOf(word, 2), pair))
	if got, want := spellAll(a, append(args, results...)), "ax [sp+8] bx,cx di,si r8,r9 r10 [sp+16] r11 [sp+32] ax,bx"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
