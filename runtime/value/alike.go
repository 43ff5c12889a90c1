package value

// A frame of a language runtime holds a position in a function's code, and many positions make one line.

import (
	"encoding/binary"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A shownFrame is what tells such frames apart for a user.
type shownFrame struct {
	function object.Code
	text     string
}

// Canonical returns a key in which the stacks that are shown alike are equal. It reports whether the key has any frame
// of a language runtime. If not, the result is the key itself.
func (c *Codec) Canonical(key capture.Value) (_ capture.Value, hasLanguage bool) {
	switch v := key.(type) {
	case capture.Packed:
		if v.Kind == types.Stack {
			v.Data, hasLanguage = c.canonicalStack(v.Data)
			return v, hasLanguage
		}
	case *capture.Table:
		var entries []capture.Entry
		for i, entry := range v.Entries {
			if part, has := c.Canonical(entry.Value); has {
				if entries == nil {
					entries = slices.Clone(v.Entries)
				}
				entries[i].Value = part
			}
		}
		if entries != nil {
			record := &capture.Table{Length: v.Length}
			for _, entry := range entries {
				record.Add(entry.Key, entry.Value)
			}
			return record, true
		}
	}
	return key, false
}

func (c *Codec) canonicalStack(stack string) (_ string, hasLanguage bool) {
	var words []byte
	for at := 0; at+types.WordSize <= len(stack); at += types.WordSize {
		word := object.Frame(binary.LittleEndian.Uint64([]byte(stack[at : at+types.WordSize])))
		if word.InKernel() || !word.Code().IsFunction() {
			continue
		}
		if words == nil {
			words = []byte(stack)
		}
		binary.LittleEndian.PutUint64(words[at:], uint64(c.firstAlike(word)))
	}
	if words == nil {
		return stack, false
	}
	return string(words), true
}

// firstAlike returns the first frame that was seen with the function and the text of this one.
func (c *Codec) firstAlike(word object.Frame) object.Frame {
	shown := c.textOf(word, 0)
	if _, isFinal := c.texts.others[word]; !isFinal {
		return word
	}
	same := shownFrame{word.Code(), shown.text + "\n" + strings.Join(shown.inlined, "\n")}
	first, known := c.alike[same]
	if !known {
		first, c.alike[same] = word, word
	}
	return first
}
