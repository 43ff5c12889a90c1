package unwind

import (
	"encoding/binary"
	"slices"
	"testing"

	"gtr/compiler/object"
	"gtr/runtime/binary/callframe"
	"gtr/runtime/binary/symbol"
)

// DWARF's numbers for registers, instructions and the operations of expressions.
const (
	rbx, rdi, rbp, rsp, rip = 3, 5, 6, 7, 16

	opAdvance, opOffset, opRestore                         = 0x40, 0x80, 0xc0
	opAdvance1, opUndefined, opRegister, opExpression      = 0x02, 0x07, 0x09, 0x10
	opRememberState, opRestoreState, opToggleSigning       = 0x0a, 0x0b, 0x2d
	opBase, opBaseRegister, opBaseOffset, opBaseExpression = 0x0c, 0x0d, 0x0e, 0x0f

	exprDeref, exprAnd, exprPlus, exprPlusConstant, exprShiftLeft, exprAtLeast = 0x06, 0x1a, 0x22, 0x23, 0x24, 0x2a
)

const testCode, testSize = 0x1000, 0x1000

func tableOf(t testing.TB, ehFrame []byte, amd64 bool) []Row {
	b := newBuilder(t.Context(), amd64, []symbol.Segment{{Offset: testCode, Address: testCode, Size: testSize, IsCode: true}})
	b.readEHFrame(callframe.Section{Data: ehFrame, Address: 0x8000})
	return b.finish()
}

// oneFunction returns an .eh_frame for 64 bytes at testCode.
func oneFunction(common, instructions []byte) []byte {
	entry := func(id int, body []byte) []byte {
		return append(binary.LittleEndian.AppendUint64(nil, uint64(id)<<32|uint64(4+len(body))), body...)
	}
	first := entry(0, common)
	span := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, testCode), 64)
	return append(first, entry(len(first)+4, append(span, instructions...))...)
}

func amd64Common() []byte { return []byte{1, 0, 1, 0x78, rip, opBase, rsp, 8, opOffset + rip, 1} }
func arm64Common() []byte { return []byte{1, 0, 4, 0x78, 30, opBase, 31, 0} }

func TestRules(t *testing.T) {
	const word = 1 << object.RuleWordsShift
	for name, c := range map[string]struct {
		instructions []byte
		want         object.Rule
	}{
		"outermost":       {[]byte{opUndefined, rip}, object.RuleOutermost},
		"vfork":           {[]byte{opBaseOffset, 0, opRegister, rip, rdi}, object.RuleInLink},
		"saved rbx":       {[]byte{opBaseOffset, 16, opOffset + rbx, 2}, object.RuleFromSP | 2*word | 2<<object.RuleBXSlotShift},
		"aligned by gcc":  {[]byte{opBaseExpression, 3, 0x76, 0x70, exprDeref, opExpression, rbp, 2, 0x76, 0}, object.RuleThroughFP | 2*word},
		"OpenSSL":         {[]byte{opBaseExpression, 5, 0x77, 24, exprDeref, exprPlusConstant, 8}, object.RuleThroughSP | 3*word},
		"other register":  {[]byte{opBaseRegister, 10}, object.RuleUnknown},
		"lost rbp":        {[]byte{opRegister, rbp, 9}, object.RuleUnknown},
		"too large":       {[]byte{opBaseOffset, 0x80, 0x80, 0x80, 0x10}, object.RuleUnknown},
		"restored":        {[]byte{opRememberState, opBaseOffset, 32, opRestoreState}, object.RuleFromSP | word},
		"nothing to pop":  {[]byte{opRestoreState}, object.RuleFramePointer},
		"cut instruction": {[]byte{opBase, rsp}, object.RuleFramePointer},
	} {
		if got := ruleAt(tableOf(t, oneFunction(amd64Common(), c.instructions), true), testCode); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
}

func TestARM64(t *testing.T) {
	got := tableOf(t, oneFunction(arm64Common(), []byte{
		opAdvance + 1, opToggleSigning, opAdvance + 1, opBaseOffset, 16, opOffset + 29, 2, opOffset + 30, 1, opAdvance + 5, opRestore + 30,
	}), false)
	want := []Row{
		{0, object.RuleFramePointer}, {testCode, object.RuleInLink}, {testCode + 8, object.RuleFramePointer},
		{testCode + 28, object.RuleInLink}, {testCode + 64, object.RuleFramePointer},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func FuzzEHFrame(f *testing.F) {
	plt := []byte{opBaseExpression, 11, 0x77, 8, 0x80, 0, 0x3f, exprAnd, 0x3b, exprAtLeast, 0x33, exprShiftLeft, exprPlus}
	f.Add(oneFunction(amd64Common(), []byte{opAdvance + 1, opBaseOffset, 16, opOffset + rbp, 2, opAdvance1, 3, opBaseRegister, rbp}), true)
	f.Add(oneFunction(amd64Common(), plt), true)
	f.Add(oneFunction([]byte("\x01zPLRS\x00\x01\x78\x10\x07\x9b\x00\x00\x00\x00\x1b\x04"), []byte{0, opRememberState, opAdvance + 4, opRestoreState}), true)
	f.Add(oneFunction(arm64Common(), []byte{opAdvance + 1, opOffset + 30, 1}), false)
	f.Fuzz(func(t *testing.T, data []byte, amd64 bool) {
		table := tableOf(t, data, amd64)
		for i, row := range table {
			inOrder := i == 0 && row.Offset == 0 || i > 0 && row.Offset > table[i-1].Offset && row.Offset >= testCode
			if kind := kindOf(row.Rule); !inOrder || row.Offset > testCode+testSize || kind == 0 || kind >= object.RuleNode {
				t.Fatalf("row %d of %x", i, table)
			}
		}
	})
}
