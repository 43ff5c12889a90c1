package bpf_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/internal/bpf"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/internal/ssa/ssatest"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/internal/need"
	"gtr/runtime/bpf/loader"
)

var (
	programs  = flag.Uint64("programs", 1000, "how many random programs to run; an eighth of that with -short")
	firstSeed = flag.Uint64("seed", 0, "the first program's seed")
)

const skipped = 77 // Options.Result

func assemble(t testing.TB, p *ssa.Program) (*bpf.Code, error) {
	t.Helper()
	if err := ssa.Optimize(p); err != nil {
		t.Fatal(describe(err))
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		t.Fatal(err)
	}
	return bpf.Assemble(p, bpf.Options{Name: "trial", CPUs: cpus, Result: skipped})
}

func mustAssemble(t testing.TB, p *ssa.Program) *bpf.Code {
	t.Helper()
	code, err := assemble(t, p)
	if err != nil {
		t.Fatal(describe(err))
	}
	return code
}

// describe adds the end of an internal error's dump.
func describe(err error) string {
	if internal, ok := errors.AsType[*diag.InternalError](err); ok {
		lines := strings.Split(internal.Dump, "\n")
		return internal.Problem + "\n" + strings.Join(lines[max(len(lines)-40, 0):], "\n")
	}
	return err.Error()
}

// A loaded program has the maps of ssatest, and maybe scratch memory.
type loaded struct {
	program                      *ebpf.Program
	output, table, hash, scratch *loader.Map
	user                         []byte
}

func load(t testing.TB, code *bpf.Code, maps ssatest.Maps) *loaded {
	t.Helper()
	need.Root(t)
	obj := &object.Object{
		Programs: []*object.Program{{Name: "trial", Instructions: code.Instructions, Sources: code.Sources}},
		Maps:     []*object.Map{maps.Output, maps.Table, maps.Hash},
	}
	maps.Output.Mapped = true
	if code.Scratch != nil {
		obj.Maps = append(obj.Maps, code.Scratch)
	}
	in, err := new(loader.Pool).Load(obj, loader.Options{})
	if err != nil {
		t.Fatal(describe(err))
	}
	t.Cleanup(in.Close)
	if err := in.Programs[0].Err; err != nil {
		t.Fatal(describe(err))
	}
	made := append(in.Made(), nil)
	return &loaded{in.Programs[0].Handle, made[0], made[1], made[2], made[3], endOfPage(t)}
}

// endOfPage returns memory after which nothing can be read.
func endOfPage(t testing.TB) []byte {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(memory)) })
	must(t, unix.Mprotect(memory[page:], unix.PROT_NONE))
	return memory[page-ssatest.UserSize : page]
}

func open(t testing.TB, m *loader.Map) *ebpf.Map {
	fd, err := unix.Dup(m.FD())
	must(t, err)
	handle, err := ebpf.NewMapFromFD(fd)
	must(t, err)
	t.Cleanup(func() { must(t, handle.Close()) })
	return handle
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *loaded) world(seed uint64) *ssatest.World {
	return ssatest.NewWorld(seed, uint64(uintptr(unsafe.Pointer(&l.user[0]))))
}

// run returns what one run leaves, and empties the maps for the next.
func (l *loaded) run(t testing.TB, w *ssatest.World) ssatest.Outcome {
	t.Helper()
	copy(l.user, w.User[:])
	must(t, l.table.Put(make([]byte, 4), w.Table[:]))
	result, err := l.program.Run(&ebpf.RunOptions{Context: w.Context})
	must(t, err)
	outcome := ssatest.Outcome{Result: result, Hash: map[uint64][ssatest.EntrySize]byte{}}
	words := l.output.Words()
	for i := range words {
		binary.LittleEndian.PutUint64(outcome.Output[8*i:], words[i].Swap(0))
	}
	hash := open(t, l.hash)
	var key uint64
	for hash.NextKey(nil, &key) == nil {
		var value [ssatest.EntrySize]byte
		must(t, errors.Join(hash.Lookup(key, &value), hash.Delete(key)))
		outcome.Hash[key] = value
	}
	return outcome
}

// agree checks that the kernel does what the interpreter says, for what build makes.
func agree(t *testing.T, build func(ssatest.Maps) *ssa.Program) (*bpf.Code, *loaded) {
	t.Helper()
	maps := ssatest.NewMaps()
	original, optimised := build(maps), build(maps)
	code := mustAssemble(t, optimised)
	l := load(t, code, maps)
	for input := range uint64(6) {
		w := l.world(input + uint64(original.NumValues()))
		if got, want := l.run(t, w), ssatest.Interpret(original, w); !reflect.DeepEqual(got, want) {
			t.Fatalf("context %#x:\n got %x\nwant %x\n%s\n%v", w.Context, got, want, optimised, code.Instructions)
		}
	}
	return code, l
}

func TestRandomPrograms(t *testing.T) {
	n := *programs
	if testing.Short() {
		n /= 8
	}
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			agree(t, func(maps ssatest.Maps) *ssa.Program { return ssatest.Generate(seed, maps) })
		})
	}
}

func TestAnEmptyStringIsOneByteOnEveryKernel(t *testing.T) {
	for _, space := range []ssa.Space{ssa.UserSpace, ssa.EitherSpace} {
		maps := ssatest.NewMaps()
		l := load(t, mustAssemble(t, claimed(func(s script) {
			s.output(s.ReadString(space, s.NewSlot(8), s.Const(8), s.Load(s.Context(), 8*(ssatest.ContextWords-1), 8)))
		})(maps)), maps)
		for _, text := range []string{"\x00", "a\x00", "abc\x00"} {
			w := l.world(0)
			copy(w.User[:], text)
			if got := l.run(t, w).Output; binary.LittleEndian.Uint64(got[:]) != uint64(len(text)) {
				t.Errorf("reading %q gives %x", text, got[:8])
			}
		}
	}
}
