package hotspot

import (
	"slices"
	"unique"

	"gtr/runtime/binary/instruction"
)

// A sample can fall on any instruction of compiled code, but by default only a few have a scope.
// This file estimates the scope of such an instruction from the code around it.

// scopeAt returns the scope at an offset, which is exact if there is a point.
func (n *nmethod) scopeAt(offset int) *scope {
	if i, exact := n.search(offset); exact {
		return n.points[i].scope
	}
	if !n.hasChecks {
		n.addChecks()
	}
	// A counted loop may have no point at all. With most collectors it is followed by a poll of its
	// own. Otherwise what follows is other code, and the checks before the loop are the better guide.
	ahead, pastLoop := n.pointAhead(offset)
	if ahead != nil && (!pastLoop || n.isPoll(ahead.offset)) {
		return ahead.scope
	}
	if i, _ := n.search(offset); i > 0 {
		return n.points[i-1].scope
	}
	if pastLoop { // The method's first line would take the blame for a loop that may be anywhere.
		return &scope{method: unique.Make(n.root), bci: unknownBCI}
	}
	return &scope{method: unique.Make(n.root)}
}

// search returns the index of the first point at or after an offset.
func (n *nmethod) search(offset int) (index int, exact bool) {
	return slices.BinarySearchFunc(n.points, offset, func(p point, offset int) int { return p.offset - offset })
}

// bytes returns the code between two offsets, or as much of it as there is.
func (n *nmethod) bytes(from, to int) []byte {
	from, to = from-n.codeStart, min(to-n.codeStart, len(n.code))
	if from < 0 || from > to {
		return nil
	}
	return n.code[from:to]
}

// runToPoint returns the next point by address, or nil, and the instructions up to it.
func (n *nmethod) runToPoint(offset int) (run []instruction.Instruction, next *point) {
	end := n.codeStart + len(n.code)
	if i, _ := n.search(offset); i < len(n.points) {
		next, end = &n.points[i], n.points[i].offset
	}
	run, _ = instruction.Decode("amd64", n.bytes(offset, end), uint64(offset))
	return run, next
}

// pointAhead returns the point that the code at an offset is likely to reach first, or nil if it
// leaves the method before any. That is often not the one at the next address, since a compiler
// may put a loop's poll before its body. pastLoop is set if the way leads through a whole loop.
func (n *nmethod) pointAhead(offset int) (_ *point, pastLoop bool) {
	const mostJumps = 32
	taken := map[uint64]bool{}
jumps:
	for range mostJumps {
		run, next := n.runToPoint(offset)
		for _, in := range run {
			// A branch backwards closes a loop, so it is taken once. Other branches are not taken.
			closesLoop := in.Flow == instruction.Branch && in.Target <= in.Address
			switch {
			case closesLoop && taken[in.Address]:
				pastLoop = true
			case closesLoop || in.Flow == instruction.Jump:
				offset, taken[in.Address] = int(in.Target), true
				continue jumps
			case in.Flow == instruction.Return:
				return nil, pastLoop
			}
		}
		return next, pastLoop
	}
	return nil, pastLoop
}

// isPoll reports whether the instruction at an offset is "test [REGISTER], eax".
func (n *nmethod) isPoll(offset int) bool {
	const rexB, test = 0x41, 0x85
	code := n.bytes(offset, offset+2)
	return len(code) == 2 && (code[0] == test || code[0] == rexB && code[1] == test)
}

// addChecks adds a point after each branch to a trap. C2 leaves out the cases that have never
// happened, such as an index out of range. The check for one leads to a call that hands the frame
// to the interpreter, and that call has the check's scope.
func (n *nmethod) addChecks() {
	all, _ := instruction.Decode("amd64", n.code, uint64(n.codeStart))
	var checks []point
	for _, in := range all {
		if in.Flow != instruction.Branch {
			continue
		}
		target, _ := instruction.IndexOf(all, in.Target)
		if s := n.trapAt(all[target:]); s != nil {
			checks = append(checks, point{int(in.End()), s})
		}
	}
	// A stable sort keeps a true point before a check at the same offset.
	n.points, n.hasChecks = append(n.points, checks...), true
	slices.SortStableFunc(n.points, func(a, b point) int { return a.offset - b.offset })
}

// trapAt returns the scope of the trap that some instructions start with, or nil. A trap is
// recognised by its argument, a small negative number in esi.
func (n *nmethod) trapAt(code []instruction.Instruction) *scope {
	const moveToESI = 0xbe
	hasArgument := false
	for _, in := range code {
		if in.Flow == instruction.Next {
			b := n.bytes(int(in.Address), int(in.End()))
			hasArgument = hasArgument || len(b) == 5 && b[0] == moveToESI && b[4] == 0xff
			continue
		}
		if i, exact := n.search(int(in.End())); exact && hasArgument && in.Flow == instruction.Call {
			return n.points[i].scope
		}
		break
	}
	return nil
}
