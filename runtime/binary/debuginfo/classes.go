package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// needsAddress reports whether a parameter or result is passed by its address. The Itanium C++
// ABI requires that of a class that is "non-trivial for the purposes of calls". clang records
// this in DW_AT_calling_convention. GCC does not, so gtr works it out from the class's
// members.
func (d *debugData) needsAddress(e *dwarf.Entry) bool {
	budget := 4096 // how many types to visit at most
	return d.isNonTrivial(e, &budget)
}

func (d *debugData) isNonTrivial(e *dwarf.Entry, budget *int) bool {
	const byReference, byValue, inClass = 4, 5, 1
	offset, typed := e.Val(dwarf.AttrType).(dwarf.Offset)
	class := d.entry(offset)
	if *budget--; !typed || class == nil || *budget < 0 || d.languageOf(d.unitOf(class).Entry) != languageCPlusPlus {
		return false
	}
	switch convention := numberOf(class, dwarf.AttrCalling); {
	case slices.Contains([]dwarf.Tag{dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagArrayType}, class.Tag):
		return d.isNonTrivial(class, budget)
	case !isCompound(class.Tag) || convention == byValue:
		return false
	// GCC defines a class that has a vtable only in the unit that emits the vtable, so a bare
	// declaration suggests such a class.
	case convention == byReference || class.Val(dwarf.AttrDeclaration) != nil:
		return true
	}
	name, _, _ := strings.Cut(nameOf(class), "<")
	deleted, kept := 0, 0
	for _, part := range d.children(class) {
		isWritten := part.Val(dwarf.AttrArtificial) == nil && numberOf(part, dwarf.AttrDefaulted) != inClass && part.Val(dwarf.AttrDeleted) == nil
		switch {
		case numberOf(part, dwarf.AttrVirtuality) != 0:
			return true
		case part.Tag == dwarf.TagInheritance, part.Tag == dwarf.TagMember && part.Val(dwarf.AttrDeclaration) == nil:
			if d.isNonTrivial(part, budget) {
				return true
			}
		case part.Tag != dwarf.TagSubprogram:
		case nameOf(part) == "~"+name && isWritten:
			return true
		case nameOf(part) != name || !d.isCopyConstructor(part, class):
		case isWritten:
			return true
		case part.Val(dwarf.AttrDeleted) != nil:
			deleted++
		default:
			kept++
		}
	}
	return deleted > 0 && kept == 0
}

// isCopyConstructor reports whether a constructor's only parameter is a reference to its own
// class. That includes move constructors.
func (d *debugData) isCopyConstructor(constructor, class *dwarf.Entry) bool {
	formals := slices.DeleteFunc(d.formals(constructor), func(e *dwarf.Entry) bool { return e.Val(dwarf.AttrArtificial) != nil })
	if len(formals) != 1 {
		return false
	}
	for e, isReference, step := formals[0], false, 0; step < maxOrigins; step++ {
		offset, _ := e.Val(dwarf.AttrType).(dwarf.Offset)
		if e = d.entry(offset); e == nil || e.Tag == dwarf.TagPointerType || isCompound(e.Tag) {
			return e != nil && isReference && nameOf(e) == nameOf(class)
		}
		isReference = isReference || e.Tag == dwarf.TagReferenceType || e.Tag == dwarf.TagRvalueReferenceType
	}
	return false
}
