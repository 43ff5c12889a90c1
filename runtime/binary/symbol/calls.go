package symbol

import (
	"debug/elf"
	"slices"
)

// MayCall reports whether the file's code may call any of some functions of the C library's or Go's.
func (b *Binary) MayCall(functions ...string) bool {
	// In a static program or a Go program, the linker keeps a function only if something calls it.
	_, isDynamic := b.SegmentOfType(elf.PT_INTERP)
	hasOwn := !b.IsLibrary() && !isDynamic || b.HasGo()
	return hasOwn && b.IsStripped() || slices.ContainsFunc(functions, func(name string) bool {
		return b.Imports(name) || hasOwn && len(b.Linked(name)) > 0
	})
}
