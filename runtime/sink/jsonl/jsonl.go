// Package jsonl writes JSON Lines: one object on each line. It appends to a byte slice instead of
// using encoding/json, which would allocate for each event and would lose bytes that are not
// UTF-8. Its output is always valid UTF-8, has exact integers, and has no character that a
// terminal would act on.
//
// Of gtr's packages it imports only the helpers in runtime/internal.
package jsonl

import (
	"fmt"
	"math"
	"strconv"

	"gtr/runtime/internal/safetext"
)

// A Line is a buffer that ends in the object being written. Earlier lines may come before it. The
// methods add the commas between values.
type Line []byte

// Begin opens the object with its "type".
func (l *Line) Begin(kind string) {
	*l = append(*l, '{')
	l.QuotedKey(`"type"`).String(kind)
}

// End closes the object and the line.
func (l *Line) End() { *l = append(*l, '}', '\n') }

func (l *Line) separate() {
	if last := (*l)[len(*l)-1]; last != '{' && last != '[' && last != ':' {
		*l = append(*l, ',')
	}
}

// Key names the value that follows.
func (l *Line) Key(name string) *Line {
	l.String(name)
	*l = append(*l, ':')
	return l
}

// A Quoted is a string as JSON writes it.
type Quoted string

// Quote prepares a key that is written many times.
func Quote(name string) Quoted {
	l := Line("{")
	l.String(name)
	return Quoted(l[1:])
}

// QuotedKey is a quicker Key.
func (l *Line) QuotedKey(name Quoted) *Line {
	l.separate()
	*l = append(append(*l, name...), ':')
	return l
}

// Object writes an object with the keys and values that fill writes.
func (l *Line) Object(fill func()) { l.enclose('{', fill, '}') }

// Array writes an array with the values that fill writes.
func (l *Line) Array(fill func()) { l.enclose('[', fill, ']') }

func (l *Line) enclose(first byte, fill func(), last byte) {
	l.separate()
	*l = append(*l, first)
	fill()
	*l = append(*l, last)
}

// Null writes null.
func (l *Line) Null() {
	l.separate()
	*l = append(*l, "null"...)
}

// Bool writes true or false.
func (l *Line) Bool(b bool) {
	l.separate()
	*l = strconv.AppendBool(*l, b)
}

// Int writes all digits of an integer.
func (l *Line) Int(n int64) {
	l.separate()
	*l = strconv.AppendInt(*l, n, 10)
}

// Uint writes an unsigned integer.
func (l *Line) Uint(n uint64) {
	l.separate()
	*l = strconv.AppendUint(*l, n, 10)
}

// Float writes a number. NaN and the infinities, which JSON lacks, become null.
func (l *Line) Float(f float64) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		l.Null()
		return
	}
	l.separate()
	*l = strconv.AppendFloat(*l, f, 'g', -1, 64)
}

// Hex writes an address as a hexadecimal string. As a number, it would be rounded by readers that
// have only floats.
func (l *Line) Hex(address uint64) {
	l.separate()
	*l = append(strconv.AppendUint(append(*l, `"0x`...), address, 16), '"')
}

// String writes a string. A byte that is not UTF-8 becomes the four characters \xNN.
func (l *Line) String(text string) {
	l.separate()
	b, plain := append(*l, '"'), 0 // text[plain:] is yet to be written
	for i, r := range text {
		if ' ' <= r && r <= '~' && r != '"' && r != '\\' {
			continue
		}
		b, plain = append(b, text[plain:i]...), i+len(string(r))
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\t':
			b = append(b, `\t`...)
		case plain > len(text) || text[i:plain] != string(r):
			b, plain = fmt.Appendf(b, `\\x%02x`, text[i]), i+1
		case safetext.IsVisible(r):
			b = append(b, text[i:plain]...)
		default:
			b = fmt.Appendf(b, `\u%04x`, r)
		}
	}
	*l = append(append(b, text[plain:]...), '"')
}
