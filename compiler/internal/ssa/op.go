package ssa

// An Op is an operation.
type Op uint8

// The operations.
const (
	OpInvalid Op = iota

	// These are floating: they belong to no block, and are computed again at each use.
	OpConst   // Int
	OpContext // the program's context
	OpSlot    // the address of byte Int of Slot
	OpGlobal  // the address of byte Int of the only value of Map
	OpMap     // Map itself
	OpPerCPU  // the kernel's per-CPU variable whose BTF id is Int
	OpDynptr  // the address of the current function's struct bpf_dynptr

	OpParam // a block's parameter

	OpAdd
	OpSub
	OpMul
	OpUDiv // 0 for a divisor of 0
	OpUMod // the dividend for a divisor of 0
	OpAnd
	OpOr
	OpXor
	OpShl // shifts take their count modulo 64
	OpShr
	OpSar
	OpSwap // reverses the low Size bytes, and clears the others

	// Comparisons give 0 or 1.
	OpEq
	OpNe
	OpLt
	OpLe
	OpULt
	OpULe

	// A bounds check is a mask, and is part of the operation that it guards, so that no pass can
	// separate the two. The code that builds one must keep the scalar in range. The mask only
	// proves that to the verifier.
	OpIndex // a pointer plus a scalar of at most Int
	OpBound // a scalar of at most Int, as a Length

	OpOffset  // a pointer plus Int
	OpAddress // a pointer as a scalar
	OpFound   // a Nullable as a pointer, past its NullCheck

	// Memory operations take a pointer, and work at Int bytes from it.
	OpLoad            // Size bytes, zero-extended
	OpStore           // Size bytes
	OpAtomicAdd       // 8 bytes, as are the next three
	OpAtomicOr        //
	OpAtomicAnd       //
	OpFetchAdd        // OpAtomicAdd that gives the old value
	OpCompareExchange // (pointer, expected, new) gives the old value

	// Reads of traced memory assume that it does not change during one firing, or one iteration of
	// a loop.
	OpPeek   // Size bytes at Int from an address in Space, or 0
	OpPeeked // whether an OpPeek could read
	OpField  // Size bytes at Int from a constant Root

	OpQuery // Helper, which has no effect and gives one answer for a whole firing
	OpCall  // Helper
	OpKfunc // the kernel's function whose BTF id is Int
	OpRetry // (status, args...) calls Helper if status < 0, else gives status
	OpLoop  // runs Body at most as many times as its argument; see also Builder.EachEntry

	// Scratch memory may be used between these two. If none is free, OpClaim adds
	// 1 to the counter that is its argument and ends the program.
	OpClaim
	OpRelease
)

type opFlags uint8

const (
	floats      opFlags = 1 << iota
	pure                // equal arguments give an equal result
	removable           // no effect but its result
	commutative         // the arguments may be swapped
	calls               // it overwrites the caller-saved registers
)

// operand is what an op accepts as one argument.
type operand uint8

const (
	aScalar operand = iota
	aPointer
	aNullable
)

func (o operand) accepts(t Type) bool {
	return o == aScalar && t == Scalar || o == aPointer && t.IsPointer() || o == aNullable && t == Nullable
}

type opInfo struct {
	name     string
	flags    opFlags
	operands []operand // not checked for a helper's call
}

func (op Op) info() *opInfo { return &opTable[op] }

var (
	twoScalars    = []operand{aScalar, aScalar}
	pointerScalar = []operand{aPointer, aScalar}

	opTable = [...]opInfo{
		OpInvalid:         {"invalid", 0, nil},
		OpConst:           {"const", floats, nil},
		OpContext:         {"context", floats, nil},
		OpSlot:            {"slot", floats, nil},
		OpGlobal:          {"global", floats, nil},
		OpMap:             {"map", floats, nil},
		OpPerCPU:          {"percpu", floats, nil},
		OpDynptr:          {"dynptr", floats, nil},
		OpParam:           {"param", removable, nil},
		OpAdd:             {"add", pure | removable | commutative, twoScalars},
		OpSub:             {"sub", pure | removable, twoScalars},
		OpMul:             {"mul", pure | removable | commutative, twoScalars},
		OpUDiv:            {"udiv", pure | removable, twoScalars},
		OpUMod:            {"umod", pure | removable, twoScalars},
		OpAnd:             {"and", pure | removable | commutative, twoScalars},
		OpOr:              {"or", pure | removable | commutative, twoScalars},
		OpXor:             {"xor", pure | removable | commutative, twoScalars},
		OpShl:             {"shl", pure | removable, twoScalars},
		OpShr:             {"shr", pure | removable, twoScalars},
		OpSar:             {"sar", pure | removable, twoScalars},
		OpSwap:            {"swap", pure | removable, []operand{aScalar}},
		OpEq:              {"eq", pure | removable | commutative, twoScalars},
		OpNe:              {"ne", pure | removable | commutative, twoScalars},
		OpLt:              {"lt", pure | removable, twoScalars},
		OpLe:              {"le", pure | removable, twoScalars},
		OpULt:             {"ult", pure | removable, twoScalars},
		OpULe:             {"ule", pure | removable, twoScalars},
		OpIndex:           {"index", removable, pointerScalar},
		OpBound:           {"bound", removable, []operand{aScalar}},
		OpOffset:          {"offset", removable, []operand{aPointer}},
		OpAddress:         {"address", pure | removable, []operand{aPointer}},
		OpFound:           {"found", removable, []operand{aNullable}},
		OpLoad:            {"load", removable, []operand{aPointer}},
		OpStore:           {"store", 0, pointerScalar},
		OpAtomicAdd:       {"atomic_add", 0, pointerScalar},
		OpAtomicOr:        {"atomic_or", 0, pointerScalar},
		OpAtomicAnd:       {"atomic_and", 0, pointerScalar},
		OpFetchAdd:        {"fetch_add", calls, pointerScalar},
		OpCompareExchange: {"cmpxchg", calls, []operand{aPointer, aScalar, aScalar}},
		OpPeek:            {"peek", pure | removable, []operand{aScalar}},
		OpPeeked:          {"peeked", pure | removable, []operand{aScalar}},
		OpField:           {"field", pure | removable, []operand{aScalar}},
		OpQuery:           {"query", pure | removable | calls, nil},
		OpCall:            {"call", calls, nil},
		OpKfunc:           {"kfunc", calls, []operand{aPointer}},
		OpRetry:           {"retry", calls, nil},
		OpLoop:            {"loop", calls, []operand{aScalar}},
		OpClaim:           {"claim", calls, []operand{aPointer}},
		OpRelease:         {"release", 0, nil},
	}
)

func (op Op) String() string { return op.info().name }

// Floats reports whether the op's values belong to no block and need no register.
func (op Op) Floats() bool { return op.info().flags&floats != 0 }

// Calls reports whether the op overwrites the caller-saved registers.
func (op Op) Calls() bool { return op.info().flags&calls != 0 }

// Commutes reports whether the op's arguments may be swapped.
func (op Op) Commutes() bool { return op.info().flags&commutative != 0 }

// IsArithmetic reports whether the op is one ALU instruction on two scalars.
func (op Op) IsArithmetic() bool { return OpAdd <= op && op <= OpSar }

func (op Op) isComparison() bool { return OpEq <= op && op <= OpULe }

func (op Op) callsHelper() bool { return op == OpQuery || op == OpCall || op == OpRetry }

func (v *Value) isPure() bool {
	return v.Op.info().flags&pure != 0 || v.Op == OpLoad && v.Args[0].Type == Context && v.Type != Nullable
}

// negate returns the comparison that holds when x op y does not.
func negate(op Op, x, y *Value) (Op, *Value, *Value) {
	switch op {
	case OpEq:
		return OpNe, x, y
	case OpNe:
		return OpEq, x, y
	case OpLt:
		return OpLe, y, x
	case OpLe:
		return OpLt, y, x
	case OpULt:
		return OpULe, y, x
	}
	return OpULt, y, x
}
