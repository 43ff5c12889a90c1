package sysdecode

import (
	"math"

	"gtr/compiler/target"
)

// Reads returns the table of steps that syscall.capture() follows, for the 64-bit programs of an architecture and the
// 32-bit programs that run on it.
func Reads(native target.ABI, options target.ReadOptions) []target.ReadStep {
	p := planner{ReadOptions: options, steps: make([]target.ReadStep, target.FirstSteps, 4*target.FirstSteps)}
	abis := []target.ABI{native}
	if native == target.AMD64 {
		abis = append(abis, target.I386)
	}
	for compat, id := range abis {
		p.abi = abiOf(id)
		for number := range p.abi.calls {
			start := len(p.steps)
			if p.plan(p.abi.call(number)); len(p.steps) > start {
				p.steps[2*number+compat] = target.ReadStep{Op: target.ReadJumpIfEqual, Limit: uint32(start)}
				p.add(target.ReadStep{Op: target.ReadStop})
			}
		}
	}
	return p.steps
}

type register = uint8

// unreadableWord is what a register holds after a load that failed.
const unreadableWord = math.MaxUint64

// A place is where a value is while the steps run: in a register, or in memory at an offset from one.
type place struct {
	register register
	inMemory bool
	offset   int
}

// A planner appends the steps that read what the kinds of a call's arguments will need in order to show them.
type planner struct {
	target.ReadOptions
	abi   *abi
	steps []target.ReadStep

	call *call
	// record is the innermost struct that is being read.
	record place
	// lastUsed is the last register that holds something.
	lastUsed register
}

func (p *planner) plan(c *call) {
	p.call = c
	for _, param := range c.params {
		p.readArgument(param)
	}
	if p.Returned {
		p.readArgument(c.result)
	}
}

func (p *planner) readArgument(param param) {
	p.lastUsed = target.ZeroRegister
	p.read(param.kind, place{register: param.register})
}

func (p *planner) read(k kind, at place) {
	if k.read != nil {
		k.read(p, at)
	}
}

func (p *planner) add(step target.ReadStep) { p.steps = append(p.steps, step) }

// compute adds a step whose result goes to a new register.
func (p *planner) compute(step target.ReadStep) register {
	p.lastUsed++
	step.To = p.lastUsed
	p.add(step)
	return step.To
}

// value returns a register that holds the integer at a place.
func (p *planner) value(at place, size int) register {
	if !at.inMemory {
		return at.register
	}
	return p.compute(target.ReadStep{Op: target.ReadLoad, Base: at.register, Offset: int32(at.offset), Limit: uint32(size)})
}

// sum returns a new register that holds another's value plus n.
func (p *planner) sum(r register, n int) register {
	return p.compute(target.ReadStep{Op: target.ReadSet, Base: r, Offset: int32(n)})
}

func (p *planner) increase(r register, n int) {
	p.add(target.ReadStep{Op: target.ReadSet, To: r, Base: r, Offset: int32(n)})
}

// copyMemory reads count items of a size, but at most limit bytes.
func (p *planner) copyMemory(address, count register, size, limit int) {
	p.add(target.ReadStep{Op: target.ReadMemory, Base: address, Count: count, Scale: uint32(size), Limit: uint32(limit)})
}

func (p *planner) copyString(address register, tag target.PieceTag) {
	const longest = 2000 // two of them fit a snapshot
	p.add(target.ReadStep{Op: target.ReadString, Base: address, To: uint8(tag), Limit: longest})
}

// jump adds a jump that depends on whether the bits mask of a register equal value. It returns the jump's number.
func (p *planner) jump(op target.ReadOp, r register, mask, value uint32, to int) int {
	p.add(target.ReadStep{Op: op, Base: r, Scale: mask, Offset: int32(value), Limit: uint32(to)})
	return len(p.steps) - 1
}

// land makes jumps lead to the next step that is added.
func (p *planner) land(jumps ...int) {
	for _, jump := range jumps {
		p.steps[jump].Limit = uint32(len(p.steps))
	}
}

// reads runs plan, and reports whether that added any step. If it added none, the steps from start on are removed,
// since they only prepared for it.
func (p *planner) reads(start int, plan func()) bool {
	before := len(p.steps)
	if plan(); len(p.steps) == before {
		p.steps = p.steps[:start]
		return false
	}
	return true
}

// when makes the steps of plan run only if the bits mask of a register equal one of the values.
func (p *planner) when(r register, mask uint32, values []uint32, plan func()) {
	start, last := len(p.steps), len(values)-1
	var matches []int
	for _, value := range values[:last] {
		matches = append(matches, p.jump(target.ReadJumpIfEqual, r, mask, value, 0))
	}
	skip := p.jump(target.ReadJumpUnlessEqual, r, mask, values[last], 0)
	if p.land(matches...); p.reads(start, plan) {
		p.land(skip)
	}
}

// each reads what the first count items of an array point to.
func (p *planner) each(item kind, address, count register) {
	start := len(p.steps)
	left := p.compute(target.ReadStep{Op: target.ReadSet, Base: target.ZeroRegister, Count: count, Scale: 1, Limit: maxItems})
	next := p.sum(address, 0)
	head := p.jump(target.ReadJumpIfEqual, left, math.MaxUint32, 0, 0)
	if p.reads(start, func() { p.read(item, place{register: next, inMemory: true}) }) {
		p.increase(next, item.size)
		p.increase(left, -1)
		p.jump(target.ReadJumpIfEqual, target.ZeroRegister, 0, 0, head)
		p.land(head)
	}
}
