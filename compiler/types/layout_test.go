package types

import "testing"

func TestOnlySeveralAlternativesNeedATag(t *testing.T) {
	for set := range 16 {
		typ, tags := Type{False: set&1 != 0, True: set&2 != 0, Nil: set&4 != 0}, []Tag{}
		if set&8 != 0 {
			typ.Kind = Int
		}
		for tag := range TagPayload + 1 {
			if set>>tag&1 != 0 {
				tags = append(tags, tag)
			}
		}
		if tagged := typ.PayloadOffset() != 0; tagged != (len(tags) > 1) {
			t.Errorf("with the alternatives %v, tagged is %v", tags, tagged)
		}
		for _, tag := range tags {
			d := Datum{Type: &typ, Memory: make([]byte, typ.Size())}
			if d.SetTag(tag); d.Tag() != tag {
				t.Errorf("with the alternatives %v, %v reads back as %v", tags, tag, d.Tag())
			}
		}
	}
}
