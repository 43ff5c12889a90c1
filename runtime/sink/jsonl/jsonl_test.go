package jsonl

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"gtr/runtime/internal/safetext"
	example "gtr/runtime/sink/internal/exampletest"
)

func TestLinesReadInJq(t *testing.T) {
	var l Line
	for range 2 {
		l.Begin("example")
		l.Key(example.Hostile).Array(func() {
			l.Object(func() {})
			l.Null()
			l.Bool(true)
			l.Float(0.5)
			l.Float(math.Inf(1))
			l.Hex(math.MaxUint64)
		})
		l.Key("n").Int(math.MinInt64 + 1)
		l.End()
	}
	const want = `{"type":"example","a\"'\\;\n</script>]]>&\u001b[2J\\xff":[{},null,true,0.5,null,"0xffffffffffffffff"]`
	if string(l) != strings.Repeat(want+`,"n":-9223372036854775807}`+"\n", 2) {
		t.Errorf("got %s", l)
	}
	if text, _ := example.Read(t, l, "jq", "-c", "del(.n)"); text != strings.Repeat(want+"}\n", 2) {
		t.Errorf("jq reads %s", text)
	}
}

func TestRandomStringsDecodeAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", `"`, `\`, "\n", "\x00", "\x7f", "\u009b", "\u2028", "é", "😀", "\ufffd", "\xff", "\xe6"}
	for range 5000 {
		var text, want, got string
		for range random.IntN(6) {
			piece := pieces[random.IntN(len(pieces))]
			if text += piece; !utf8.ValidString(piece) {
				piece = safetext.Line(piece)
			}
			want += piece
		}
		l := Line("[")
		l.String(text)
		if err := json.Unmarshal(l[1:], &got); err != nil || got != want || safetext.Line(string(l)) != string(l) {
			t.Fatalf("%q is written %s and read %q: %v", text, l[1:], got, err)
		}
	}
}
