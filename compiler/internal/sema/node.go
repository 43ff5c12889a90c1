// Package sema checks probe functions, and reduces each to a flat list of typed nodes.
//
// It works by abstract interpretation: it runs a function on types in place of values. On the way
// it folds constants, inlines calls and unrolls short loops. It never looks at a branch that a
// constant rules out. What is left for run time becomes a list of nodes in which every jump leads
// forward, except the last one of a loop's body. A fault is a jump to the function's end.
//
// Analyze is the entry point. The checker (checker.go) walks the syntax tree, and is built on parts
// that have their own state: a builder for nodes, control flow and operators, a siteView for the
// site and its C types, a shapeSet for the types of maps and aggregations, a testLog for likely
// mistakes, and a budget for the limits. implementations.go lists the builtins.
//
// The package may import dsl and the compiler's public packages, but no later stage.
package sema

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A Body is the checked code of one probe function. Sites at which the function compiles to the
// same code share one *Body.
type Body struct {
	Nodes []*Node
	// Arguments has the OpArgument nodes.
	Arguments []*Node
	// ReadsElapsed says that there is an OpElapsed node.
	ReadsElapsed bool
}

// A Node is an operation and its result, which never changes.
type Node struct {
	Op   Op
	Type types.Type
	Args []*Node
	At   diag.Span

	// The comment on each Op says which of the following fields it uses.
	Int     int64
	Size    int
	Space   Space
	Const   capture.Value
	Loc     target.Location
	State   *capture.State
	Path    []types.Key // leads to a field in a State's value
	Table   *Table
	Ranges  []target.CodeRange // sorted, and not overlapping
	Names   *types.Names
	Image   *target.Image
	Record  *object.Record
	Label   *Label
	Carried []*Node // a value for each of Label's parameters
	Fault   string  // if not "", a jump counts as this fault
	GoesOn  bool    // the firing goes on after the Fault
	Body    []*Node
	Repeats bool // the node uses a State inside a loop, unrolled or not

	untyped    bool    // it is a register whose width and sign are not known
	nilChecked bool    // the script has tested or assigned the place that it was read from
	testable   bool    // with other constants it could have been nil or false, so a test of it is no mistake
	tested     int     // its number among the nodes that tests have narrowed, or 0
	fields     []*Node // the OpField nodes made so far
	// display is set if the node was read as an enum or as an argument, for nameof.
	display func() *types.Display
}

// A Label is a place to jump to.
type Label struct {
	Params []*Node
}

// A Table has those entries of a captured table that a run-time key of one type can match.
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
	// These are floating: they appear only as arguments of other nodes, and never in a list.
	OpConst  Op = iota // Const
	OpParam            // of a Label
	OpNarrow           // its argument, known to have a smaller type
	OpRecord           // has its arguments as fields
	OpField            // field number Int

	OpAdd
	OpSub
	OpMul
	OpFloorDiv // for this and the next two, the divisor is never 0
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
	OpConvert    // changes the kind of a word or a buffer; 0 becomes nil if the type allows nil
	OpEqual      // compares any two values, except two records
	OpNot        // negates any value

	OpLength
	OpConcat
	OpDecimal    // an integer's digits
	OpFlagNames  // the names of an integer's bits, by Names
	OpSubstring  // (s, i, j), as Lua has them
	OpBytes      // (s, offset): Size bytes from inside s, as a little-endian integer
	OpFind       // (s, text, init): where text starts, or nil
	OpStartsWith // (s, text)
	OpEndsWith   // (s, text)
	OpAddress4   // the IP address in an integer's low 4 bytes

	OpPeek       // Size bytes at Int from an address in Space
	OpFailed     // whether an OpPeek could not read, or an update found no entry
	OpReadString // (address [, length]): a C string; if it cannot be read, nil and a counted loss
	OpReadChars  // an array of chars, or nil
	OpReadArray  // an array of bytes, or nil
	OpReadBuffer // (address, length); if it cannot be read, nil and a counted loss
	OpArgv
	OpPath // (dentry, vfsmount or 0)
	OpCommandLine
	// OpSnapshot captures the current system call by the table of steps in Const. Int is 1 at its return, and Size is 1
	// if the table describes descriptors.
	OpSnapshot
	OpCopy      // (address, length): what deref makes, or nil
	OpPageIn    // its argument, once Int bytes from that address are in memory
	OpRawRecord // (length): the first bytes of the record of tracepoint number Int

	OpArgument    // Size bytes at Loc, as they were at the call's entry
	OpSiteWord    // Size bytes at Loc, as they are now
	OpSiteAddress // the address of a Loc that is in memory
	OpContext     // the address of a tracepoint's record
	OpElapsed     // a span's ns
	OpSaved       // what a span's enter returned
	OpSiteName
	OpFuncName
	OpIteration // the iteration number of the innermost loop, from 0
	OpEntryKey  // the key that the innermost loop has reached in its map
	OpEntryValue
	OpCPU
	OpInInterrupt
	OpTask
	OpPID // this and the next six read the task in their argument, or else the current task
	OpTID
	OpPPID
	OpUID
	OpGID
	OpComm
	OpCgroup
	OpTraced       // of a task or a thread id
	OpThreadStart  // the time at which the current thread was created
	OpProcessStart // likewise for its process
	// OpKernelStack takes the caller's address as an argument where the kernel's unwinder would
	// miss it. If Int is 1, a stack that fills its buffer counts as truncated. OpUserStack uses Int
	// in the same way.
	OpKernelStack
	OpUserStack  // see OpKernelStack
	OpFrame      // an address in the form of a stack's frame
	OpMapping    // the vm_area_struct at an address, or nil
	OpLoadBias   // the load bias of Image in the current process, or nil
	OpCgroupPath // a cgroup's id, marked to be shown as its path
	OpContainer  // of the current task or its argument, which is a struct cgroup * if Int is 1
	OpWithin     // whether a frame is in Ranges
	OpTableGet   // the key's value in Table, or nil

	// These may give a different result each time. Those that use a map take its key as their first
	// argument.
	OpNow
	OpRandom
	OpHolding // the number of holding calls that the current task, or its argument, is inside; or nil
	OpCharged // the container of the last OpCharge, or else the current task's
	OpCounter // the thread's count of Const, or nil
	OpGet     // a map's value or nil; a shared record's field at Path

	// These have effects.
	OpSet       // stores the last argument at Path; in a map with no Path, nil deletes the key
	OpIncrease  // adds the last argument at Path; an absent entry starts from Const, if that is set
	OpAggregate // (key, value); there may be no key, and a count has no value
	OpEmit      // a Record; a second argument is the task that holds it
	OpFlush     // the recorder of the event in Const
	OpSerial    // the next number of the count that belongs to At
	OpUnpaired  // counts a loss of that cause, which Fault describes
	OpSignal    // sends a signal to the current process, and is true if it could not
	OpOverride  // makes the current call fail with an error number
	OpExit      // with a status, if any
	OpCharge    // sets what OpCharged gives; nil stands for the host
	OpResult    // what an enter function returns
	OpWalk      // a walker's call of the WalkCall in Int
	OpKeep      // the span's call is to keep what it holds
	OpBeginHold // begins the hold of a span from one site to another, and gives its mark; Int is 1 if a goroutine holds
	OpEndHold   // (mark)
	OpLabel
	OpJump   // to Label, with Carried
	OpJumpIf // the same, if the truth of its argument equals Int
	// OpLoop runs Body at most Int times. The first iteration gets Carried as the parameters of
	// Label. A jump to Label starts the next iteration, and the last iteration always jumps
	// elsewhere. With a State, it runs Body for each entry of that map instead. After the last
	// one the list goes on, and the parameters keep their values.
	OpLoop
)

// Floats reports whether the op's nodes appear only as arguments, and never in a list.
func (op Op) Floats() bool { return op <= OpField }

// WaitsForPages reports whether the op's reads wait for a page, in a program that may sleep.
func (op Op) WaitsForPages() bool {
	return op == OpReadString || op == OpReadBuffer || op == OpCopy || op == OpPageIn
}

func (op Op) hasEffect() bool { return op >= OpSet }

// isVisible reports whether the op has an effect that shows outside the probe function.
func (op Op) isVisible() bool { return op >= OpSet && op <= OpExit }

// Walk visits nodes, and those in the bodies of their loops.
func Walk(nodes []*Node, visit func(*Node)) {
	for _, n := range nodes {
		visit(n)
		Walk(n.Body, visit)
	}
}

// Contains reports whether wanted holds for any of the nodes that Walk would visit.
func Contains(nodes []*Node, wanted func(*Node) bool) bool {
	return slices.ContainsFunc(nodes, func(n *Node) bool { return wanted(n) || Contains(n.Body, wanted) })
}
