package value

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/format"
	"gtr/dsl/number"
	"gtr/runtime/internal/safetext"
)

// Text returns a value as print shows it.
func (c *Codec) Text(v capture.Value) string { return string(c.appendValue(nil, v)) }

func (c *Codec) appendValue(dst []byte, v capture.Value) []byte {
	switch v := v.(type) {
	case capture.Bool:
		return strconv.AppendBool(dst, bool(v))
	case capture.Int:
		return strconv.AppendInt(dst, int64(v), 10)
	case capture.Unsigned:
		return strconv.AppendUint(dst, uint64(v), 10)
	case capture.Float:
		return number.AppendPlain(dst, float64(v))
	case capture.Pointer:
		return appendPointer(dst, uint64(v))
	case capture.String:
		return append(dst, v...)
	case capture.Container:
		return append(dst, v.String()...)
	case capture.Packed:
		return append(dst, strings.Join(c.FrameTexts(v), "\n")...)
	case *capture.Table:
		return c.appendRecord(dst, v)
	}
	return append(dst, capture.Describe(v)...)
}

func appendPointer(dst []byte, address uint64) []byte {
	return strconv.AppendUint(append(dst, "0x"...), address, 16)
}

// appendRecord writes a record as a constructor would.
func (c *Codec) appendRecord(dst []byte, record *capture.Table) []byte {
	dst = append(dst, '{')
	for i, entry := range record.Entries {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if key, _ := capture.FieldKey(entry.Key); key.Index != i+1 {
			dst = append(append(dst, key.String()...), " = "...)
		}
		if text, ok := entry.Value.(capture.String); ok {
			dst = strconv.AppendQuote(dst, string(text))
		} else {
			dst = c.appendValue(dst, entry.Value)
		}
	}
	return append(dst, '}')
}

// AppendText appends a field as print shows it. For integers, pointers and strings,
// which most events consist of, it allocates nothing.
func (c *Codec) AppendText(dst []byte, field *Plan, memory []byte) []byte {
	if d := field.In(memory); d.Tag() == types.TagPayload {
		switch d.Type.Kind {
		case types.Int:
			return strconv.AppendInt(dst, d.Word(), 10)
		case types.Pointer:
			return appendPointer(dst, uint64(d.Word()))
		case types.String:
			data, cut := d.Buffer()
			if dst = append(dst, data...); cut {
				dst = append(dst, cutMark...)
			}
			return dst
		}
	}
	return c.appendValue(dst, c.Decode(field, memory))
}

// AppendPrint appends the line that print makes of a record's fields.
func (c *Codec) AppendPrint(dst []byte, record *Plan, memory []byte) []byte {
	for i := range record.Fields {
		if i > 0 {
			dst = append(dst, '\t')
		}
		dst = safetext.Escape(c.AppendText(dst, &record.Fields[i], memory), len(dst))
	}
	return append(dst, '\n')
}

// AppendPrintf appends what printf makes of a record's fields.
func (c *Codec) AppendPrintf(dst []byte, f *format.Format, record *Plan, memory []byte) []byte {
	for i := range f.Verbs {
		verb, field := &f.Verbs[i], record.Fields[i].In(memory)
		dst = appendLiteral(dst, verb.Before)
		if field.Type.Shown != nil {
			if text, suits := c.displayed(field); suits {
				dst = safetext.Escape(append(dst, text...), len(dst))
				continue
			}
		}
		kind := types.None
		if field.Tag() == types.TagPayload {
			kind = field.Type.Kind
		}
		if kind == types.Float && verb.TakesFloat() {
			dst = verb.AppendFloat(dst, math.Float64frombits(uint64(field.Word())))
			continue
		}
		if kind == types.Int || kind.IsWord() && (verb.TakesInt() || verb.TakesFloat()) {
			start := len(dst)
			if dst = verb.AppendInt(dst, field.Word()); verb.Letter == 'c' {
				dst = safetext.Escape(dst, start)
			}
			continue
		}
		// The verb %q escapes by its own rules.
		start := len(dst)
		if dst = c.AppendText(dst, &record.Fields[i], memory); verb.Letter != 'q' {
			dst = safetext.Escape(dst, start)
		}
		switch {
		case verb.Letter == 's' && verb.Width <= len(dst)-start && verb.Precision < 0:
		case kind == types.None && verb.Letter != 's':
			dst = Rewrite(dst, start, verb.AppendText)
		default:
			dst = Rewrite(dst, start, verb.AppendString)
		}
	}
	return appendLiteral(dst, f.Tail)
}

// appendLiteral avoids a call to memmove for the single space or newline that is
// most often all that stands between two verbs.
func appendLiteral(dst []byte, text string) []byte {
	switch len(text) {
	case 0:
		return dst
	case 1:
		return append(dst, text[0])
	}
	return append(dst, text...)
}

// AppendFields appends " name=value" for each of a record's fields. Stacks follow the
// other fields, on lines of their own.
func (c *Codec) AppendFields(dst []byte, record *Plan, memory []byte) []byte {
	var stacks string
	for i := range record.Fields {
		if field := &record.Fields[i]; field.Type.Kind == types.Stack {
			stacks += "\n" + Indent(c.Text(c.Decode(field, memory)))
		} else {
			dst = c.AppendField(dst, field, memory)
		}
	}
	return append(dst, stacks...)
}

// AppendField appends " name=value", or just " value" for a field that has a position.
func (c *Codec) AppendField(dst []byte, field *Plan, memory []byte) []byte {
	if dst = append(dst, ' '); field.Key.Index == 0 {
		dst = append(append(dst, field.Key.Name...), '=')
	}
	start := len(dst)
	text, isDisplayed := c.displayed(field.In(memory))
	if dst = append(dst, text...); !isDisplayed {
		dst = c.AppendText(dst, field, memory)
	}
	switch kind := field.Type.Kind; {
	case (isDisplayed || kind == types.String) && NeedsQuotes(borrow(dst[start:])):
		return Rewrite(dst, start, strconv.AppendQuote)
	case kind == types.Copy || kind == types.Record:
		return safetext.EscapeLine(dst, start)
	}
	return dst
}

// Rewrite replaces dst[start:] by what convert appends for it. It works in the spare capacity of
// dst, so goroutines that format at the same time need no scratch space.
func Rewrite(dst []byte, start int, convert func(dst []byte, text string) []byte) []byte {
	both := convert(dst, borrow(dst[start:]))
	return append(both[:start], both[len(dst):]...)
}

// NeedsQuotes reports whether a string would be ambiguous or unsafe in a line of fields.
func NeedsQuotes(text string) bool {
	for i := range len(text) {
		if c := text[i]; c <= ' ' || c == '"' || c > '~' {
			return strings.ContainsAny(text[i:], ` "`) || !IsPrintable(text[i:])
		}
	}
	return text == ""
}

// Indent shifts each line of text to the right.
func Indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

// IsPrintable reports whether text shows on one line of a terminal as it is.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) })
}

// borrow views bytes as a string, for a callee that does not keep it.
func borrow(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
