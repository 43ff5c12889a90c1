package types

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/cilium/ebpf/btf"
)

// A Display says how text shows an argument whose plain value would mean little to a reader.
// Handlers and JSON still get the plain value.
type Display struct {
	As Notation
	// Names is set for AsName.
	Names *Names `json:",omitempty"`
}

// A Notation is one way to show a value.
type Notation string

// The notations.
const (
	AsName   Notation = "name"
	AsIP     Notation = "ip"     // 4 or 16 bytes, or an integer in network byte order
	AsSocket Notation = "socket" // the bytes of a sockaddr_in or a sockaddr_in6
	AsMAC    Notation = "mac"
	AsCode   Notation = "code" // an address in the kernel, by its symbol
)

// Names gives names to the values of an integer, or to some of its bits.
type Names struct {
	// Mask has the bits that are named.
	Mask  int64
	Items []Name
	// Flags says that each item stands for a set of bits, and that the names of all those that are
	// set are joined by Separator. Otherwise an item stands for one value.
	Flags     bool   `json:",omitempty"`
	Separator string `json:",omitempty"`
	// Zero is the text if none of the bits is set, and Before precedes any other.
	Zero, Before string `json:",omitempty"`
	// Then names other bits, or is nil. Its text follows this one's.
	Then *Names `json:",omitempty"`
}

// A Name is the text for one value or flag.
type Name struct {
	Value int64
	Text  string
}

// NamesOf returns the constants of an enum, or nil for any other type. Their values are those that
// a probe reads.
func NamesOf(t btf.Type) *Names {
	enum, isEnum := btf.UnderlyingType(t).(*btf.Enum)
	if !isEnum || enum.Size == 0 || enum.Size > WordSize {
		return nil
	}
	names, signed := &Names{Mask: -1}, enumIsSigned(enum)
	for _, constant := range enum.Values {
		names.Items = append(names.Items, Name{Extend(constant.Value, 8*int(enum.Size), signed), constant.Name})
	}
	if names.Zero = names.ofValue(0); areFlags(names.Items) {
		names.Flags, names.Separator = true, "|"
	}
	return names
}

// areFlags reports whether an enum's constants are single bits that are meant to be combined. Two
// would not show that, since an enum that merely counts starts with 1 and 2 as well.
func areFlags(items []Name) bool {
	seen := int64(0)
	for _, item := range items {
		if item.Value&(item.Value-1) != 0 {
			return false
		}
		seen |= item.Value
	}
	return bits.OnesCount64(uint64(seen)) > 2
}

// Extend widens the low width bits of a word to 64.
func Extend(word uint64, width int, signed bool) int64 {
	if signed {
		return int64(word<<(64-width)) >> (64 - width)
	}
	return int64(word << (64 - width) >> (64 - width))
}

// Find returns the text of the first item that has a value.
func (n *Names) Find(value int64) (text string, found bool) {
	if i := slices.IndexFunc(n.Items, func(item Name) bool { return item.Value == value }); i >= 0 {
		return n.Items[i].Text, true
	}
	return "", false
}

// Covers reports whether all the bits that are set in a value have a part in its name.
func (n *Names) Covers(value int64) bool {
	for ; n != nil; n = n.Then {
		value &^= n.Mask
	}
	return value == 0
}

// Of returns what nameof gives for a value. A value without a name is written in decimal, and flags
// without one in hexadecimal.
func (n *Names) Of(value int64) (text string) {
	for ; n != nil; n = n.Then {
		switch own := value & n.Mask; {
		case own == 0:
			text += n.Zero
		case n.Flags:
			text += n.Before + n.ofFlags(own)
		default:
			text += n.Before + n.ofValue(own)
		}
	}
	return text
}

// Longest returns the length of the longest text for some flags.
func (n *Names) Longest() int {
	length := len("0xffffffffffffffff")
	for _, item := range n.Items {
		length += len(item.Text) + len(n.Separator)
	}
	return min(length, MaxString)
}

func (n *Names) ofValue(value int64) string {
	if text, found := n.Find(value); found {
		return text
	}
	return strconv.FormatInt(value, 10)
}

// ofFlags takes the items in order, as the kernel does, so that a name for several bits hides the
// later names for each of them.
func (n *Names) ofFlags(rest int64) (text string) {
	separator := ""
	for _, item := range n.Items {
		if item.Value != 0 && rest&item.Value == item.Value {
			text, separator, rest = text+separator+item.Text, n.Separator, rest&^item.Value
		}
	}
	if rest != 0 {
		text += separator + "0x" + strconv.FormatUint(uint64(rest), 16)
	}
	return text
}
