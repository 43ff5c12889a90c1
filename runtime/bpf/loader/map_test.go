package loader

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/internal/need"
)

func load(t *testing.T, obj *object.Object) (*Pool, *Loaded) {
	t.Helper()
	need.Root(t)
	pool := &Pool{}
	loaded, err := pool.Load(obj, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool, loaded
}

func TestAWalkSpansManyBatches(t *testing.T) {
	const keys, keySize = 300, 4104
	state := &capture.State{}
	pool, _ := load(t, &object.Object{Maps: []*object.Map{
		{Name: "m", Role: object.StateMap, State: state, Type: object.Hash, KeySize: keySize, ValueSize: 8, MaxEntries: keys},
	}})
	m, key := pool.ByState(state), make([]byte, keySize)
	for i := range uint64(keys + 1) {
		binary.LittleEndian.PutUint64(key, i)
		if err := m.Put(key, key[:8]); errors.Is(err, ErrFull) != (i == keys) {
			t.Fatalf("key %d: %v", i, err)
		}
	}
	for _, want := range []int{keys, 0} {
		seen, visits := map[string]bool{}, 0
		err := m.Take(func(key, value []byte) {
			if visits++; string(key[:8]) == string(value) {
				seen[string(value)] = true
			}
		})
		if err != nil || visits != want || len(seen) != want {
			t.Fatalf("%d visits to %d keys, want %d: %v", visits, len(seen), want, err)
		}
	}
}

func TestDiscardLeavesThePoolAsItWas(t *testing.T) {
	control := &object.Map{Name: "control", Role: object.Control, KeySize: 4, ValueSize: 8, MaxEntries: 1, Mapped: true}
	pool, _ := load(t, &object.Object{Maps: []*object.Map{control}})
	pool.ByRole(object.Control).Words().At(0).Store(7)

	state := &capture.State{}
	second, err := pool.Load(&object.Object{Maps: []*object.Map{
		control, {Name: "m", Role: object.StateMap, State: state, Type: object.Hash, KeySize: 8, ValueSize: 8, MaxEntries: 1},
	}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	second.Discard()
	if value, err := pool.ByRole(object.Control).Get(make([]byte, 4)); err != nil || value[0] != 7 || pool.ByState(state) != nil {
		t.Errorf("the first batch's map has %v (%v), and the second's is %v", value, err, pool.ByState(state))
	}
}

func TestTheVerifiersLogIsNotTheMessage(t *testing.T) {
	_, loaded := load(t, &object.Object{Programs: []*object.Program{{Name: "wrong", Instructions: asm.Instructions{asm.Return()}}}})
	bug, ok := errors.AsType[*diag.InternalError](loaded.Programs[0].Err)
	if !ok || !strings.Contains(bug.Dump, "R0") || strings.Contains(bug.Error(), "R0") {
		t.Errorf("got %#v", loaded.Programs[0].Err)
	}
}
