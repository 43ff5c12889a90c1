package object

import "gtr/compiler/types"

// A Frame is a place in code, as one word. If its top bit is set, it is a kernel address. Otherwise
// it is a code number and an offset in that code. That form means the same in every process, and
// stays valid after the process has exited.
type Frame uint64

// A Code is the number that identifies a file, a region of one process's anonymous memory, or a
// function of a language runtime. A value below CodeVDSO is not a code number: such a frame is a
// plain address at which nothing was mapped.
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
	// The host numbers the files that it sees first, from FirstHostCode. Programs number the
	// others, from FirstProgramCode.
	FirstHostCode    = codeMark + 1
	FirstProgramCode = Code(MaxCodes)
	// CodeAnonymous is a flag in the number of memory that belongs to no file. The offsets in such
	// memory are the low bits of addresses.
	CodeAnonymous Code = 1 << 21

	// MaxCodes is how many numbers the host can assign, and also how many programs can. No number
	// is reused.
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

// A CodeKey is the key by which programs identify a file or an anonymous region.
//
// The CodeNumbers map is a hash from a CodeKey to a Code. Programs add entries to it, and the host
// deletes those that are no longer in use. To look up a file, the host runs the program from
// compiler.CompileIdentifier with two words: an address at which the host has mapped that file, and
// the number to assign if the file has none.
type CodeKey [2]uint64

// The offsets of the 64-bit words in the CodeState map, which is one mapped value.
const (
	CodePageShift     = iota * types.WordSize // set by the host
	CodeIdentified                            // the number of the file that the identifier program last looked up, or 0
	CodeIdentifiedKey                         // its CodeKey, of two words
	_
	CodesGiven      // how many numbers programs have assigned
	FunctionsGiven  // and how many of them walkers have asked for
	CodeHasRuntimes // the host sets it to 1 when it first stores something in the Runtimes map
	CodeBreaks      // the first of BreakSlots words
	// CodeCaches is where the programs' caches start.
	CodeCaches = CodeBreaks + BreakSlots*types.WordSize
)

// BrokenWalk describes the loss of a stack in which a caller could not be found. The remedy depends on the code in
// which that happened. So a program stores that Code in the word of CodeBreaks that its low bits select.
const (
	BrokenWalk = "the way to a caller could not be found"
	BreakSlots = 16
	// BrokeByFramePointer is set in that word if the walk had only a frame pointer to go by.
	BrokeByFramePointer = 1 << 32
)

// A program that assigns a code number reports it in a record on the ring CodeReports. These are
// the offsets of the record's 64-bit words, and then of the file's name.
const (
	ReportCode = iota * types.WordSize
	ReportPID
	ReportUID
	ReportStart      // of the mapping
	ReportExecutable // not 0 if the mapping is executable
	ReportKey        // of two words
	_
	ReportName
	ReportSize = ReportName + 96
)

// The same ring gets a note for each instruction in a file that appears in a result, so that the
// host can look up its name before it closes the file. A note may come more than once.
const (
	NoteFrame = iota * types.WordSize // without FrameReturns
	NotePID
	NoteSize
)

// The UnwindTables map is a hash that holds the nodes of one search tree for each file. A key has a
// Code in its high half and the node's index in its low half. The root has index 0, and the host
// stores it last. A node is NodeRows ascending file offsets followed by as many Rules, each of 32
// bits. A rule applies from its offset up to the next one.
const (
	NodeRows = 110
	// NodeSize includes padding, since the verifier knows only the mask of an index. Together with
	// the hash map's own header, a node just fits one of the kernel's 1 KB allocations.
	NodeSize = 4*NodeRows + 512 + types.WordSize
	MaxNodes = 1 << 17
	// TableLevels is enough for a tree of MaxNodes.
	TableLevels = 4
)

// A Rule says how to get from a frame to its caller's frame. Most rules give the frame's base,
// which is the caller's stack pointer. The return address is just below the base. A rule's slots
// say where registers are saved, as a number of words below the base, or 0 for a register that is
// not saved. "Words" below is the distance in the rule's top bits.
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
	RuleFrameless                 // the code keeps no frame pointer, so following it skips the caller
	RuleNode                      // continue in the node whose index is in the bits above the kind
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

// RuleAtEntry returns the rule at a function's first instruction, on an architecture where a call
// pushes returnAddressSize bytes.
func RuleAtEntry(returnAddressSize int64) Rule {
	if returnAddressSize == 0 {
		return RuleInLink
	}
	return RuleFromSP | 1<<RuleWordsShift
}
