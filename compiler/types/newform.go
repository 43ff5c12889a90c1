package types

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// A FormRequest asks for the Form of a Copy.
type FormRequest struct {
	// Target is what the first pointer points to. With Slice, it points to several of those, and
	// their number follows it.
	Target btf.Type
	Slice  bool
	// Depth is how many pointers in a row are followed after the first.
	Depth int
	// InProbe says that the limits of a probe apply.
	InProbe bool
}

const (
	// CopiedText is the most bytes that are copied of a string, if there is room.
	CopiedText = 256
	// copiedElements is the most elements that are copied of a Go slice.
	copiedElements = 16
)

// NewForm returns the form of a copy. complete finds the definition of a struct that is only
// declared. If the copy would be too large, it takes less of each string, and in the end leaves
// them as addresses. It fails with a *diag.Error that has no span.
func NewForm(r FormRequest, complete func(btf.Type) btf.Type) (*Form, error) {
	size, reads := MaxHostCopy, MaxHostCopy
	if r.InProbe {
		size, reads = MaxCopy, MaxCopyReads
	}
	for _, text := range []int{CopiedText, CopiedText / 4, 0} {
		b := formBuilder{complete: complete, text: text, left: size}
		root := &Form{Kind: FormPointer, Width: 8 * WordSize, Element: b.form(complete(r.Target), "", r.Depth)}
		if r.Slice {
			root.Kind, root.Width, root.Count = FormSlice, 2*root.Width, copiedElements
		}
		if root.Element == nil && b.left >= 0 {
			return nil, &diag.Error{
				Message: fmt.Sprintf("deref cannot copy %s, whose contents are not known", CName(r.Target)),
				Hint:    `give the pointer a type, as in cast("struct name *", p); cdef declares one`,
			}
		}
		if b.left >= 0 && root.Measure() && root.CopySize() <= size && root.reads <= reads {
			return root, nil
		}
	}
	problem := &diag.Error{Message: fmt.Sprintf("a copy of %s to depth %d takes more than %d KiB", CName(r.Target), r.Depth, size>>10), Hint: "deref only the members that you need"}
	if r.Depth > 0 {
		problem.Hint = "give a smaller depth, or " + problem.Hint
	}
	if r.Depth > 0 && r.InProbe {
		problem.Message += fmt.Sprintf(", or follows more than %d pointers", reads)
	}
	return nil, problem
}

type formBuilder struct {
	complete func(btf.Type) btf.Type
	text     int
	// left is how many more forms may be made. Their number can grow exponentially with the depth.
	left int
}

// form returns nil for a type that has no value to show, such as void or an array of no length.
func (b *formBuilder) form(t btf.Type, name string, depth int) *Form {
	size, err := btf.Sizeof(t)
	if b.left--; err != nil || b.left < 0 {
		return nil
	}
	f := &Form{Width: 8 * size}
	if isIPAddress(t, name, size) {
		f.Kind = FormIP
		return f
	}
	switch under := btf.UnderlyingType(t).(type) {
	case *btf.Int, *btf.Enum:
		scalar, fits := ScalarOf(t)
		f.Kind, f.Signed, f.Names = FormInteger, scalar.Signed, NamesOf(t)
		if scalar.Bool {
			f.Kind = FormBool
		} else if !fits {
			f.Kind = FormWide
		}
	case *btf.Float:
		if f.Kind = FormFloat; !IsFloat(t) {
			f.Kind = FormWide
		}
	case *btf.Pointer:
		b.pointer(f, under.Target, depth)
	case *btf.Array:
		f.Kind = [...]FormKind{NotBytes: FormArray, Chars: FormChars, Bytes: FormBytes}[ByteClassOf(under.Type)]
		if f.Kind == FormArray {
			if f.Count, f.Element = int(under.Nelems), b.form(under.Type, "", depth); f.Element == nil {
				return nil
			}
		}
	case *btf.Struct, *btf.Union:
		b.compound(f, t, depth)
		return f
	}
	if size == 0 {
		return nil
	}
	return f
}

// isIPAddress recognises the structs for addresses, and the kernel's fields such as __be32 saddr.
func isIPAddress(t btf.Type, name string, size int) bool {
	switch btf.UnderlyingType(t).TypeName() {
	case "in_addr":
		return size == 4
	case "in6_addr":
		return size == 16
	}
	return btf.QualifiedType(t).TypeName() == "__be32" && strings.Contains(name, "addr")
}

func (b *formBuilder) pointer(f *Form, target btf.Type, depth int) {
	_, isCode := btf.UnderlyingType(target).(*btf.FuncProto)
	switch f.Kind = FormPointer; {
	case isCode:
		f.Kind = FormCode
	case ByteClassOf(target) == Chars && b.text > 0:
		f.Kind, f.Count = FormText, b.text
	case ByteClassOf(target) == NotBytes && depth > 0: // One byte of a buffer would tell nothing.
		f.Element = b.form(b.complete(target), "", depth-1)
	}
}

func (b *formBuilder) compound(f *Form, t btf.Type, depth int) {
	if sequence, is := SequenceOf(t); is && sequence.Data == 0 && sequence.Length == 8*WordSize {
		if ByteClassOf(sequence.Element) != NotBytes && b.text > 0 {
			f.Kind, f.Count = FormString, b.text
		} else if depth > 0 {
			if f.Element = b.form(sequence.Element, "", depth-1); f.Element != nil {
				f.Kind, f.Count = FormSlice, copiedElements
			}
		}
		if f.Kind != "" {
			return
		}
	}
	f.Kind = FormStruct
	places := map[string]int{}
	for _, m := range Members(t) {
		member := b.form(m.Type, m.Name, depth)
		if member == nil {
			continue
		}
		member.Name, member.Offset, member.Width = m.Name, int(m.Offset), cmp.Or(int(m.BitfieldSize), member.Width)
		if m.BitfieldSize > 0 && member.Kind != FormBool { // Its type may be a wide one, or that of an address.
			member.Kind = FormInteger
		}
		// In C++ a member hides those of the same name in its base classes, which come later. An
		// empty one does not, or the deleter of a unique_ptr would hide its pointer.
		switch earlier, isTaken := places[m.Name]; {
		case !member.isSound() || member.Offset+member.Width > f.Width: // The description is damaged.
		case !isTaken:
			places[m.Name], f.Members = len(f.Members), append(f.Members, member)
		case f.Members[earlier].Kind == FormStruct && f.Members[earlier].Members == nil:
			f.Members[earlier] = member
		}
	}
}
