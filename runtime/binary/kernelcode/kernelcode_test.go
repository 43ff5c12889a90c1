package kernelcode

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/kallsyms"
)

// The guests' processors need few of the mitigations that change how the kernel calls, so these
// tests lay out such code by hand, as arch/*/kernel patches it.

const base, slot = 0xffffffff81000000, 0x40

// An image has one symbol in each slot, or none where the name is "".
type image struct {
	names  []string
	memory []byte
}

func newImage(names ...string) *image { return &image{names, make([]byte, len(names)*slot)} }

func (m *image) at(name string) uint64 { return base + uint64(slices.Index(m.names, name))*slot }

// An encoder returns the bytes of an instruction that stands at an address.
type encoder func(address uint64) []byte

func (m *image) put(address uint64, code ...encoder) {
	for _, encode := range code {
		address += uint64(copy(m.memory[address-base:], encode(address)))
	}
}

func fixed(bytes string) encoder { return func(uint64) []byte { return []byte(bytes) } }

func relative(opcode string, to uint64) encoder {
	return func(address uint64) []byte {
		return binary.LittleEndian.AppendUint32([]byte(opcode), uint32(to-address-uint64(len(opcode))-4))
	}
}

// describe lists the callsites of f, each as the name of its target or as the number of its register.
func (m *image) describe(t *testing.T, arch string) string {
	var text strings.Builder
	for _, name := range m.names {
		if name != "" {
			fmt.Fprintf(&text, "%x t %s\n", m.at(name), name)
		}
	}
	table, err := kallsyms.Parse(text.String())
	if err != nil {
		t.Fatal(err)
	}
	code := Code{arch, table, func(to []byte, address uint64) bool {
		return address-base < uint64(len(m.memory)) && copy(to, m.memory[address-base:]) == len(to)
	}}
	var all []string
	for _, call := range code.Callsites(table.Named("f")[0]) {
		one := fmt.Sprint("*", call.Through.Base)
		if call.Through == (instruction.Operand{}) {
			one = table.At(call.Target)[0].Name
		}
		if call.Tail {
			one = "jump:" + one
		}
		all = append(all, one)
	}
	return strings.Join(all, " ")
}

func TestAMD64(t *testing.T) {
	m := newImage("f", "f.cold", "plain", "rare", "tail", "behind_static_call", "__SCT__x", "__pfx_padded", "padded", "by_variable",
		"__x86_indirect_thunk_r11", "__x86_return_thunk", "variable", "", "end")
	call, jump := func(to uint64) encoder { return relative("\xe8", to) }, func(to uint64) encoder { return relative("\xe9", to) }
	m.put(m.at("f"),
		call(m.at("plain")+4), // past an endbr64
		relative("\x0f\x84", m.at("f.cold")),
		fixed("\x67\x48\x0f\xb9\x3a"), // the ud1 of a WARN
		call(m.at("__SCT__x")),
		call(m.at("padded")-10),
		call(m.at("__x86_indirect_thunk_r11")),
		fixed("\x2e\x2e\xff\xd1"), // call *%rcx, padded to the size of the call that it replaces
		call(m.at("")),
		relative("\xff\x15", m.at("variable")),
		jump(m.at("__x86_return_thunk")),
		relative("\x0f\x85", m.at("tail")))
	m.put(m.at("f.cold"), call(m.at("rare")), jump(m.at("f")+5))
	m.put(m.at("__SCT__x"), jump(m.at("behind_static_call")))
	m.put(m.at(""), fixed("\xff\xe2\xcc")) // jmp *%rdx
	binary.LittleEndian.PutUint64(m.memory[m.at("variable")-base:], m.at("by_variable"))

	if got, want := m.describe(t, "amd64"), "plain behind_static_call padded *11 *2 *1 by_variable jump:tail rare"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARM64(t *testing.T) {
	m := newImage("f", "plain", "far", "tail", "", "end")
	word := func(w uint32) encoder { return fixed(string(binary.LittleEndian.AppendUint32(nil, w))) }
	branch := func(opcode uint32, to uint64) encoder {
		return func(address uint64) []byte { return word(opcode | uint32(to-address)/4&(1<<26-1))(address) }
	}
	const bl, b, blrX3, adrpX16, addX16, brX16 = 0x94000000, 0x14000000, 0xd63f0060, 0x90000010, 0x91000210, 0xd61f0200
	m.put(m.at("f"), branch(bl, m.at("plain")), branch(bl, m.at("")), word(blrX3), branch(b, m.at("tail")))
	m.put(m.at(""), word(adrpX16), word(addX16|uint32(m.at("far")-base)<<10), word(brX16))

	if got, want := m.describe(t, "arm64"), "plain far *3 jump:tail"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
