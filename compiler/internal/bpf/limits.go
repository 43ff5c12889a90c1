package bpf

import (
	"gtr/compiler/internal/ssa"
	"gtr/dsl/diag"
)

// The kernel's limits.
const (
	maxStack       = 512 // MAX_BPF_STACK, for all frames together
	frameAlignment = 32
	maxFrames      = 8   // MAX_CALL_FRAMES
	maxFunctions   = 256 // BPF_MAX_SUBPROGS
	maxMaps        = 64  // MAX_USED_MAPS
	// maxBranches leaves room for gtr's own under BPF_COMPLEXITY_LIMIT_JMP_SEQ.
	maxBranches = 8000
	maxJump     = 1<<15 - 1
)

// The limits that gtr sets itself. Past these, a program would be slow to load or would take much
// memory.
const (
	maxInstructions = 100_000
	maxScratch      = 256 << 10
	// maxSegments bounds the work of liveness analysis. Each value counts once for every block in
	// which it is live.
	maxSegments = 5_000_000
)

func tooLarge(at diag.Span, format string, args ...any) *diag.Error {
	return diag.Errorf(at, "this probe is too large: "+format, args...)
}

// checkShape checks the limits on loops and branches.
func checkShape(u *unit) error {
	if len(u.functions) > maxFunctions {
		return tooLarge(u.functions[maxFunctions].at, "it has more than the %d loops that the kernel allows", maxFunctions-1).
			WithHint("a function's loops count at each call, and so do those of string operations and of the site's other probes")
	}
	for _, f := range u.functions {
		frames := 0
		for outer := f; outer != nil; outer = outer.parent {
			frames++
		}
		if frames > maxFrames {
			return diag.Errorf(f.at, "loops nest more than %d deep here, which is the kernel's limit", maxFrames-1).
				WithHint("the loops of called functions count, and so do those of string operations")
		}
	}
	if branches, at := longestBranchPath(u.program.Main); branches > maxBranches {
		return tooLarge(at, "one path through it has more than %d branches", maxBranches).WithHint(ssa.LessCodeHint)
	}
	return nil
}

// longestBranchPath returns the greatest number of branches on any path through f, and the position of
// the last one.
func longestBranchPath(f *ssa.Func) (most int, at diag.Span) {
	arriving := map[*ssa.Block]int{}
	for _, b := range f.Blocks {
		n := arriving[b]
		for _, v := range b.Values {
			switch v.Op {
			case ssa.OpRetry:
				n++
			case ssa.OpLoop:
				inside, _ := longestBranchPath(v.Body)
				n += (inside + 2) * v.HelperCalls()
			}
		}
		if len(b.Exit.Edges) > 1 {
			n++
		}
		for _, edge := range b.Exit.Edges {
			arriving[edge.To] = max(arriving[edge.To], n)
		}
		if n > most {
			most, at = n, b.Exit.At
		}
	}
	return most, at
}

// lastValue returns the position in the script of the last of f's variables for which wanted holds.
func lastValue(f *function, wanted func(*variable) bool) diag.Span {
	at := f.at
	for _, x := range f.variables {
		if wanted(x) && x.value != nil && x.value.At.File != nil {
			at = x.value.At
		}
	}
	return at
}

func livenessError(f *function) error {
	at := lastValue(f, func(x *variable) bool { return len(x.segments) > 0 })
	return tooLarge(at, "it keeps too many values across too many branches").WithHint(ssa.LessCodeHint)
}

func stackError(f *function) error {
	at := lastValue(f, func(x *variable) bool { return x.place.kind == memory })
	return tooLarge(at, "it needs more than the kernel's %d bytes of stack", maxStack).WithHint(ssa.LessCodeHint)
}

func checkScratch(u *unit, size int) error {
	if size <= maxScratch {
		return nil
	}
	var last slot
	for _, sl := range u.slots {
		if sl.at.File != nil && sl.place.offset+sl.Size > last.place.offset {
			last = *sl
		}
	}
	return tooLarge(last.at, "its strings and records take %d KiB at once, and the limit is %d KiB", roundUp(size, 1024)>>10, maxScratch>>10).
		WithHint("give str and buf a smaller maximum, or keep fewer of them at a time")
}

func checkCode(code *Code) error {
	if n := len(code.Instructions); n > maxInstructions {
		return tooLarge(sourceNear(code.Sources, maxInstructions), "it has %d instructions, and the limit is %d", n, maxInstructions).WithHint(ssa.LessCodeHint)
	}
	maps := map[string]bool{}
	for i, ins := range code.Instructions {
		if ins.IsLoadFromMap() {
			maps[ins.Reference()] = true
		}
		if len(maps) > maxMaps {
			return tooLarge(sourceNear(code.Sources, i), "it uses more than the %d maps that the kernel allows", maxMaps).
				WithHint("each aggregation and captured table is a map, and gtr needs a few; use fewer, with keys that tell their values apart")
		}
	}
	return nil
}

// sourceNear returns the position in the script of instruction i, or else of the nearest
// instruction that has one.
func sourceNear(sources []diag.Span, i int) diag.Span {
	for distance := range sources {
		for _, j := range [...]int{i + distance, i - distance} {
			if 0 <= j && j < len(sources) && sources[j].File != nil {
				return sources[j]
			}
		}
	}
	return diag.Span{}
}
