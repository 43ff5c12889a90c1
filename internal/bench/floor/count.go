package main

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

type entry[Key comparable] struct {
	key   Key
	count uint64
}

// entries reads a per-CPU map of counts, and sorts it.
func entries[Key comparable](m *ebpf.Map) (all []entry[Key]) {
	cpus, room := ebpf.MustPossibleCPU(), int(m.MaxEntries())
	keys, counts := make([]Key, room), make([]uint64, room*cpus)
	n, err := m.BatchLookup(new(ebpf.MapBatchCursor), keys, counts, nil)
	if !errors.Is(err, ebpf.ErrKeyNotExist) {
		check(err)
	}
	for i, k := range keys[:n] {
		all = append(all, entry[Key]{key: k})
		for _, count := range counts[i*cpus:][:cpus] {
			all[i].count += count
		}
	}
	slices.SortFunc(all, func(a, b entry[Key]) int { return cmp.Compare(b.count, a.count) })
	return all
}

func (j *job) printTotal(m *ebpf.Map) {
	j.runCommand()
	var total uint64
	for _, e := range entries[uint32](m) {
		total += e.count
	}
	must(fmt.Fprintln(j.out, total))
}

func (j *job) countByName(number int32) {
	counts := newMap(ebpf.PerCPUHash, 16, 8, 1024)
	j.onEntry(number, j.commAsKey(), increment(counts))
	j.runCommand()
	for _, e := range entries[[16]byte](counts) {
		name, _, _ := bytes.Cut(e.key[:], []byte{0})
		must(fmt.Fprintf(j.out, "%s %d\n", name, e.count))
	}
}

func (j *job) countByOffset() {
	counts := newMap(ebpf.PerCPUHash, 8, 8, uint32(must(strconv.Atoi(j.cmd.Args[2]))))
	j.onTyped("sys_enter", entryOf(unix.SYS_LSEEK), j.inCommand(), register(asm.R1, secondArgument), keyFrom(asm.R1), increment(counts))
	j.runCommand()
	for _, e := range entries[uint64](counts) {
		j.printPair(e.key, e.count)
	}
}

func (j *job) printPair(a, b uint64) {
	line := strconv.AppendUint(append(strconv.AppendUint(j.out.AvailableBuffer(), a, 10), ' '), b, 10)
	must(j.out.Write(append(line, '\n')))
}

func (j *job) timeSyscall(number int32) {
	j.readTypes()
	watch := newStopwatch()
	j.onEntry(number, watch.start())
	j.onTyped("sys_exit", returnOf(number), j.inCommand(), watch.stop())
	j.printTotal(watch.buckets)
}

func (j *job) countCalls() {
	counts := newMap(ebpf.PerCPUArray, 4, 8, 1)
	j.onFunction("work", false, asm.Instructions{asm.Mov.Imm(asm.R1, 0)}, keyFrom(asm.R1), increment(counts))
	j.printTotal(counts)
}

func (j *job) timeCalls(function string) {
	watch := newStopwatch()
	j.onFunction(function, false, watch.start())
	j.onFunction(function, true, watch.stop())
	j.printTotal(watch.buckets)
}

// countByStack names the frames that are in the program itself, which is at a fixed address.
func (j *job) countByStack() {
	const depth, room = 48, 1 << 17
	stacks, counts := newMap(ebpf.StackTrace, 4, 8*depth, room), newMap(ebpf.PerCPUHash, 4, 8, 10240)
	j.onFunction("work", false, asm.Instructions{
		asm.Mov.Reg(asm.R1, asm.R6), asm.LoadMapPtr(asm.R2, stacks.FD()), asm.Mov.Imm(asm.R3, unix.BPF_F_USER_STACK),
		asm.FnGetStackid.Call(), asm.JSLT.Imm(asm.R0, 0, "end"),
	}, keyFrom(asm.R0), increment(counts))
	j.runCommand()
	symbols := must(must(elf.Open(j.cmd.Path)).Symbols())
	slices.SortFunc(symbols, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	for _, e := range entries[uint32](counts) {
		var frames [depth]uint64
		check(stacks.Lookup(e.key, &frames))
		for _, frame := range frames[:slices.Index(frames[:], 0)] {
			after, _ := slices.BinarySearchFunc(symbols, frame+1, func(s elf.Symbol, at uint64) int { return cmp.Compare(s.Value, at) })
			must(fmt.Fprintf(j.out, "  %s+%#x\n", symbols[after-1].Name, frame-symbols[after-1].Value))
		}
		must(fmt.Fprintln(j.out, e.count))
	}
}
