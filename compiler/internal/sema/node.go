// Package sema checks probe functions, and reduces each to a flat, typed body.
//
// It runs a function on types in place of values. Constants fold as it goes,
// calls are inlined, and a branch on a constant is never looked at. What is left
// for run time becomes a list of nodes whose jumps all lead forward, but for the
// last of a loop's body. A fault is a jump like any other.
package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A Body is one probe function, as it runs at some sites. Sites at which it
// does the same share one *Body.
type Body struct {
	Nodes []*Node
	// Arguments has the OpArgument nodes.
	Arguments []*Node
}

// A Node is an operation and its result, which never changes.
type Node struct {
	Op   Op
	Type types.Type
	Args []*Node
	At   diag.Span

	// Each op says which of these it uses.
	Int     int64
	Size    int
	Space   Space
	Const   capture.Value
	Loc     target.Location
	State   *capture.State
	Path    []types.Key // leads to a field in a State's value
	Table   *Table
	Ranges  []target.CodeRange // in order, and apart
	Record  *object.Record
	Label   *Label
	Carried []*Node // a value for each of Label's parameters
	Fault   string  // if not "", a jump counts as this fault
	Body    []*Node
	Repeats bool // it uses a State inside a loop, which may have been unrolled

	untyped bool    // a register whose width and sign are not known
	vouched bool    // the script has tested or set what it was read from
	lenient bool    // it stands where other constants would have put nil or false
	tested  int     // its number among the nodes that an env has facts of, or 0
	fields  []*Node // the OpField nodes made so far
}

// A Label is a place to jump to.
type Label struct {
	Params []*Node
}

// A Table is the part of a captured table that run-time keys of one kind can find.
type Table struct {
	Key, Value types.Type
	Entries    []capture.Entry
}

// A Space says whose memory an address is in.
type Space uint8

// The address spaces.
const (
	KernelSpace Space = iota
	UserSpace
	EitherSpace
)

// An Op is an operation. Integers, pointers and symbols are all "words", and
// nil counts as the word 0.
type Op uint8

// The operations.
const (
	// These take no code, and stand in no list.
	OpConst  Op = iota // Const
	OpParam            // of a Label
	OpNarrow           // its argument, known to have a smaller type
	OpRecord           // has its arguments as fields
	OpField            // field number Int

	OpAdd
	OpSub
	OpMul
	OpFloorDiv // the divisor of these three is not 0
	OpMod
	OpUnsignedDiv
	OpAnd
	OpOr
	OpXor
	OpShiftLeft
	OpShiftRight
	OpMin
	OpMax
	OpLess
	OpLessEqual
	OpUnsignedLess
	OpSignExtend // the low Size bits
	OpSwap       // the low Size bytes
	OpSelect     // (condition, word, word)
	OpConvert    // a word or a buffer as another kind; 0 is nil, if the type has it
	OpEqual      // of anything but two records
	OpNot        // of anything

	OpLength
	OpConcat
	OpDecimal    // an integer's digits
	OpSubstring  // (s, i, j), as Lua has them
	OpBytes      // (s, offset): Size bytes from inside s, as a little-endian integer
	OpFind       // (s, text, init): where text starts, or nil
	OpStartsWith // (s, text)
	OpEndsWith   // (s, text)
	OpAddress4   // the IP address in an integer's low 4 bytes

	OpPeek       // Size bytes at Int from an address in Space
	OpFailed     // whether an OpPeek could not read, or an update found no entry
	OpReadString // nil, and counted, if it cannot read
	OpReadChars  // an array of chars, or nil
	OpReadArray  // an array of bytes, or nil
	OpReadBuffer // (address, length); nil, and counted, if it cannot read
	OpArgv
	OpPath      // (dentry, vfsmount or 0)
	OpRawRecord // so many bytes of the record of tracepoint number Int

	OpArgument    // Size bytes at Loc, as they were at the call's entry
	OpSiteWord    // Size bytes at Loc, as they are now
	OpSiteAddress // the address of a Loc that is in memory
	OpContext     // the address of a tracepoint's record
	OpElapsed     // a span's ns
	OpSaved       // what a span's enter returned
	OpSiteName
	OpFuncName
	OpTurn // the innermost loop's, from 0
	OpCPU
	OpTask
	OpPID // these are of the task that is their argument, or else the current one
	OpTID
	OpPPID
	OpUID
	OpGID
	OpComm
	OpCgroup
	OpTraced      // of a task or a thread id
	OpKernelStack // (the caller, if the walk misses it); counted as cut if it fills its room and Int is 1
	OpUserStack   // likewise
	OpFrame       // an address in the form of a stack's frame
	OpWithin      // whether a frame is in Ranges
	OpTableGet    // the key's value in Table, or nil

	// These may give another result each time. Those on a map take its key first.
	OpNow
	OpRandom
	OpCounter // the thread's count of Const, or nil
	OpGet     // a map's value or nil; a shared record's field at Path

	// These have effects.
	OpSet       // the last argument at Path; in a map with no Path, nil deletes
	OpIncrease  // adds the last argument at Path; an absent entry starts from Const, if that is set
	OpAggregate // (key, if any; value, but for a count)
	OpEmit      // a Record
	OpExit      // with a status, if any
	OpResult    // what an enter function returns
	OpLabel
	OpJump   // to Label, with Carried
	OpJumpIf // likewise, if its argument's truth is Int
	// OpLoop runs Body at most Int times, the first with Carried in the parameters
	// of Label. A jump to Label starts the next turn; the last turn jumps elsewhere.
	OpLoop
)

// Floats reports whether the op's nodes stand in no list.
func (op Op) Floats() bool { return op <= OpField }

func (op Op) hasEffect() bool { return op >= OpSet }

func (op Op) isVisible() bool { return op >= OpSet && op <= OpExit }

// Walk visits nodes, and those in the bodies of their loops.
func Walk(nodes []*Node, visit func(*Node)) {
	for _, n := range nodes {
		visit(n)
		Walk(n.Body, visit)
	}
}
