package target

import "github.com/cilium/ebpf/btf"

// Variables finds the variables of user programs.
type Variables interface {
	// Variable returns the one that "[FILE:]NAME" means at a site. With no FILE, it looks in the
	// site's own file, and then in the target's program. If there is none, it fails with a
	// *diag.Error that has no span.
	Variable(at *Site, name string) (*Variable, error)
}

// A Variable is a symbol of a user program or library.
type Variable struct {
	File    Image
	Storage Storage
	// Slot and Offset lead to its address, in the way that Storage says. Slot is the address in
	// the file of a word that the dynamic linker fills in.
	Slot, Offset int64
	Size         int64
	// Type returns nil if there is no DWARF for it.
	Type func() btf.Type
}

// An Image has what a probe needs to find a file among the mappings of a process.
type Image struct {
	Path string
	// Inode, which has the low half of the inode's number, and Size identify the file. A device
	// would not, since overlayfs and btrfs show gtr another one than the kernel has in the inode.
	Inode uint32
	Size  int64
	// The file's first segment of code ends at the offset CodeEnd. An offset in that segment plus
	// CodeShift is an address in the file.
	CodeEnd, CodeShift int64
	PageSize           int64
	// UsesMusl says that its C library is musl, and not glibc.
	UsesMusl bool
}

// A Storage is one way to get from a file to a variable.
type Storage uint8

// The kinds of storage. All from InThreadBlock on are thread-local.
const (
	// Static is at the address Offset in the file.
	Static Storage = iota
	// Preemptible is at the address in Slot. A program may have its own copy of a library's
	// variable, which the library then uses too.
	Preemptible
	// InThreadBlock is at Offset from the thread pointer.
	InThreadBlock
	// InStaticBlock is at Offset plus the value of Slot from the thread pointer.
	InStaticBlock
	// InModuleBlock is at Offset in the thread's block for the module whose number is in Slot.
	InModuleBlock
	// ByDescriptor is at Offset from what the TLS descriptor at Slot describes.
	ByDescriptor
)
