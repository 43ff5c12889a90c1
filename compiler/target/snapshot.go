package target

// A snapshot is the string that syscall.capture() makes: a system call's registers, and the pieces
// of memory that they point to. Which pieces those are differs from call to call. So that one
// small program can serve all calls, it follows a table of steps, which the host makes from its
// description of each call.
//
// Recordings hold snapshots, so their layout must stay readable. That of the steps may change.

// The offsets in a snapshot's header. Each is that of a 64-bit word, unless it says otherwise.
const (
	SnapshotNumber    = 0 // 32 bits
	SnapshotABI       = 4 // 8 bits
	SnapshotReturned  = 5 // 8 bits: 1 if the snapshot was taken at the return
	SnapshotArguments = 8 // six words
	SnapshotResult    = 56
	// SnapshotPieces is where the pieces start. Each starts at a multiple of 8.
	SnapshotPieces = 64
)

// An ABI is a set of system calls, with their numbers and the layouts of their structs.
type ABI uint8

// The ABIs. That of an architecture's 32-bit programs follows its own.
const (
	AMD64 ABI = iota
	I386
	ARM64
)

// ABI returns the ABI of the architecture's 64-bit programs.
func (a *Arch) ABI() ABI {
	if a.Name == "arm64" {
		return ARM64
	}
	return AMD64
}

// The offsets in a piece.
const (
	PieceAddress = 0  // a word; for a PieceOfDescriptor, the descriptor's number
	PieceLength  = 8  // 32 bits
	PieceTagAt   = 12 // 32 bits
	PieceBytes   = 16
)

// A PieceTag says what a piece is.
type PieceTag uint8

// The tags. The last two are flags that the tag of a string may have.
const (
	PieceOfMemory PieceTag = iota
	PieceOfString
	// The pieces of an exec's arguments are in order. If the list is whole, the last has the address 0.
	PieceOfArgument
	// After an exec, its arguments are gone. These two are the copies on the new program's stack.
	PieceOfNewArgument
	PieceOfProgramName
	PieceOfDescriptor

	PieceIsTruncated  PieceTag = 0x40
	PieceIsUnreadable PieceTag = 0x80
)

// The offsets in the bytes of a PieceOfDescriptor. Those from the family to the path are for
// a socket, and other files use two of their words. The remote port and the addresses are in network byte order.
const (
	DescriptorInode      = 0
	DescriptorMagic      = 8 // of its file system
	DescriptorFamily     = 16
	DescriptorLocalPort  = 24
	DescriptorRemotePort = 32
	DescriptorLocal4     = 40
	DescriptorRemote4    = 48
	DescriptorLocal6     = 56
	DescriptorRemote6    = 72
	DescriptorPath       = 88

	DescriptorPID     = DescriptorFamily    // of a pidfd; 0 if its process is gone
	DescriptorDeleted = DescriptorLocalPort // 1 if the file has lost the name in its path
)

// The magic numbers of the file systems whose files have no path.
const (
	SocketMagic    = 0x534f434b
	NamespaceMagic = 0x6e736673
	PidfdMagic     = 0x50494446
	AnonymousMagic = 0x09041934 // which had the pidfds before Linux 6.9
)

// PidfdName stands for the path of a pidfd.
const PidfdName = "[pidfd]"

// ReadOptions are the choices that shape the steps.
type ReadOptions struct {
	// Returned says that the steps run at a call's return, and so read its outputs too.
	Returned bool
	// Bytes is how much to read of each buffer of data.
	Bytes int
	// Paths says to describe each descriptor.
	Paths bool
}

// The steps work on registers of 64 bits. The first six start with the call's arguments.
const (
	ResultRegister = 6
	StackRegister  = 7
	ZeroRegister   = 8
	ReadRegisters  = 32
)

const (
	// FirstSteps is how many steps at the start of the table are where the calls begin. A call
	// begins at twice its number, plus 1 in a 32-bit program. Larger numbers begin at the last.
	FirstSteps = 1024
	// MaxSteps is how many steps run for one snapshot at most.
	MaxSteps = 2048
)

// A ReadOp is what a step does.
type ReadOp uint8

// The operations. A step's address is the register Base plus Offset. Its size is the low 32 bits
// of the register Count, times Scale, but at most Limit.
const (
	ReadStop ReadOp = iota
	// The jumps go to the step Limit, depending on whether the bits Scale of Base equal Offset.
	ReadJumpIfEqual
	ReadJumpUnlessEqual
	ReadSet         // stores the address plus the size in the register To
	ReadLoad        // stores the Limit bytes at the address in the register To, or -1 if they are unreadable
	ReadProgramName // stores the address of the running program's name in the register To
	ReadMemory      // adds a piece with the bytes at the address, unless they are unreadable
	ReadString      // adds a piece with the tag To, and at most Limit bytes of the string at the address
	ReadDescriptor  // adds a piece for the descriptor whose number is the address, if that is open
)

// A ReadStep is one row of the table.
type ReadStep struct {
	Op              ReadOp
	Base, Count, To uint8
	Offset          int32
	Scale, Limit    uint32
}

// The offsets of a ReadStep's fields in the table, and its size.
const (
	StepOp, StepBase, StepCount, StepTo = 0, 1, 2, 3
	StepOffset, StepScale, StepLimit    = 4, 8, 12
	StepSize                            = 16
)
