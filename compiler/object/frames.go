package object

import "gtr/compiler/types"

// A Frame is a place in code, as one word. With its top bit set it is a kernel
// address. Otherwise it is a code number and an offset in that code, which mean
// the same in every process, and still do when the process has gone.
type Frame uint64

// A Code is the number of a file, or of a part of one process's anonymous memory.
// One below CodeVDSO is no number: its frames are addresses at which nothing was mapped.
type Code uint32

// The parts of a user frame.
const (
	FrameOffsetBits = 40
	// FrameReturns marks a return address. The call is at the byte before it.
	FrameReturns Frame = 1 << 62
)

// The code numbers.
const (
	CodeVDSO Code = 1 << (48 - FrameOffsetBits)
	codeMark      = CodeVDSO + 1
	// The host numbers the files that it comes to first, and programs the others.
	FirstHostCode    = codeMark + 1
	FirstProgramCode = Code(MaxCodes)
	// CodeAnonymous is set in the number of memory that is no file's. The offsets in
	// it are the low bits of addresses.
	CodeAnonymous Code = 1 << 21

	// MaxCodes is how many numbers each side can give. None is given twice.
	MaxCodes = 1 << 20
	// MaxKeys is how many files and anonymous regions can have a number at one time.
	MaxKeys = 1 << 16
)

// FrameIncomplete ends a stack that could not be followed to its outermost frame.
const FrameIncomplete = Frame(codeMark) << FrameOffsetBits

// Frame returns the frame at an offset in the code.
func (c Code) Frame(offset uint64) Frame { return Frame(c)<<FrameOffsetBits | Frame(offset) }

// InKernel reports whether the frame is a kernel address.
func (f Frame) InKernel() bool { return int64(f) < 0 }

// Code returns a user frame's code number.
func (f Frame) Code() Code { return Code(f &^ FrameReturns >> FrameOffsetBits) }

// Offset returns where a user frame is in its code.
func (f Frame) Offset() uint64 { return uint64(f) & (1<<FrameOffsetBits - 1) }

// A CodeKey is what programs know a file or an anonymous region by.
//
// The CodeNumbers map is a hash from it to a Code. Programs add to it, and the host
// deletes what has gone. The host runs the identifier's program on two words: an
// address at which it has mapped a file itself, and the number that the file is to
// get if it has none.
type CodeKey [2]uint64

// The offsets of the 64-bit words in the CodeState map, which is one mapped value.
const (
	CodePageShift     = iota * types.WordSize // set by the host
	CodeIdentified                            // the number of the file that the identifier was last shown, or 0
	CodeIdentifiedKey                         // its CodeKey, of two words
	_
	CodesGiven // by programs
	CodeCaches // from here on, the programs' own
)

// A program that gives a number writes a record to the ring CodeSightings. These
// are the offsets of its 64-bit words, and then of the file's name.
const (
	SightingCode = iota * types.WordSize
	SightingPID
	SightingUID
	SightingStart      // of the mapping
	SightingExecutable // not 0 if the mapping is
	SightingKey        // of two words
	_
	SightingName
	SightingSize = SightingName + 96
)

// The same ring gets a note of each instruction in a file that becomes part of a
// result, so that the host can name it before it closes the file. A note may repeat.
const (
	NoteFrame = iota * types.WordSize // without FrameReturns
	NotePID
	NoteSize
)

// The UnwindTables map is a hash of the nodes of one search tree for each file. A
// key is a Code in its high half and the node's index in its low half. The root has
// index 0, and is stored last. A node is NodeRows ascending file offsets and then as
// many Rules, all of 32 bits; a rule holds from its offset up to the next.
const (
	NodeRows = 110
	// NodeSize has room for an index as the verifier sees it. With the hash's own
	// header, it just fits one of the kernel's 1 KB allocations.
	NodeSize = 4*NodeRows + 512 + types.WordSize
	MaxNodes = 1 << 17
	// TableLevels is enough for a tree of MaxNodes.
	TableLevels = 4
)

// A Rule says how to get from a frame to its caller's. Most give the frame's base,
// which is the caller's stack pointer and has the return address just below it.
// A slot is a number of words below the base, or 0 for a register that is not saved.
type Rule uint32

// The kinds of Rule, in its low bits.
const (
	RuleFromSP    Rule = iota + 1 // the base is Words above the stack pointer
	RuleFromFP                    // or above the frame pointer; if that is 0, the stack ends
	RuleFromBX                    // or above rbx
	RuleThroughSP                 // the base is a word more than what is stored Words above the stack pointer
	RuleThroughFP                 // the base is stored Words below the frame pointer, which points to its old value
	RuleInLink                    // nothing is on the stack, and the return address is in lr, or in rdi
	RuleSignal                    // the stack pointer points to a ucontext
	RuleOutermost                 // there is no caller
	RuleUnknown                   // there is a caller, but programs cannot find it
	RuleFrameless                 // the frame pointer is not this code's own, so it leads past the caller
	RuleNode                      // look in the node whose index is above the kind
)

// The fields of a Rule.
const (
	RuleKindBits   = 4
	RuleFPSlotBits = 5
	RuleBXSlotBits = 4

	RuleFPSlotShift = RuleKindBits
	RuleBXSlotShift = RuleFPSlotShift + RuleFPSlotBits
	RuleWordsShift  = RuleBXSlotShift + RuleBXSlotBits
)

// RuleFramePointer is for code that keeps a chain of frame pointers.
const RuleFramePointer = RuleFromFP | 2<<RuleFPSlotShift | 2<<RuleWordsShift

// RuleAtEntry returns the rule at a function's first instruction, where a call
// has pushed that many bytes.
func RuleAtEntry(returnAddressSize int64) Rule {
	if returnAddressSize == 0 {
		return RuleInLink
	}
	return RuleFromSP | 1<<RuleWordsShift
}
