package sysdecode

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// ErrNotSnapshot is the error for a string that syscall.capture() did not make.
var ErrNotSnapshot = errors.New("it is not a result of syscall.capture()")

// A snapshot is a parsed result of syscall.capture(). The zero snapshot stands for none.
type snapshot struct {
	header string
	pieces []piece
}

type piece struct {
	address               uint64
	tag                   target.PieceTag // without its flags
	bytes                 string
	truncated, unreadable bool
}

// integer returns the unsigned integer in the first size bytes of b.
func integer(b string, size int) (v uint64) {
	for i := size - 1; i >= 0; i-- {
		v = v<<8 | uint64(b[i])
	}
	return v
}

// parse reads text into s, and reuses the memory that s has. An empty text stands for no snapshot.
func (s *snapshot) parse(text string) error {
	s.header, s.pieces = "", s.pieces[:0]
	if text == "" {
		return nil
	}
	if len(text) < target.SnapshotPieces || target.ABI(text[target.SnapshotABI]) > target.ARM64 {
		return ErrNotSnapshot
	}
	s.header, text = text[:target.SnapshotPieces], text[target.SnapshotPieces:]
	for text != "" {
		if len(text) < target.PieceBytes {
			return ErrNotSnapshot
		}
		length, tag := int(integer(text[target.PieceLength:], 4)), target.PieceTag(text[target.PieceTagAt])
		size := target.PieceBytes + (length+7)&^7
		if size > len(text) {
			return ErrNotSnapshot
		}
		s.pieces = append(s.pieces, piece{
			address: integer(text, 8), tag: tag &^ (target.PieceIsTruncated | target.PieceIsUnreadable), bytes: text[target.PieceBytes:][:length],
			truncated: tag&target.PieceIsTruncated != 0, unreadable: tag&target.PieceIsUnreadable != 0,
		})
		text = text[size:]
	}
	return nil
}

func (s *snapshot) exists() bool      { return s.header != "" }
func (s *snapshot) returned() bool    { return s.exists() && s.header[target.SnapshotReturned] != 0 }
func (s *snapshot) abi() *abi         { return abiOf(target.ABI(s.header[target.SnapshotABI])) }
func (s *snapshot) number() int       { return int(int32(integer(s.header[target.SnapshotNumber:], 4))) }
func (s *snapshot) result() int64     { return int64(integer(s.header[target.SnapshotResult:], 8)) }
func (s *snapshot) registers() string { return s.header[target.SnapshotArguments:] }

// find returns the longest readable piece with a tag and an address, or nil.
func (s *snapshot) find(tag target.PieceTag, address uint64) (found *piece) {
	for i := range s.pieces {
		if p := &s.pieces[i]; p.address == address && p.tag == tag && !p.unreadable && (found == nil || len(p.bytes) > len(found.bytes)) {
			found = p
		}
	}
	return found
}

// all returns the pieces that have a tag.
func (s *snapshot) all(tag target.PieceTag) (pieces []piece) {
	for _, p := range s.pieces {
		if p.tag == tag {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// A Thread is a thread in a system call, as host code can see it.
type Thread struct {
	ABI    target.ABI
	Number int
	// Registers has the six arguments, the result and the stack pointer.
	Registers [target.ZeroRegister]uint64
	// Read copies the memory at an address, as far as that is readable, and returns how many bytes it copied.
	Read func(to []byte, address uint64) int
	// File says what a descriptor refers to. Its path is "" if it is not open.
	File func(fd int) File
}

// A File is what a descriptor refers to.
type File struct {
	Path    string // for a socket, the name of its protocol
	Deleted bool
	PID     int // of a pidfd
	// Socket is the inode of a socket. An internet socket also has addresses.
	Socket        uint64
	Local, Remote netip.AddrPort
}

// piece returns the bytes of the file's PieceOfDescriptor.
func (f File) piece() string {
	about := make([]byte, target.DescriptorPath)
	put := func(offset int, word uint64) { binary.LittleEndian.PutUint64(about[offset:], word) }
	if put(target.DescriptorPID, uint64(f.PID)); f.Deleted {
		put(target.DescriptorDeleted, 1)
	}
	if f.Socket != 0 {
		put(target.DescriptorMagic, target.SocketMagic)
		put(target.DescriptorInode, f.Socket)
	}
	if f.Local.IsValid() {
		family, local, remote := unix.AF_INET, target.DescriptorLocal4, target.DescriptorRemote4
		if f.Local.Addr().Is6() {
			family, local, remote = unix.AF_INET6, target.DescriptorLocal6, target.DescriptorRemote6
		}
		put(target.DescriptorFamily, uint64(family))
		put(target.DescriptorLocalPort, uint64(f.Local.Port()))
		binary.BigEndian.PutUint16(about[target.DescriptorRemotePort:], f.Remote.Port())
		copy(about[local:], f.Local.Addr().AsSlice())
		copy(about[remote:], f.Remote.Addr().AsSlice())
	}
	return string(about) + f.Path
}

// Capture makes the snapshot that syscall.capture() would make in the thread. It carries out the same steps.
func (t Thread) Capture(options target.ReadOptions) string {
	const room = 4096
	le, out := binary.LittleEndian, make([]byte, target.SnapshotPieces, room)
	le.PutUint32(out[target.SnapshotNumber:], uint32(t.Number))
	if out[target.SnapshotABI] = byte(t.ABI); options.Returned {
		out[target.SnapshotReturned] = 1
	}
	var registers [target.ReadRegisters]uint64
	copy(registers[:], t.Registers[:])
	for i, word := range t.Registers[:target.StackRegister] {
		le.PutUint64(out[target.SnapshotArguments+8*i:], word)
	}
	add := func(address uint64, tag target.PieceTag, bytes string) {
		out = append(le.AppendUint32(le.AppendUint32(le.AppendUint64(out, address), uint32(len(bytes))), uint32(tag)), bytes...)
		out = append(out, make([]byte, -len(out)&7)...)
	}
	read := func(address, size uint64) string {
		to := make([]byte, size)
		return string(to[:t.Read(to, address)])
	}

	p := planner{abi: abiOf(t.ABI), ReadOptions: options}
	p.plan(p.abi.call(t.Number))
	for next, turn := 0, 0; next < len(p.steps) && turn < target.MaxSteps && len(out)+target.PieceBytes < room; turn++ {
		step := p.steps[next]
		next++
		base, limit := registers[step.Base], uint64(step.Limit)
		address, size := base+uint64(step.Offset), min(uint64(uint32(registers[step.Count]))*uint64(step.Scale), limit)
		switch left := uint64(room - target.PieceBytes - len(out)); step.Op {
		case target.ReadJumpIfEqual, target.ReadJumpUnlessEqual:
			if equal := uint32(base)&step.Scale == uint32(step.Offset); equal == (step.Op == target.ReadJumpIfEqual) {
				next = int(step.Limit)
			}
		case target.ReadSet:
			registers[step.To] = address + size
		case target.ReadLoad:
			registers[step.To] = unreadableWord
			if bytes := read(address, limit); len(bytes) == int(limit) {
				registers[step.To] = integer(bytes, len(bytes))
			}
		case target.ReadMemory:
			if bytes := read(address, min(size, left)); bytes != "" || size == 0 {
				add(address, target.PieceOfMemory, bytes)
			}
		case target.ReadString:
			tag := target.PieceTag(step.To)
			text, _, ends := strings.Cut(read(address, min(limit, left)), "\x00")
			if !ends && text == "" {
				tag |= target.PieceIsUnreadable
			} else if !ends {
				tag |= target.PieceIsTruncated
			}
			add(address, tag, text)
		case target.ReadDescriptor:
			if file := t.File(int(int32(address))); file.Path != "" && uint64(target.DescriptorPath+len(file.Path)) <= left {
				add(uint64(int32(address)), target.PieceOfDescriptor, file.piece())
			}
		}
	}
	return string(out)
}
