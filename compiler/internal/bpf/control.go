package bpf

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/internal/ssa"
)

func (e *emitter) function(f *function) {
	e.current, e.at, e.labels = f, f.at, make(map[*ssa.Block]*label, len(f.Blocks))
	for _, b := range f.Blocks {
		e.labels[b] = &label{}
	}
	first := len(e.instructions)
	if f.parent == nil {
		e.enterMain()
	} else {
		e.enterBody()
	}
	for i, b := range f.Blocks {
		e.bind(e.labels[b])
		for _, v := range b.Values {
			e.value(v)
		}
		var next *ssa.Block
		if i+1 < len(f.Blocks) {
			next = f.Blocks[i+1]
		}
		e.at, e.claimed = b.Exit.At, e.claimedAtExit[b]
		e.exit(&b.Exit, next)
	}
	if len(e.functions) > 1 {
		// The kernel accepts a callback only in a program whose functions all have BTF types.
		e.instructions[first] = btf.WithFuncMetadata(e.instructions[first].WithSymbol(e.symbol(f)), &btf.Func{
			Name: e.symbol(f), Linkage: btf.StaticFunc,
			Type: &btf.FuncProto{Return: &btf.Int{Name: "long", Size: wordSize, Encoding: btf.Signed}},
		})
	}
}

func (e *emitter) symbol(f *function) string {
	if f.parent == nil {
		return e.options.Name
	}
	return fmt.Sprint(e.options.Name, "_loop", f.ID)
}

// refusePrivateStack keeps the program's frames on the task's own stack. Recent kernels give a
// program with a frame of 64 bytes or more a private stack for each CPU, and all tasks that are
// preempted in the program would share it. A program that contains a tail call never gets one, even
// if the verifier finds the call unreachable and removes it.
func (e *emitter) refusePrivateStack() {
	var always label
	e.add(asm.Mov.Imm(asm.R0, 0))
	e.jumpIf(asm.JEq, asm.R0, 0, &always)
	e.add(asm.FnTailCall.Call())
	e.bind(&always)
}

func (e *emitter) enterMain() {
	if e.options.Shared != nil {
		e.refusePrivateStack()
	}
	if e.loopsUseContext {
		e.add(asm.StoreMem(asm.RFP, headerContext-headerSize, asm.R1, asm.DWord))
	}
	e.move(move{e.current.argument.place, operand{from: inRegister(asm.R1)}})
	for _, offset := range unwrittenWords(e.unit) {
		e.add(asm.Instruction{OpCode: asm.StoreImmOp(asm.DWord), Dst: asm.RFP, Offset: int16(offset)})
	}
}

// enterBody starts a loop's body. From bpf_loop, that gets the iteration's number in R1 and the header's
// address in R2. From bpf_for_each_map_elem, it gets the key in R2, the value in R3 and the header in R4.
func (e *emitter) enterBody() {
	params, registers := e.current.Blocks[0].Params, []asm.Register{asm.R1, asm.R2}
	if len(params) > 1 {
		registers = []asm.Register{asm.R2, asm.R3, asm.R4}
		e.forgetPointer(asm.R2)
		e.forgetPointer(asm.R3)
	}
	header := registers[len(params)]
	if e.scratchMap != nil && e.claimedAt[params[0].ID] {
		e.add(asm.LoadMem(scratchBase, header, headerScratch, asm.DWord))
	}
	moves := []move{{e.current.argument.place, operand{from: inRegister(header)}}}
	for i, param := range params {
		moves = append(moves, move{e.variables[param.ID].place, operand{from: inRegister(registers[i])}})
	}
	e.moveAll(slices.DeleteFunc(moves, move.isNoOp), asm.R0)
}

func (e *emitter) loop(v *ssa.Value) {
	if v.WalksMaps() {
		e.walkMaps(v)
		return
	}
	count := e.operand(v.Args[0])
	e.copy(asm.R1, e.heldOpaque(count, asm.R1))
	// If the verifier can tell that the count is 0, it removes the body as dead code. Linux 6.12
	// then warns and fails, unless the reference to the body is dead code too. So the call is
	// skipped for a count of 0.
	var done label
	if n, _ := count.immediate(); n <= 0 {
		e.jumpIf(asm.JEq, asm.R1, 0, &done)
	}
	e.callWithBody(asm.FnLoop, v.Body)
	e.bind(&done)
}

func (e *emitter) walkMaps(v *ssa.Value) {
	var last label
	if len(v.Args) > 2 {
		e.jumpIf(asm.JEq, e.heldOpaque(e.operand(v.Args[0]), asm.R1), 0, &last)
	}
	for i, hash := range v.Args[1:] {
		if i+2 == len(v.Args) {
			e.bind(&last)
		}
		e.fetch(asm.R1, e.operand(hash))
		e.callWithBody(asm.FnForEachMapElem, v.Body)
	}
}

// callWithBody calls a helper that takes a loop's body and the header after its first argument, which is in R1.
func (e *emitter) callWithBody(helper asm.BuiltinFunc, body *ssa.Func) {
	if e.current.parent == nil {
		e.add(asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, -headerSize))
	} else {
		e.fetch(asm.R3, operand{from: e.current.argument.place})
	}
	address := asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: asm.R2, Src: asm.PseudoFunc, Constant: -1}
	e.add(address.WithReference(e.symbol(e.bodies[body])), asm.Mov.Imm(asm.R4, 0), helper.Call())
}

// exit emits the end of a block. Next is the block that follows it in the listing, or nil.
func (e *emitter) exit(exit *ssa.Exit, next *ssa.Block) {
	switch exit.Kind {
	case ssa.Return:
		e.fetch(asm.R0, e.operand(exit.Args[0]))
		e.add(asm.Return())
	case ssa.Jump:
		e.follow(exit.Edges[0], next)
	default:
		e.conditionalExit(exit, next)
	}
}

func (e *emitter) conditionalExit(exit *ssa.Exit, next *ssa.Block) {
	// The far edge is the one that does not fall through. If it needs no moves, the conditional
	// jump takes it directly.
	far := 0
	if exit.Edges[0].To == next || exit.Edges[1].To != next && len(e.edgeMoves(exit.Edges[1])) == 0 {
		far = 1
	}
	if len(e.edgeMoves(exit.Edges[far])) == 0 {
		e.branch(e.test(exit, far), e.labels[exit.Edges[far].To])
	} else {
		var near label
		e.branch(e.test(exit, 1-far), &near)
		e.follow(exit.Edges[far], nil)
		e.bind(&near)
	}
	e.follow(exit.Edges[1-far], next)
}

// test loads an exit's operands, and returns a jump instruction whose condition is that of the
// given edge.
func (e *emitter) test(exit *ssa.Exit, edge int) asm.Instruction {
	x := e.operand(exit.Args[0])
	if exit.Kind == ssa.NullCheck {
		return asm.Instruction{OpCode: [...]asm.JumpOp{asm.JNE, asm.JEq}[edge].Op(asm.ImmSource), Dst: e.held(x, asm.R1)}
	}
	y, column := e.operand(exit.Args[1]), edge
	if x.value != nil {
		x, y, column = y, x, edge+2
	}
	// For each comparison: itself, its opposite, and those two with the operands swapped.
	op := [...][4]asm.JumpOp{
		{asm.JEq, asm.JNE, asm.JEq, asm.JNE},
		{asm.JNE, asm.JEq, asm.JNE, asm.JEq},
		{asm.JSLT, asm.JSGE, asm.JSGT, asm.JSLE},
		{asm.JSLE, asm.JSGT, asm.JSGE, asm.JSLT},
		{asm.JLT, asm.JGE, asm.JGT, asm.JLE},
		{asm.JLE, asm.JGT, asm.JGE, asm.JLT},
	}[exit.Cond-ssa.OpEq][column]
	left := e.heldOpaque(x, asm.R1)
	if n, ok := y.immediate(); ok {
		return asm.Instruction{OpCode: op.Op(asm.ImmSource), Dst: left, Constant: int64(n)}
	}
	return asm.Instruction{OpCode: op.Op(asm.RegSource), Dst: left, Src: e.heldOpaque(y, asm.R2)}
}

func (e *emitter) follow(edge ssa.Edge, next *ssa.Block) {
	e.moveAll(e.edgeMoves(edge), asm.R2)
	if edge.To != next {
		e.jump(e.labels[edge.To])
	}
}

func (e *emitter) edgeMoves(edge ssa.Edge) []move {
	moves := make([]move, len(edge.Args))
	for i, arg := range edge.Args {
		moves[i] = move{e.variables[edge.To.Params[i].ID].place, e.operand(arg)}
	}
	return slices.DeleteFunc(moves, move.isNoOp)
}
