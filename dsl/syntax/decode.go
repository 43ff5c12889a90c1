package syntax

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"gtr/dsl/diag"
)

// MaxSize is the size in bytes of the largest script or module.
const MaxSize = 16 << 20

// Decode turns a file as an editor saved it into source text: it drops a byte
// order mark, converts UTF-16, and ends every line with "\n". Other bytes stay
// as they are, since a Lua string may hold any.
func Decode(name string, data []byte) (*diag.File, error) {
	start := diag.Span{File: diag.NewFile(name, "")}
	if len(data) > MaxSize {
		return nil, diag.Errorf(start, "the file is larger than %d MiB", MaxSize>>20).
			WithHint("keep bulk data in a file of its own, and read it with io.open")
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		decoded, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, diag.Errorf(start, "the file starts as UTF-16 does, but is not UTF-16").
				WithHint("save it as UTF-8")
		}
		data = decoded
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	return diag.NewFile(name, text), nil
}
