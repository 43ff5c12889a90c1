package site

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/linux/kernel"
)

// placeReturn chooses how to probe a function's return: at its return instructions, with
// uretprobes, or both. It fills in entry.Return.
func (f *userFinder) placeReturn(entry *target.Site, fn userFunction, probed uint64, isWild bool) error {
	returns, err := probepoint.ChooseReturns(f.program.Binary, fn.Function, probed, f.throws)
	if err != nil {
		return err
	}
	// The implementations of an IFUNC often jump into each other.
	entry.Code.SharedReturns = returns.Shared || fn.chosen && returns.Instructions != nil
	// A uretprobe at the head of a loop is set at each iteration, and all of those fire at the return.
	entry.Code.SharedReturns = entry.Code.SharedReturns || entry.LoopJumps != nil && slices.Contains(returns.Uretprobes, probed)
	exit := entry.Return
	exit.Code = entry.Code
	exit.Code.MayMissReturns = returns.Uretprobes != nil
	uretprobe := *exit
	uretprobe.Attach.Offsets, uretprobe.Code.AtEntry = f.offsets(returns.Uretprobes...), false
	exit.Attach.Offsets, exit.Code.BeforeReturn = f.offsets(returns.Instructions...), true
	// x86-64 single-steps a probed ret, which costs several traps. An emulated ret costs one, and a
	// uretprobe less than one.
	isAMD64 := f.program.Arch.Name == "amd64"
	exit.Code.EmulateReturn = probepoint.ArePlainReturns(f.program.Binary, returns.Instructions) && f.support.emulatedReturns()
	isRisky := isAMD64 && seccompSeesUretprobes(kernel.Release())
	if isRisky && returns.Uretprobes != nil {
		f.notice("%s takes a uretprobe, which on this kernel can kill a process that has a seccomp filter; Linux 6.12.14 and 6.13.3 mend that", f)
	}
	if returns.Instructions == nil {
		*exit = uretprobe
	} else if returns.Uretprobes != nil {
		exit.ExtraUretprobe = &uretprobe
	} else if returns.Early == "" && isAMD64 && !isRisky && entry.LoopJumps == nil && !f.throws() && f.prefersUretprobe(exit, fn) {
		uretprobe.Attach.Offsets, exit.FasterUretprobe = f.offsets(probed), &uretprobe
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
		f.notice("some functions of %s end in tail calls that gtr cannot safely follow: their calls count as ended there", choose(isCopy(f.name), f.file, f.String()))
	} else {
		f.notice("%s may end in a tail call to %s, which gtr cannot safely follow: such a call counts as ended there", entry.Name, returns.Early)
	}
	return nil
}

// maxByCallGraph is how many functions of a program get a uretprobe on the word of its call graph.
// They may all call each other, and the kernel keeps only 64 uretprobes pending for a thread.
const maxByCallGraph = 32

// prefersUretprobe reports whether a uretprobe on a function is known to be harmless and exact. It
// reads the whole program only if the return cannot be emulated, since that is nearly as cheap.
func (f *userFinder) prefersUretprobe(exit *target.Site, fn userFunction) bool {
	p := f.program
	if probepoint.IsContained(p.Binary, fn.Function) {
		return true
	}
	if exit.Code.EmulateReturn || p.byCallGraph == maxByCallGraph || !p.callGraph().AllowsUretprobe(fn.Function) {
		return false
	}
	p.byCallGraph++
	return true
}

// readCallGraph returns nil if something in a program's process may be harmed by a uretprobe.
func (u *userSpace) readCallGraph(p *program) *probepoint.CallGraph {
	if p.IsLibrary() {
		return nil
	}
	view, libraries := cmp.Or(p.view, u.view()), map[string]*symbol.Binary{}
	for _, path := range view.Needed(p.Path) {
		library, err := view.Find(path)
		if err != nil {
			return nil
		}
		defer func() { _ = library.Close() }()
		libraries[path] = library.Binary
	}
	return probepoint.ReadCallGraph(p.Binary, libraries)
}

// seccompSeesUretprobes reports whether a kernel release returns from a uretprobe through a
// system call that seccomp filters can refuse. It goes by the version number, because the only
// way to test for this is to get a process killed.
func seccompSeesUretprobes(release string) bool {
	version := make([]int, 3)
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &version[0], &version[1], &version[2])
	within := func(from, to []int) bool {
		return slices.Compare(from, version) <= 0 && slices.Compare(version, to) < 0
	}
	return within([]int{6, 11, 0}, []int{6, 12, 14}) || within([]int{6, 13, 0}, []int{6, 13, 3})
}
