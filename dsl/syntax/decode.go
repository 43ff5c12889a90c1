package syntax

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gtr/dsl/diag"
)

// MaxSize is the size in bytes of the largest script or module.
const MaxSize = 16 << 20

const bulkHint = "keep bulk data in a file of its own, and read it with io.open"

// Read is Decode for a source that may have no end. An error that is no *diag.Error is the source's.
func Read(name string, source io.Reader) (*diag.File, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Decode(name, data)
}

// Decode turns a file as an editor saved it into source text: it drops a byte
// order mark, converts UTF-16, and ends every line with "\n". Other bytes stay
// as they are, since a Lua string may hold any.
func Decode(name string, data []byte) (*diag.File, error) {
	start := diag.Span{File: diag.NewFile(name, "")}
	if len(data) > MaxSize {
		limit := diag.Span{File: diag.NewFile(name, string(data[:MaxSize+1])), Start: MaxSize, End: MaxSize}
		return nil, diag.Errorf(limit, "the file is larger than %d MiB", MaxSize>>20).WithHint(bulkHint)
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

// AsUTF8 is for a stream what Decode does about a byte order mark. It waits for one byte only.
func AsUTF8(stream *bufio.Reader) *bufio.Reader {
	if first, err := stream.Peek(1); err != nil || first[0] < 0xef {
		return stream
	}
	return bufio.NewReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)))
}
