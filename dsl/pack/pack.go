// Package pack parses the formats of string.pack and string.unpack into a list of items, for a
// little-endian machine with 64-bit longs. The compiler and host code each apply the items in their
// own way. It imports nothing of gtr.
package pack

import (
	"errors"
	"fmt"
	"math"
)

// A Kind is what an Item holds.
type Kind uint8

// The kinds. Those from Pad on have no value.
const (
	Int       Kind = iota // b h i l j
	Uint                  // B H I L J T
	Float                 // f
	Double                // d n
	Fixed                 // cN: a string of Size bytes
	Counted               // sN: a length of Size bytes, then the string
	Zero                  // z: a string, then a NUL; Size is 0
	Pad                   // x: one byte
	AlignOnly             // Xop: Size is 0
)

// An Item is one field of packed data.
type Item struct {
	Kind      Kind
	Size      int
	Align     int // a power of two; the item starts at a multiple of it
	BigEndian bool
}

// Padding returns how many bytes go before the item when it comes at offset.
func (item Item) Padding(offset int) int {
	return -offset & (item.Align - 1)
}

// HasValue reports whether the item takes or gives a Lua value.
func (item Item) HasValue() bool { return item.Kind < Pad }

const (
	maxIntSize  = 16
	nativeAlign = 8
)

type reader struct {
	rest      string
	bigEndian bool
	maxAlign  int
}

// Parse reads a format. Its errors are worded as Lua's are, and have no position.
func Parse(format string) ([]Item, error) {
	r := &reader{rest: format, maxAlign: 1}
	var items []Item
	for r.rest != "" {
		item, isItem, err := r.option()
		if err == nil && isItem {
			item.Align, err = r.alignment(item)
			item.BigEndian = r.bigEndian
			items = append(items, item)
		}
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (r *reader) alignment(item Item) (int, error) {
	if item.Kind == AlignOnly {
		var err error
		if r.rest != "" {
			if item, _, err = r.option(); err != nil {
				return 0, err
			}
		}
		if item.Kind == Fixed || item.Size == 0 {
			return 0, errors.New("invalid next option for option 'X'")
		}
	}
	if item.Kind == Fixed || item.Size == 0 {
		return 1, nil
	}
	align := min(item.Size, r.maxAlign)
	if align&(align-1) != 0 {
		return 0, errors.New("format asks for alignment not power of 2")
	}
	return align, nil
}

var plainOptions = map[byte]Item{
	'b': {Kind: Int, Size: 1}, 'B': {Kind: Uint, Size: 1},
	'h': {Kind: Int, Size: 2}, 'H': {Kind: Uint, Size: 2},
	'l': {Kind: Int, Size: 8}, 'L': {Kind: Uint, Size: 8},
	'j': {Kind: Int, Size: 8}, 'J': {Kind: Uint, Size: 8}, 'T': {Kind: Uint, Size: 8},
	'f': {Kind: Float, Size: 4}, 'd': {Kind: Double, Size: 8}, 'n': {Kind: Double, Size: 8},
	'z': {Kind: Zero}, 'x': {Kind: Pad, Size: 1}, 'X': {Kind: AlignOnly},
}

// optionsWithSize has the options that a size may follow, each with its default size.
var optionsWithSize = map[byte]Item{
	'i': {Kind: Int, Size: 4}, 'I': {Kind: Uint, Size: 4}, 's': {Kind: Counted, Size: 8},
}

// option reads one option: an item, or a setting for the items after it.
func (r *reader) option() (item Item, isItem bool, err error) {
	letter := r.rest[0]
	r.rest = r.rest[1:]
	if item, ok := plainOptions[letter]; ok {
		return item, true, nil
	}
	if item, ok := optionsWithSize[letter]; ok {
		item.Size, err = r.intSize(item.Size)
		return item, true, err
	}
	switch letter {
	case 'c':
		size := r.number(-1)
		if size < 0 {
			err = errors.New("missing size for format option 'c'")
		}
		return Item{Kind: Fixed, Size: size}, true, err
	case '<', '=', '>':
		r.bigEndian = letter == '>'
	case '!':
		r.maxAlign, err = r.intSize(nativeAlign)
	case ' ':
	default:
		err = fmt.Errorf("invalid format option '%c'", letter)
	}
	return Item{}, false, err
}

func (r *reader) intSize(fallback int) (int, error) {
	size := r.number(fallback)
	if size < 1 || size > maxIntSize {
		return 0, fmt.Errorf("integral size (%d) out of limits [1,%d]", size, maxIntSize)
	}
	return size, nil
}

func (r *reader) number(fallback int) int {
	n, before := 0, r.rest
	for r.rest != "" && r.rest[0] >= '0' && r.rest[0] <= '9' && n < math.MaxInt32/10 {
		n, r.rest = n*10+int(r.rest[0]-'0'), r.rest[1:]
	}
	if len(r.rest) == len(before) {
		return fallback
	}
	return n
}
