package site

import (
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

// trampolineObstacle returns the reason why fentry cannot probe a function on any kernel, or "" if there is none.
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

// tryTrampoline tests whether a function can be probed through a trampoline, by loading an empty program for it. It
// tries fexit, for which the kernel has stricter rules than for fentry. It also attaches the program only if attach
// is set, because detaching waits for several RCU grace periods.
func (s *Sites) tryTrampoline(function string, attach bool) error {
	return s.tryTracing(ebpf.AttachTraceFExit, function, attach)
}

func (s *Sites) tryTracing(attachType ebpf.AttachType, function string, attach bool) error {
	const name = "gtr_trial"
	spec := &ebpf.ProgramSpec{
		Name: name, Type: ebpf.Tracing, AttachType: attachType, AttachTo: function, License: "GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}
	// cilium/ebpf accepts a BTF cache only when it loads a collection, and without one it would parse the kernel's
	// types again.
	loaded, err := ebpf.NewCollectionWithOptions(
		&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{name: spec}},
		ebpf.CollectionOptions{Cache: s.kernel.BTFCache(), Programs: ebpf.ProgramOptions{LogDisabled: true}},
	)
	if err != nil {
		return err
	}
	defer loaded.Close()
	if !attach {
		return nil
	}
	attached, err := link.AttachTracing(link.TracingOptions{Program: loaded.Programs[name]})
	if err != nil {
		return err
	}
	return attached.Close()
}
