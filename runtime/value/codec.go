// Package value converts between the bytes that probes write and the host's values, and
// formats both as text.
//
// A Plan locates the fields of a type, and a Codec reads them. On the host, a symbol, an IP
// address and a truncated string are all plain strings, holding the text that a user sees.
// The package may import stack, linux, cli/output and internal, but knows nothing of
// sessions, sinks or Lua.
package value

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// cutMark follows the text of a string that was truncated.
const cutMark = "..."

// A Codec converts values. Several goroutines may use it at once only for values whose text
// has no names of code in it.
type Codec struct {
	Names Names

	// addresses has each symbol and cgroup that Decode has named, so that host code can use the
	// name to look up the key that it came from.
	addresses map[capture.String]uint64
	texts     frameTexts
	alike     map[shownFrame]object.Frame
}

// NewCodec returns a Codec that shows addresses by their names.
func NewCodec(names Names) *Codec {
	return &Codec{Names: names, addresses: map[capture.String]uint64{}, alike: map[shownFrame]object.Frame{}}
}

// AddressOf returns the address of the symbol that Decode last gave a name to.
func (c *Codec) AddressOf(name capture.String) (_ object.Frame, known bool) {
	address, known := c.addresses[name]
	return object.Frame(address), known
}

// Decode returns a copy of the value that a plan locates in memory.
func (c *Codec) Decode(plan *Plan, memory []byte) capture.Value {
	d := plan.In(memory)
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
	case types.Float:
		return capture.Float(math.Float64frombits(uint64(d.Word())))
	case types.Symbol:
		name := capture.String(c.symbolText(object.Frame(d.Word())))
		c.addresses[name] = uint64(d.Word())
		return name
	case types.Cgroup:
		path := capture.String(cmp.Or(c.Names.Cgroup(uint64(d.Word())).Path, fmt.Sprintf("[cgroup %d]", d.Word())))
		c.addresses[path] = uint64(d.Word())
		return path
	case types.Container:
		return c.Names.Cgroup(uint64(d.Word())).Container
	case types.Record:
		return c.decodeRecord(plan, memory)
	}
	data, cut := d.Buffer()
	switch {
	case d.Type.Kind == types.Stack:
		return capture.Packed{Kind: types.Stack, Data: string(data), Cut: cut}
	case d.Type.Kind == types.Copy:
		return c.DecodeCopy(d.Type.Form, data)
	case d.Type.Kind == types.Address:
		address, _ := netip.AddrFromSlice(data)
		return capture.String(address.String())
	case cut:
		return capture.String(string(data) + cutMark)
	}
	return capture.String(data)
}

func (c *Codec) decodeRecord(plan *Plan, memory []byte) *capture.Table {
	record := &capture.Table{}
	for i := range plan.Fields {
		field := &plan.Fields[i]
		if value := c.Decode(field, memory); value != nil {
			record.Add(capture.KeyOfField(field.Key), value)
			record.Length = max(record.Length, int64(field.Key.Index))
		}
	}
	return record
}

// Encodings returns each way to store v as type t, or an error if there is none.
// There may be several, because "text..." could be a complete string or the text of
// a truncated one. Complete strings come first.
func (c *Codec) Encodings(t *types.Type, v capture.Value) ([][]byte, error) {
	var all [][]byte
	var failure error
	for _, candidate := range c.candidates(t, v) {
		memory := make([]byte, t.EntrySize())
		if err := capture.Encode(types.Datum{Type: t, Memory: memory}, candidate); err == nil {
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

// candidates returns the stored values that Decode might have turned into v.
func (c *Codec) candidates(t *types.Type, v capture.Value) []capture.Value {
	if record, ok := v.(*capture.Table); ok && t.Kind == types.Record {
		return c.recordCandidates(t, record)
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
	case types.Symbol, types.Cgroup:
		if address, named := c.addresses[text]; named {
			v = capture.Int(address)
		}
	}
	return []capture.Value{v}
}

// maxCandidates limits the combinations for a record in which many strings end in cutMark.
const maxCandidates = 256

func (c *Codec) recordCandidates(t *types.Type, record *capture.Table) []capture.Value {
	choices := make([][]capture.Value, len(record.Entries))
	combinations := 1
	for i, entry := range record.Entries {
		choices[i] = []capture.Value{entry.Value}
		if key, ok := capture.FieldKey(entry.Key); ok && t.FieldIndex(key) >= 0 {
			choices[i] = c.candidates(&t.Fields[t.FieldIndex(key)].Type, entry.Value)
		}
		combinations = min(combinations*len(choices[i]), maxCandidates)
	}
	all := make([]capture.Value, combinations)
	for n := range all {
		candidate, rest := &capture.Table{}, n
		for i, entry := range record.Entries {
			candidate.Add(entry.Key, choices[i][rest%len(choices[i])])
			rest /= len(choices[i])
		}
		all[n] = candidate
	}
	return all
}

// Identity returns a string that is equal for two values exactly if they are the same
// map key. The order of a record's fields does not matter.
func Identity(v capture.Value) string { return string(appendIdentity(nil, v)) }

func appendIdentity(dst []byte, v capture.Value) []byte {
	switch v := v.(type) {
	case capture.Int:
		return binary.LittleEndian.AppendUint64(append(dst, 'i'), uint64(v))
	case capture.Unsigned: // Host code gives such a key as an integer.
		return appendIdentity(dst, capture.Int(v))
	case capture.String:
		return append(binary.AppendUvarint(append(dst, 's'), uint64(len(v))), v...)
	case capture.Container:
		return appendIdentity(append(dst, 'c'), capture.String(v.String()))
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
