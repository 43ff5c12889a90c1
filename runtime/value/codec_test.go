package value

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/linux/container"
	"gtr/runtime/stack/addrspace"
)

const kernelBase = 1 << 63

type testNames struct{ *addrspace.Space }

func (testNames) Cgroup(id uint64) container.Cgroup { return container.Unknown(id) }

func (testNames) Kernel(address uint64) Frame {
	name := map[uint64]string{1: "bpf_trace_run2", 2: "inner", 3: "outer", 4: "variable"}[(address-kernelBase)>>8]
	return Frame{Name: name, Offset: address & 0xff, IsData: name == "variable"}
}

func (testNames) Lookup(object.Frame) addrspace.Frame { return addrspace.Frame{Name: "two\nlines"} }

func testCodec() *Codec { return NewCodec(testNames{}) }

func randomValue(random *rand.Rand, depth int) capture.Value {
	switch random.IntN(6 - depth/2) {
	case 0:
		return capture.Bool(random.IntN(2) == 0)
	case 1:
		return capture.Int(random.Int64N(3) - 1)
	case 2:
		return capture.Int(random.Uint64())
	case 3:
		return capture.Pointer(random.Uint64N(2) + 1)
	case 4:
		return capture.String([]string{"", "a", "a\x00", "12345678", "a..."}[random.IntN(5)])
	}
	record := &capture.Table{}
	for _, key := range []capture.Value{capture.Int(1), capture.Int(2), capture.String("a")} {
		if random.IntN(3) > 0 {
			record.Add(key, randomValue(random, depth+1))
		}
	}
	return record
}

func TestValuesSurviveTheKernelsForm(t *testing.T) {
	random, codec := rand.New(rand.NewPCG(1, 2)), testCodec()
	for range 5000 {
		value, other := randomValue(random, 0), randomValue(random, 0)
		typ, _ := capture.TypeOf(value)
		otherType, _ := capture.TypeOf(other)
		if joined, ok := types.Join(typ, otherType); ok {
			typ = joined
		}
		encodings, err := codec.Encodings(&typ, value)
		if err != nil {
			t.Fatalf("%s as %s: %v", codec.Text(value), typ, err)
		}
		for _, memory := range encodings {
			if back := codec.Decode(NewPlan(&typ), memory); Identity(back) != Identity(value) {
				t.Fatalf("%s came back as %s", codec.Text(value), codec.Text(back))
			}
		}
		order := Compare(value, other)
		if (order == 0) != (Identity(value) == Identity(other)) || (order < 0) != (Compare(other, value) > 0) {
			t.Fatalf("%s and %s compare as %d", codec.Text(value), codec.Text(other), order)
		}
	}
}

func TestAShownValueFindsItsKey(t *testing.T) {
	codec := testCodec()
	for want, c := range map[string]struct {
		typ    types.Type
		stored capture.Value
	}{
		"abcd...":    {types.Text(4), capture.Packed{Kind: types.String, Data: "abcd", Cut: true}},
		"10.0.0.1":   {types.Type{Kind: types.Address, Cap: 16}, capture.Packed{Kind: types.Address, Data: "\x0a\x00\x00\x01"}},
		"inner+0x10": {types.Type{Kind: types.Symbol}, capture.Int(0x210 - kernelBase)},
	} {
		d := types.Datum{Type: &c.typ, Memory: make([]byte, c.typ.EntrySize())}
		if err := capture.Encode(d, c.stored); err != nil {
			t.Fatal(err)
		}
		shown := codec.Decode(NewPlan(d.Type), d.Memory)
		encodings, err := codec.Encodings(&c.typ, shown)
		if shown != capture.String(want) || !slices.ContainsFunc(encodings, func(e []byte) bool { return slices.Equal(e, d.Memory) }) {
			t.Errorf("%s is shown as %v, and encoded as %x (%v)", want, shown, encodings, err)
		}
	}
}

func TestAStackNamesCallersAndHidesTheProbe(t *testing.T) {
	var data []byte
	for _, address := range []uint64{0x9900, 0x480, 0x108, 0x210, 0x400} { // the last is just past outer's end
		data = binary.LittleEndian.AppendUint64(data, kernelBase+address)
	}
	data = binary.LittleEndian.AppendUint64(data, 0x1000)
	if got, want := testCodec().Text(capture.Packed{Kind: types.Stack, Data: string(data)}), "inner+0x10\nouter+0x100\ntwo\\x0alines"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
