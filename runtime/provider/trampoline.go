package provider

import (
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"gtr/compiler/target"
)

// trampolineArgs lays the arguments out as the kernel saves them for fentry and fexit.
func trampolineArgs(proto *btf.FuncProto) (args []target.Arg) {
	words := 0
	for _, param := range proto.Params {
		args = append(args, target.Arg{Name: param.Name, Type: param.Type, Loc: target.Context(8 * int64(words))})
		words += target.Words(param.Type)
	}
	return args
}

func trampolineResult(proto *btf.FuncProto) target.Arg {
	return target.Arg{Name: "ret", Type: proto.Return, Loc: target.Context(8 * int64(argumentWords(proto)))}
}

func argumentWords(proto *btf.FuncProto) (words int) {
	for _, param := range proto.Params {
		words += target.Words(param.Type)
	}
	return words
}

// trampolineObstacle says why no kernel takes fentry for a function, or returns "".
func trampolineObstacle(fn function, proto *btf.FuncProto) string {
	switch {
	case !fn.unique:
		return "other symbols have its name, and fentry cannot tell them apart"
	case proto == nil:
		return "BTF does not describe it, and fentry needs that"
	case target.IsVariadic(proto):
		return "fentry cannot take a variable number of arguments"
	}
	return ""
}

// loadTrial loads a program that does nothing, for fentry or fexit on a function.
func (s *Sites) loadTrial(function string, at ebpf.AttachType) (*ebpf.Program, error) {
	const name = "gtr_trial"
	spec := &ebpf.ProgramSpec{
		Name: name, Type: ebpf.Tracing, AttachType: at, AttachTo: function, License: "GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}
	// The library takes a cache of types only for a collection.
	loaded, err := ebpf.NewCollectionWithOptions(
		&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{name: spec}},
		ebpf.CollectionOptions{Cache: s.kernel.BTFCache(), Programs: ebpf.ProgramOptions{LogDisabled: true}},
	)
	if err != nil {
		return nil, err
	}
	return loaded.Programs[name], nil
}

// takesTrampoline asks the kernel about one function. It has lists of those that
// it denies, and more rules for fexit than for fentry.
func (s *Sites) takesTrampoline(function string) bool {
	prog, err := s.loadTrial(function, ebpf.AttachTraceFExit)
	return err == nil && prog.Close() == nil
}

// tryTrampoline loads a program for a function that every kernel has. Detaching
// waits out several grace periods, so it attaches only where there is doubt:
// without ftrace's direct calls (arm64 before Linux 6.4), the load still succeeds.
func (s *Sites) tryTrampoline() error {
	prog, err := s.loadTrial("ksys_sync", ebpf.AttachTraceFEntry)
	if err != nil {
		return err
	}
	if s.means.kprobes() && s.declaration("", "register_ftrace_direct") != nil {
		return prog.Close()
	}
	attached, err := link.AttachTracing(link.TracingOptions{Program: prog})
	if err == nil {
		err = attached.Close()
	}
	return errors.Join(err, prog.Close())
}
