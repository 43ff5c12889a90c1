package usdt

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"gtr/compiler/target"
	"gtr/runtime/binary/symbol"
)

type program struct{ fixed bool }

func (p program) IsFixed() bool     { return p.fixed }
func (program) ThreadBlock() uint64 { return 0x20 }
func (program) Variables(name string) []symbol.Variable {
	return map[string][]symbol.Variable{
		"v": {{Address: 0x5008}}, "own": {{Address: 8, ThreadLocal: true}}, "twin": {{Address: 1}, {Address: 2}},
	}[name]
}

func TestOperands(t *testing.T) {
	amd64, arm64 := target.ArchNamed("amd64"), target.ArchNamed("arm64")
	x, a := amd64.Registers, arm64.Registers
	memory := func(base, index, scale, offset int64) target.Location {
		return target.Location{Kind: target.Indirect, Register: base, Index: index, Scale: scale, Offset: offset}
	}
	extended := memory(a["x0"], a["x1"], 4, 0)
	extended.IndexType = target.Integer(4, true)
	for _, c := range []struct {
		arch    *target.Arch
		fixed   bool
		operand string
		want    target.Location
	}{
		{amd64, false, "%r9d", target.Context(x["r9"])},
		{amd64, false, "%sil", target.Context(x["si"])},
		{amd64, false, "%dl", target.Context(x["dx"])},
		{amd64, false, "%bh", target.Context(x["bx"] + 1)},
		{amd64, false, "$-5", constant(-5)},
		{amd64, true, "$v+8", constant(0x5010)},
		{amd64, false, "-0x18(%rbp)", memory(x["bp"], 0, 0, -24)},
		{amd64, false, "8(%rax,%r15,4)", memory(x["ax"], x["r15"], 4, 8)},
		{amd64, false, "(%rax,%rax)", memory(x["ax"], x["ax"], 1, 0)},
		{amd64, false, "4+v(%rip)", memory(x["ip"], 0, 0, 0x400c)},
		{amd64, true, "v(,%rdi,8)", memory(x["di"], x["di"], 7, 0x5008)},
		{amd64, true, "v", memory(x["ip"], x["ip"], -1, 0x5008)},
		{amd64, false, "%fs:own@tpoff+4", target.Location{Kind: target.InThread, Offset: -0x14}},
		{amd64, false, "%xmm0", target.Nowhere("floating-point")},
		{amd64, false, "twin(%rip)", target.Nowhere("several variables")},
		{amd64, true, "$.LC0", target.Nowhere("does not have .LC0")},
		{arm64, false, "w19", target.Context(a["x19"])},
		{arm64, false, "xzr", constant(0)},
		{arm64, false, "-7", constant(-7)},
		{arm64, false, "[sp, 16]", memory(a["sp"], 0, 0, 16)},
		{arm64, false, "[x29, #-4]", memory(a["x29"], 0, 0, -4)},
		{arm64, false, "[x0, x1]", memory(a["x0"], a["x1"], 1, 0)},
		{arm64, false, "[x0, x1, lsl 3]", memory(a["x0"], a["x1"], 8, 0)},
		{arm64, false, "[x0, w1, sxtw 2]", extended},
		{arm64, false, "[x2, #:lo12:v+4]", memory(a["x2"], 0, 0, 12)},
		{arm64, false, "v0", target.Nowhere("floating-point")},
	} {
		args := Probe{Address: 0x1000, Arguments: "-4@" + c.operand + " 2@0"}.Args(c.arch, program{c.fixed})
		if len(args) != 2 || args[0].Type.TypeName() != "s32" || args[1].Type.TypeName() != "u16" {
			t.Fatalf("%s: %+v", c.operand, args)
		}
		got := args[0].Loc
		if c.want.Reason != "" && strings.Contains(got.Reason, c.want.Reason) {
			got.Reason = c.want.Reason
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.operand, got, c.want)
		}
	}
}

func note(address, base, semaphore uint64, texts string) []byte {
	content, _ := binary.Append(nil, binary.LittleEndian, []uint64{address, base, semaphore})
	header, _ := binary.Append(nil, binary.LittleEndian, []uint32{8, uint32(len(content) + len(texts)), 3})
	return append(append(append(header, "stapsdt\x00"...), content...), texts...)
}

func TestNotesOfAMovedFile(t *testing.T) {
	notes := note(0x100, 0x200, 0x300, "shop\x00sale\x008@%rax\x00")
	got, err := parseNotes(notes, 0x1200)
	if want := []Probe{{"shop", "sale", 0x1100, 0x1300, "8@%rax"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseNotes(notes[:len(notes)-1], 0); err == nil {
		t.Error("a note that is cut short is no error")
	}
}

func FuzzNotes(f *testing.F) {
	f.Add(note(1, 2, 3, "p\x00n\x00-4@8(%rax,%rdx,2) 8@%fs:own@tpoff 1@$v-1\x00"))
	f.Add(note(1, 2, 3, "p\x00n\x008@[x0, w1, uxtw 2] 8f@[x1, #:lo12:v]\x00"))
	f.Fuzz(func(t *testing.T, notes []byte) {
		probes, _ := parseNotes(notes, 0)
		for _, p := range probes {
			for _, arch := range []string{"amd64", "arm64"} {
				for _, arg := range p.Args(target.ArchNamed(arch), program{}) {
					if arg.Type == nil || (arg.Loc.Kind == target.Unavailable) != (arg.Loc.Reason != "") {
						t.Errorf("%q gives %+v", p.Arguments, arg)
					}
				}
			}
		}
	})
}
