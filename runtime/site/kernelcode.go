package site

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/binary/kernelcode"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/kernelmemory"
)

// A kernelIndex answers many questions about the kernel's functions, each without a pass over all
// the symbols.
type kernelIndex struct {
	table  *kallsyms.Table
	isLive func(kallsyms.Symbol) bool
	// named has the symbols of each name, as indexes into the table.
	named map[string][]int32
	code  func() (kernelcode.Code, error)
	// callsites keeps what has been read of each function, because gtr's own probes later change its code.
	callsites map[uint64][]instruction.Callsite
}

func (s *Sites) readKernelIndex() (*kernelIndex, error) {
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return nil, err
	} else if table.Hidden() {
		return nil, kernel.HiddenAddresses()
	}
	x := &kernelIndex{table: table, isLive: liveCode(table), named: make(map[string][]int32, len(table.All())), callsites: map[uint64][]instruction.Callsite{}}
	for i, symbol := range table.All() {
		if !strings.HasPrefix(symbol.Name, "__pfx_") {
			x.named[symbol.Name] = append(x.named[symbol.Name], int32(i))
		}
	}
	x.code = sync.OnceValues(func() (kernelcode.Code, error) {
		memory, err := kernelmemory.Open()
		return kernelcode.Code{Arch: s.kernel.Target().Arch.Name, Symbols: table, Read: memory.Read}, err
	})
	return x, nil
}

func (x *kernelIndex) functionOf(symbol kallsyms.Symbol) function {
	inModule := 0
	for _, i := range x.named[symbol.Name] {
		if other := x.table.All()[i]; other.IsCode() && other.Module == symbol.Module {
			inModule++
		}
	}
	return function{Symbol: symbol, source: sourceName(symbol.Name), unique: len(x.named[symbol.Name]) == 1, ambiguous: inModule > 1}
}

// copyOf returns the function that a query of the form NAME@0xADDRESS names, if there is one. With
// an offset, it may also be a cold part.
func (x *kernelIndex) copyOf(q query) (found []function) {
	for _, symbol := range x.table.At(q.address) {
		if symbol.Name == q.name && q.matchesModule(symbol.Module) && (x.isLive(symbol) || q.offset != 0 && symbol.IsCode()) {
			found = append(found, x.functionOf(symbol))
		}
	}
	return found
}

func (x *kernelIndex) callsitesOf(symbol kallsyms.Symbol) ([]instruction.Callsite, error) {
	if known, isKnown := x.callsites[symbol.Address]; isKnown {
		return known, nil
	}
	code, err := x.code()
	if err != nil {
		return nil, err
	}
	x.callsites[symbol.Address] = code.Callsites(symbol)
	return x.callsites[symbol.Address], nil
}

// kernelCallsites returns none if the kernel's code cannot be read.
func (s *Sites) kernelCallsites(symbol kallsyms.Symbol) (callsites []instruction.Callsite) {
	if x, err := s.kernelIndex(); err == nil {
		callsites, _ = x.callsitesOf(symbol)
	}
	return callsites
}

// openKernelIndex is for a caller that goes on to describe functions. It reads the symbols, the
// types and the list of traceable functions at the same time.
func (s *Sites) openKernelIndex(r request) (*kernelIndex, error) {
	if err := s.checkSupport(r); err != nil {
		return nil, err
	}
	s.kernel.PreloadFunctions(true)
	_ = s.kernel.CheckTypes() // Without types, the parameters and results are unknown.
	return s.kernelIndex()
}

func (s *Sites) kernelFunctions(r request) (found []*Function, _ error) {
	q, err := parseQuery(r)
	if err != nil {
		return nil, err
	}
	x, err := s.openKernelIndex(r)
	if err != nil {
		return nil, err
	}
	matched, err := s.matchFunctions(x.table, q)
	for _, fn := range matched {
		found = append(found, s.kernelFunction(x, fn.Address))
	}
	return found, err
}

// KernelFunctionAt returns the kernel function that starts at an address, or nil.
func (s *Sites) KernelFunctionAt(address uint64) (*Function, error) {
	x, err := s.kernelIndex()
	if err != nil {
		return nil, err
	}
	return s.kernelFunction(x, address), nil
}

// kernelFunction returns nil if no function starts at the address. Of several names, it takes the first.
func (s *Sites) kernelFunction(x *kernelIndex, address uint64) *Function {
	aliases := x.table.At(address)
	first := slices.IndexFunc(aliases, x.isLive)
	if first < 0 {
		return nil
	}
	symbol := aliases[first]
	return s.describe("kernel:"+nameOfCopy(qualified(symbol.Module, symbol.Name), address), func(f *Function) {
		fn := x.functionOf(symbol)
		f.Name, f.File, f.Kind, f.Batched = fn.source, symbol.Module, KernelFunction, s.support.multiKprobes()
		if !s.kernel.Traceable(symbol) {
			f.Obstacle = untraceable
		} else if wildcard.MatchesAny(unsafeFunctions, symbol.Name) {
			f.Obstacle = mayHang
		}
		arch, proto := s.kernel.Target().Arch, s.prototype(fn)
		result := arch.ReturnValue(proto)
		// A clone or a part may take other parameters than its function, but has no result of another type.
		if whole, _, isMade := strings.Cut(fn.Name, "."); isMade {
			result = arch.ReturnValue(s.declaration(fn.Module, whole))
		}
		f.setSignature(arch, arch.EntryArgs(proto), result)
		f.findCalls = func() ([]Call, error) { return s.kernelCalls(x, symbol) }
	})
}

func (s *Sites) kernelCalls(x *kernelIndex, symbol kallsyms.Symbol) (calls []Call, _ error) {
	callsites, err := x.callsitesOf(symbol)
	for _, call := range callsites {
		if call.Target == 0 {
			part, offset, _ := x.table.Lookup(call.Address)
			calls = append(calls, Call{Site: "kprobe:" + nameOfOffset(nameOfCopy(qualified(part.Module, part.Name), part.Address), offset), Tail: call.Tail})
		} else if callee := s.kernelFunction(x, call.Target); callee != nil && !wildcard.MatchesAny(ftraceEntries, callee.Name) {
			calls = append(calls, Call{Callee: callee, Tail: call.Tail})
		}
	}
	return calls, err
}

func nameOfOffset(function string, offset uint64) string {
	return fmt.Sprintf("%s+%#x", function, offset)
}

// ftraceEntries are what the first instruction of a function calls while some tracer probes it.
const ftraceEntries = `__fentry__ _mcount ftrace_caller ftrace_regs_caller`

func (s *Sites) syscallFunctions(r request) (found []*Function) {
	for _, call := range kernel.Syscalls(s.kernel.Target().Arch.Name) {
		if !wildcard.Matches(r.rest, call.Name) {
			continue
		}
		found = append(found, s.describe("syscall:"+call.Name, func(f *Function) {
			f.Name, f.Kind, f.Batched = call.Name, SyscallFunction, s.support.multiKprobes()
			f.Results = []Value{{Kind: "signed", Size: 8, Word: 1}}
			f.findCalls = func() ([]Call, error) { return s.entryPoints(call.Name) }
		}))
	}
	return found
}

// entryPoints returns the calls of the kernel functions that carry out a system call of a 64-bit program.
func (s *Sites) entryPoints(name string) (calls []Call, _ error) {
	k, _ := findKind(kinds(), "kernel")
	prefix := choose(s.kernel.Target().Arch.Name == "amd64", "__x64_sys_", "__arm64_sys_")
	x, err := s.openKernelIndex(request{kind: k, rest: prefix + name})
	if err != nil {
		return nil, err
	}
	for _, symbol := range x.table.All() {
		if strings.HasPrefix(symbol.Name, prefix) && syscallOfEntryPoint(symbol.Name) == name {
			if callee := s.kernelFunction(x, symbol.Address); callee != nil {
				calls = append(calls, Call{Callee: callee})
			}
		}
	}
	return calls, nil
}
