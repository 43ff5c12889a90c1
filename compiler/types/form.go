package types

import "iter"

// A Copy is what deref makes: the bytes of some C data as they were in memory, with those that its
// pointers lead to. A probe only copies, and the host takes the bytes apart by the copy's Form.
//
// The copy starts with the pointer that was given to deref, and a word for a length. Every pointer
// that is followed, that one included, has an area further on. An area is a word that is 1 if the
// memory could be read, then that memory, and then the areas of the pointers in it.

// CopyHeader is the size of the pointer and the length with which a copy starts.
const CopyHeader = 2 * WordSize

// A FormKind says how a piece of C data becomes a value.
type FormKind string

// The kinds of form. Those from FormPointer on start with an address.
const (
	FormInteger FormKind = "integer"
	FormBool    FormKind = "bool"
	FormFloat   FormKind = "float"
	FormWide    FormKind = "wide"  // a number of more than 64 bits
	FormChars   FormKind = "chars" // a string that ends at its first NUL
	FormBytes   FormKind = "bytes"
	FormIP      FormKind = "ip"
	FormArray   FormKind = "array"
	FormStruct  FormKind = "struct" // or a union

	FormPointer FormKind = "pointer" // followed if it has an Element
	FormCode    FormKind = "code"    // a pointer to a function
	FormText    FormKind = "text"    // a pointer to a C string
	FormString  FormKind = "string"  // a pointer to bytes, and their number
	FormSlice   FormKind = "slice"   // a pointer to elements, and their number
)

// A Form describes a piece of C data in a Copy. Unlike a C type it has no cycles and refers to
// nothing else, so that a recording can store it.
type Form struct {
	Kind FormKind
	// Name and Offset are set for a struct's member. Offset and Width are in bits.
	Name   string `json:",omitempty"`
	Offset int    `json:",omitempty"`
	Width  int
	Signed bool   `json:",omitempty"`
	Names  *Names `json:",omitempty"` // of an enum
	// Count is the length of an array. For a text, a string or a slice, it is the most bytes or
	// elements that are copied.
	Count   int     `json:",omitempty"`
	Element *Form   `json:",omitempty"`
	Members []*Form `json:",omitempty"`

	// These are set by Measure, for the form and all that is in it or that it leads to.
	areas, reads, values int
}

// The limits on a Copy.
const (
	// MaxCopy is its size in a probe. A recording needs up to ten bytes for each eight, and has
	// 64 KiB for a record.
	MaxCopy = 48 << 10
	// MaxCopyReads bounds the pointers that a probe follows, each of which takes some code.
	MaxCopyReads = 256
	// MaxCopyDepth bounds deref's depth.
	MaxCopyDepth = 16
	// MaxHostCopy is its size in host code, and also bounds the number of values in any copy.
	MaxHostCopy = 4 << 20
)

// textOverread is how many bytes beyond its Count are read of a C string: one to tell whether it
// goes on, and one for the NUL that the kernel always writes.
const textOverread = 2

// Measure must be called on a copy's form before it is used. It reports whether the form is within
// MaxHostCopy and is consistent, which one from a damaged file may not be.
func (f *Form) Measure() bool { return f != nil && f.fits(0, 8*CopyHeader) }

func (f *Form) measure() bool {
	if f.Width < 0 || f.Width > 8*MaxHostCopy || f.Count < 0 || f.Count > MaxHostCopy || f.Element != nil && !f.Element.fits(0, 8*MaxHostCopy) {
		return false
	}
	f.areas, f.reads, f.values = 0, 0, 1
	add := func(part *Form, times int) {
		f.areas, f.reads, f.values = f.areas+times*part.areas, f.reads+times*part.reads, f.values+times*part.values
	}
	for _, member := range f.Members {
		if member == nil || f.Kind != FormStruct || !member.fits(member.Offset, f.Width) {
			return false
		}
		add(member, 1)
	}
	if f.Element != nil {
		add(f.Element, f.elements())
	}
	if size, isFollowed := f.Reach(); isFollowed {
		f.areas, f.reads = f.areas+WordSize+RoundUp(size), f.reads+1
	}
	return f.isSound() && f.areas <= MaxHostCopy && f.values <= MaxHostCopy
}

// fits measures a form, and reports whether it can lie at an offset within so many bits.
func (f *Form) fits(offset, room int) bool {
	isBitfield := f.Kind == FormInteger || f.Kind == FormBool
	return f.measure() && offset >= 0 && offset <= room-f.Width && (isBitfield || offset%8 == 0 && f.Width%8 == 0)
}

func (f *Form) isSound() bool {
	const word = 8 * WordSize
	if f.Element != nil && f.Element.Width%8 != 0 {
		return false
	}
	switch f.Kind {
	case FormArray:
		return f.Element != nil && f.Count*f.Element.Width == f.Width
	case FormSlice:
		return f.Element != nil && f.Width >= 2*word
	case FormPointer:
		return f.Width == word
	}
	switch f.Kind {
	case FormInteger, FormBool:
		return f.Element == nil && 0 < f.Width && f.Width <= word
	case FormFloat:
		return f.Element == nil && (f.Width == word/2 || f.Width == word)
	case FormCode, FormText:
		return f.Element == nil && f.Width == word
	case FormString:
		return f.Element == nil && f.Width >= 2*word
	}
	return f.Element == nil
}

func (f *Form) elements() int {
	if f.Kind == FormPointer {
		return 1
	}
	return f.Count
}

// Reach returns the most bytes that are copied from where the form points, if it is a pointer that
// is followed.
func (f *Form) Reach() (size int, isFollowed bool) {
	switch {
	case f.Kind == FormText:
		return f.Count + textOverread, true
	case f.Kind == FormString:
		return f.Count, true
	case f.Kind != FormArray && f.Element != nil:
		return f.elements() * f.Element.Width / 8, true
	}
	return 0, false
}

// CopySize returns the size of the Copy whose first pointer has this form.
func (f *Form) CopySize() int { return CopyHeader + f.areas }

// A Part is a form at its place in a Copy.
type Part struct {
	*Form
	// Bit is where its data starts, and Area where its areas do, in bytes.
	Bit, Area int
}

// Root returns the first pointer of the Copy that has this form.
func (f *Form) Root() Part { return Part{f, 0, CopyHeader} }

// Target returns where the memory that a pointer leads to is copied.
func (p Part) Target() int { return p.Area + WordSize }

// Inside returns the members of a struct, the elements of an array, or those that a pointer leads to.
func (p Part) Inside() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		bit, area := p.Bit, p.Area
		for _, member := range p.Members {
			if !yield(Part{member, bit + member.Offset, area}) {
				return
			}
			area += member.areas
		}
		if size, isFollowed := p.Reach(); isFollowed {
			bit, area = 8*p.Target(), p.Target()+RoundUp(size)
		}
		for i := 0; p.Element != nil && i < p.elements() && yield(Part{p.Element, bit, area}); i++ {
			bit, area = bit+p.Element.Width, area+p.Element.areas
		}
	}
}

// Walk visits a part and all those inside it. A pointer comes before what it leads to.
func (p Part) Walk(visit func(Part)) {
	visit(p)
	for inner := range p.Inside() {
		inner.Walk(visit)
	}
}

// Unit returns the size of one of the elements whose number follows the pointer, or 0 if it has no
// such number.
func (f *Form) Unit() int {
	switch f.Kind {
	case FormString:
		return 1
	case FormSlice:
		return f.Element.Width / 8
	}
	return 0
}
