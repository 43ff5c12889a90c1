package pack_test

import (
	"slices"
	"strings"
	"testing"

	"gtr/dsl/pack"
)

func TestItems(t *testing.T) {
	got, err := pack.Parse("I3 >h !4 =j c5 s1 z x Xi2")
	want := []pack.Item{
		{Kind: pack.Uint, Size: 3, Align: 1},
		{Kind: pack.Int, Size: 2, Align: 1, BigEndian: true},
		{Kind: pack.Int, Size: 8, Align: 4},
		{Kind: pack.Fixed, Size: 5, Align: 1},
		{Kind: pack.Counted, Size: 1, Align: 1},
		{Kind: pack.Zero, Align: 1},
		{Kind: pack.Pad, Size: 1, Align: 1},
		{Kind: pack.AlignOnly, Align: 2},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
	if padding := [...]int{got[2].Padding(4), got[2].Padding(5)}; padding != [...]int{0, 3} {
		t.Errorf("the padding at offsets 4 and 5 is %v", padding)
	}
}

func TestBadFormats(t *testing.T) {
	for format, want := range map[string]string{
		"i0": "out of limits", "i17": "out of limits", "c": "missing size", "y": "invalid format option 'y'",
		"X": "invalid next option", "Xc1": "invalid next option", "!4 i3": "not power of 2",
	} {
		if _, err := pack.Parse(format); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", format, err, want)
		}
	}
}
