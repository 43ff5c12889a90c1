package provider

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/flow"
	"gtr/runtime/kernel"
)

func (f *userFinder) placeReturn(entry *target.Site, fn userFunction, probed uint64, isWild bool) error {
	returns, err := flow.ChooseReturns(f.program.Binary, fn.Function, probed, f.throws)
	if err != nil {
		return err
	}
	// The choices of an IFUNC often jump into each other.
	entry.Code.SharedReturns = returns.Shared || fn.chosen && returns.Instructions != nil
	exit := entry.Return
	exit.Code = entry.Code
	replaced := *exit
	replaced.Attach.Offsets, replaced.Code.AtEntry = f.offsets(returns.Replaced...), false
	exit.Attach.Offsets, exit.Code.BeforeReturn = f.offsets(returns.Instructions...), true
	if returns.Instructions == nil {
		*exit = replaced
	} else if returns.Replaced != nil {
		exit.Twin = &replaced
	} else if returns.Early == "" && uretprobesAreQuicker(f.program.Arch.Name, kernel.Release()) && !f.throws() && flow.IsContained(f.program.Binary, fn.Function) {
		replaced.Attach.Offsets, exit.Quicker = f.offsets(probed), &replaced
	}
	if returns.Early == "" {
		return nil
	}
	declared := exit.Result
	exit.Result = func() target.Arg {
		result := declared()
		if _, isVoid := result.Type.(*btf.Void); !isVoid {
			result.Loc = target.Nowhere("it may come from a tail call to " + returns.Early + ", and a uretprobe is not safe here")
		}
		return result
	}
	if isWild {
		f.notice("some functions of %s end in tail calls that gtr cannot safely follow: their calls count as ended there", f)
	} else {
		f.notice("%s may end in a tail call to %s, which gtr cannot safely follow: such a call counts as ended there", entry.Name, returns.Early)
	}
	return nil
}

// uretprobesAreQuicker reports whether to prefer them where they do no harm. On x86-64
// the kernel single-steps a probed ret, which costs several traps. But some releases return
// from a uretprobe by a system call that seccomp filters see, and only a killed process tells.
func uretprobesAreQuicker(arch, release string) bool {
	version := make([]int, 3)
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &version[0], &version[1], &version[2])
	within := func(from, to []int) bool {
		return slices.Compare(from, version) <= 0 && slices.Compare(version, to) < 0
	}
	return arch == "amd64" && !within([]int{6, 11, 0}, []int{6, 12, 14}) && !within([]int{6, 13, 0}, []int{6, 13, 3})
}
