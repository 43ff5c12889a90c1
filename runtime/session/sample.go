package session

import (
	"strconv"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/value"
)

// OnSample has run called for each sample that a call of sample() keeps, which is
// then not printed.
func (s *Session) OnSample(sample *capture.Sample, run func(Event) error) {
	s.sampleListeners[sample] = append(s.sampleListeners[sample], newListener(run))
}

// Field returns the field with a name, if the record has one.
func (e *Event) Field(name string) (field types.Datum, has bool) {
	if i := e.Schema.Type.FieldIndex(types.Key{Name: name}); i >= 0 {
		return e.Fields().Field(i), true
	}
	return types.Datum{}, false
}

// Stack returns a sample's call chain: the kernel's frames, and then the user's.
func (e *Event) Stack() (stack capture.Packed, has bool) {
	stack.Kind = types.Stack
	for _, name := range []string{object.SampleKernelStack, object.SampleUserStack} {
		if part, found := e.Field(name); found {
			if has = true; part.Tag() == types.TagPayload {
				words, cut := part.Buffer()
				stack.Data, stack.Cut = stack.Data+string(words), stack.Cut || cut
			}
		}
	}
	return stack, has
}

// appendSample appends a sample as it is printed.
func (s *Session) appendSample(dst []byte, e Event) []byte {
	dst = append(append(dst, e.Site.Name...), ": tid="...)
	dst = strconv.AppendInt(dst, int64(e.TID()), 10)
	var stacks string
	for i, field := range e.Schema.Type.Fields {
		part := e.Fields().Field(i)
		switch name := field.Key.Name; {
		case part.Tag() != types.TagPayload:
		case name == object.SampleComm, name == object.SampleSymbol:
			dst = s.Codec.AppendField(dst, field.Key, part)
		case name == object.SampleAddr && part.Word() != 0:
			dst = strconv.AppendUint(append(dst, " addr=0x"...), uint64(part.Word()), 16)
		case name == object.SampleArgs, name == object.SampleData:
			dst = s.Codec.AppendFields(dst, part)
		}
	}
	if stack, _ := e.Stack(); stack.Data != "" {
		stacks = "\n" + value.Indent(s.Codec.Text(stack))
	}
	return append(dst, stacks...)
}
