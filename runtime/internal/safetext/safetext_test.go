package safetext

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ text, asText, asLine string }{
		{"plain é 日本 \ufffd", "plain é 日本 \ufffd", "plain é 日本 \ufffd"},
		{"a\n\tb;", "a\n\tb;", `a\x0a\x09b\x3b`},
		{"\x1b[2J\r\x7f", `\x1b[2J\x0d\x7f`, `\x1b[2J\x0d\x7f`},
		{"\u009b1m\u202e", `\xc2\x9b1m\xe2\x80\xae`, `\xc2\x9b1m\xe2\x80\xae`},
		{"\xff\x00\xe6\x97", `\xff\x00\xe6\x97`, `\xff\x00\xe6\x97`},
	} {
		got := [...]string{Text(c.text), Line(c.text, ';'), string(Escape([]byte("\x1b"+c.text), 1))}
		if want := [...]string{c.asText, c.asLine, "\x1b" + c.asText}; got != want {
			t.Errorf("%q gives %q, not %q", c.text, got, want)
		}
	}
}

func TestRandomBytesComeOutHarmlessAndWhole(t *testing.T) {
	random, escapes := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`\\x[0-9a-f]{2}`)
	for range 5000 {
		text := make([]byte, random.IntN(12))
		for i := range text {
			text[i] = "a\n\x1b\xc2\x9b\xe2\x80\xae\xef\xbf\xbe\xf0"[random.IntN(12)]
		}
		line := Line(string(text))
		restored := escapes.ReplaceAllStringFunc(line, func(escape string) string {
			b, _ := strconv.ParseUint(escape[2:], 16, 8)
			return string([]byte{byte(b)})
		})
		if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || restored != string(text) {
			t.Fatalf("%q gives %q", text, line)
		}
	}
}
