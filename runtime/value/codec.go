// Package value turns the values of probes into the host's, and back, and
// writes both as text.
//
// On the host a symbol, an IP address and a cut string are plain strings: the
// text that a user sees.
package value

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// cutMark follows a string that was cut.
const cutMark = "..."

// A Codec converts values. It remembers the symbols that it has named.
type Codec struct {
	Names Names

	addresses map[capture.String]uint64
	scratch   []byte
}

// NewCodec returns a Codec that shows addresses by their names.
func NewCodec(names Names) *Codec {
	return &Codec{Names: names, addresses: map[capture.String]uint64{}}
}

// Decode returns a copy of d.
func (c *Codec) Decode(d types.Datum) capture.Value {
	switch tag := d.Tag(); tag {
	case types.TagFalse, types.TagTrue:
		return capture.Bool(tag == types.TagTrue)
	case types.TagNil:
		return nil
	}
	switch d.Type.Kind {
	case types.Int:
		return capture.Int(d.Word())
	case types.Pointer:
		return capture.Pointer(d.Word())
	case types.Symbol:
		name := capture.String(c.symbolText(object.Frame(d.Word())))
		c.addresses[name] = uint64(d.Word())
		return name
	case types.Record:
		return c.decodeRecord(d)
	}
	data, cut := d.Buffer()
	switch {
	case d.Type.Kind == types.Stack:
		return capture.Packed{Kind: types.Stack, Data: string(data), Cut: cut}
	case d.Type.Kind == types.Address:
		address, _ := netip.AddrFromSlice(data)
		return capture.String(address.String())
	case cut:
		return capture.String(string(data) + cutMark)
	}
	return capture.String(data)
}

func (c *Codec) decodeRecord(d types.Datum) *capture.Table {
	record := &capture.Table{}
	for i, field := range d.Type.Fields {
		if value := c.Decode(d.Field(i)); value != nil {
			record.Add(capture.KeyOfField(field.Key), value)
			record.Length = max(record.Length, int64(field.Key.Index))
		}
	}
	return record
}

// Encodings returns each way to store v as a t, or why there is none. There may
// be several, since "text..." is a whole string and also stands for a cut one.
// Whole strings come first.
func (c *Codec) Encodings(t *types.Type, v capture.Value) ([][]byte, error) {
	var all [][]byte
	var failure error
	for _, reading := range c.readings(t, v) {
		memory := make([]byte, t.EntrySize())
		if err := capture.Encode(types.Datum{Type: t, Memory: memory}, reading); err == nil {
			all = append(all, memory)
		} else if failure == nil {
			failure = err
		}
	}
	if all != nil {
		return all, nil
	}
	return nil, failure
}

// readings undoes Decode.
func (c *Codec) readings(t *types.Type, v capture.Value) []capture.Value {
	if record, ok := v.(*capture.Table); ok && t.Kind == types.Record {
		return c.recordReadings(t, record)
	}
	text, ok := v.(capture.String)
	if !ok {
		return []capture.Value{v}
	}
	switch t.Kind {
	case types.String:
		if start, marked := strings.CutSuffix(string(text), cutMark); marked {
			return []capture.Value{v, capture.Packed{Kind: types.String, Data: start, Cut: true}}
		}
	case types.Address:
		if address, err := netip.ParseAddr(string(text)); err == nil {
			v = capture.Packed{Kind: types.Address, Data: string(address.AsSlice())}
		}
	case types.Symbol:
		if address, named := c.addresses[text]; named {
			v = capture.Int(address)
		}
	}
	return []capture.Value{v}
}

// maxReadings bounds the combinations in a record of many strings with cutMark.
const maxReadings = 256

func (c *Codec) recordReadings(t *types.Type, record *capture.Table) []capture.Value {
	choices := make([][]capture.Value, len(record.Entries))
	combinations := 1
	for i, entry := range record.Entries {
		choices[i] = []capture.Value{entry.Value}
		if key, ok := capture.FieldKey(entry.Key); ok && t.FieldIndex(key) >= 0 {
			choices[i] = c.readings(&t.Fields[t.FieldIndex(key)].Type, entry.Value)
		}
		combinations = min(combinations*len(choices[i]), maxReadings)
	}
	all := make([]capture.Value, combinations)
	for n := range all {
		reading, rest := &capture.Table{}, n
		for i, entry := range record.Entries {
			reading.Add(entry.Key, choices[i][rest%len(choices[i])])
			rest /= len(choices[i])
		}
		all[n] = reading
	}
	return all
}

// Identity returns text that two values share exactly if they are one key,
// whatever the order of a record's fields.
func Identity(v capture.Value) string { return string(appendIdentity(nil, v)) }

func appendIdentity(dst []byte, v capture.Value) []byte {
	switch v := v.(type) {
	case capture.Int:
		return binary.LittleEndian.AppendUint64(append(dst, 'i'), uint64(v))
	case capture.String:
		return append(binary.AppendUvarint(append(dst, 's'), uint64(len(v))), v...)
	case capture.Packed:
		return appendIdentity(append(dst, 'p', byte(v.Kind)), capture.String(v.Data))
	case *capture.Table:
		dst = append(dst, '{')
		for _, entry := range sortedFields(v) {
			dst = appendIdentity(appendIdentity(dst, entry.Key), entry.Value)
		}
		return append(dst, '}')
	}
	return fmt.Appendf(dst, "(%T %[1]v)", v)
}

func sortedFields(t *capture.Table) []capture.Entry {
	return slices.SortedFunc(slices.Values(t.Entries), func(a, b capture.Entry) int { return Compare(a.Key, b.Key) })
}
