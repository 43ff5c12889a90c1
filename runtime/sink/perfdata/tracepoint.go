package perfdata

import (
	"encoding/binary"
	"fmt"
	"strings"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// tracepointGroup is the group of the made-up tracepoints, as in gtr:name.
const tracepointGroup = "gtr"

func (b *buffer) callChain(chain []*trace.Location) {
	count := len(*b)
	b.u64(0)
	var context uint64
	for _, location := range chain {
		next := uint64(contextUser)
		if location.InKernel() {
			next = contextKernel
		}
		if next != context {
			context = next
			b.u64(context)
		}
		b.u64(location.Address)
	}
	binary.LittleEndian.PutUint64((*b)[count:], uint64(len(*b)-count)/8-1)
}

// raw writes a sample's raw data in the layout that formatOf declares: a word for each field, a
// byte for each optional one, and then the Private and the strings. It cuts strings to keep b
// shorter than limit. That affects only what perf shows, since a replay uses the Private.
func (b *buffer) raw(r *trace.Record, id, limit int) {
	start, fields := len(*b)+4, r.Type.Fields
	fixed := b.extend(4 + rawFields + 8*len(fields))[4:] // after the size
	binary.LittleEndian.PutUint64(fixed, pair(id, r.TID))
	binary.LittleEndian.PutUint64(fixed[rawPrivate:], 0)
	for i := range fields {
		binary.LittleEndian.PutUint64(fixed[rawFields+8*i:], r.Values[i].Word)
	}
	for i := range fields {
		if fields[i].Optional {
			*b = append(*b, byte(r.Values[i].Instead))
		}
	}
	locate := func(field, from int) {
		binary.LittleEndian.PutUint32((*b)[start+field:], uint32((len(*b)-from)<<16|(from-start)))
	}
	from := len(*b)
	*b = append(*b, r.Private...)
	locate(rawPrivate, from)
	for i := range fields {
		if fields[i].Holds == trace.Text {
			from := len(*b)
			*b = safetext.EscapeLine(append(*b, r.Values[i].Data...), from)
			*b = append((*b)[:max(min(len(*b), limit-len(r.Values)), from)], 0)
			locate(rawFields+8*i, from)
		}
	}
	b.align(start - 4)
	binary.LittleEndian.PutUint32((*b)[start-4:], uint32(len(*b)-start))
}

// formatOf returns a tracepoint's format file.
func formatOf(t *trace.Type, id int) string {
	var members, shown, arguments strings.Builder
	taken := trace.Names{}
	declare := func(cType, name string, offset, size, signed int) string {
		name = taken.Unique(name)
		fmt.Fprintf(&members, "\tfield:%s %s;\toffset:%d;\tsize:%d;\tsigned:%d;\n", cType, name, offset, size, signed)
		return name
	}
	declare("unsigned short", "common_type", 0, 2, 0)
	declare("unsigned char", "common_flags", 2, 1, 0)
	declare("unsigned char", "common_preempt_count", 3, 1, 0)
	declare("int", "common_pid", 4, 4, 1)
	members.WriteString("\n")
	optional := rawFields + 8*len(t.Fields)
	for i, field := range t.Fields {
		member := [...]struct {
			cType        string
			size, signed int
		}{trace.Integer: {"s64", 8, 1}, trace.Pointer: {"u64", 8, 0}, trace.Boolean: {"u8", 1, 0}, trace.Text: {"__data_loc char[]", 4, 1}}[field.Holds]
		name, instead := declare(member.cType, field.Name, rawFields+8*i, member.size, member.signed), ""
		if field.Optional {
			instead = declare("u8", field.Name+"_instead", optional, 1, 0)
			optional++
		}
		verbs, values := printFormat(field.Holds, name, instead)
		fmt.Fprintf(&shown, " %s=%s", field.Name, verbs)
		arguments.WriteString(", " + values)
	}
	if len(t.Fields) == 0 { // perf's parser needs one field besides the common ones
		declare("u8", "unused", rawPrivate+4, 1, 0)
	}
	return fmt.Sprintf("name: %s\nID: %d\nformat:\n%s\nprint fmt: \"%s\"%s\n",
		trace.Identifier(t.Name), id, &members, strings.TrimPrefix(shown.String(), " "), &arguments)
}

// printFormat returns the conversions and arguments that show a field in a "print fmt" line. For
// an optional field, instead is the name of the member that holds its trace.Instead.
func printFormat(holds trace.FieldType, name, instead string) (verbs, values string) {
	verbs = [...]string{trace.Integer: "%lld", trace.Pointer: "0x%llx", trace.Boolean: "%s", trace.Text: "%s"}[holds]
	values = fmt.Sprintf([...]string{
		trace.Integer: "REC->%s", trace.Pointer: "REC->%s", trace.Boolean: `REC->%s ? "true" : "false"`, trace.Text: "__get_str(%s)",
	}[holds], name)
	if instead == "" {
		return verbs, values
	}
	other := fmt.Sprintf(`__print_symbolic(REC->%s, {0, ""}, {1, "nil"}, {2, "false"}, {3, "true"})`, instead)
	if verbs == "%s" {
		return verbs, fmt.Sprintf("REC->%s ? %s : (%s)", instead, other, values)
	}
	// The format cannot leave out a conversion. But the value is zero when something stands in for
	// it, and with a precision of 0 a zero prints nothing.
	verbs = map[trace.FieldType]string{trace.Integer: "%.*lld%s", trace.Pointer: "%#.*llx%s"}[holds]
	return verbs, fmt.Sprintf("REC->%s ? 0 : 1, %s, %s", instead, values, other)
}
