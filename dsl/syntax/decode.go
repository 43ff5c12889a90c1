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

// Read reads a script from source and decodes it. It stops just past MaxSize, since a source
// may have no end. An error that is not a *diag.Error comes from the source.
func Read(name string, source io.Reader) (*diag.File, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Decode(name, data)
}

// decoder honours a byte order mark: it drops the mark, and converts UTF-16 to UTF-8. It
// never guesses an encoding. Other bytes pass unchanged, since a Lua string may hold any.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// lineEndings are those that Lua knows.
var lineEndings = strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n")

// Decode turns a file, as an editor saved it, into source text in which every line ends in "\n".
func Decode(name string, data []byte) (*diag.File, error) {
	if len(data) > MaxSize {
		limit := diag.Span{File: diag.NewFile(name, string(data[:MaxSize+1])), Start: MaxSize, End: MaxSize}
		return nil, diag.Errorf(limit, "the file is larger than %d MiB", MaxSize>>20).WithHint(bulkHint)
	}
	decoded, _, err := transform.Bytes(decoder(), data)
	// The decoder would turn half a UTF-16 unit at the end into U+FFFD, and report nothing.
	isUTF16 := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	if err != nil || isUTF16 && len(data)%2 != 0 {
		return nil, diag.Errorf(diag.Span{File: diag.NewFile(name, "")}, "the file starts as UTF-16 does, but is not UTF-16").
			WithHint("save it as UTF-8")
	}
	return diag.NewFile(name, lineEndings.Replace(string(decoded))), nil
}

// AsUTF8 honours a byte order mark at the start of a stream, as Decode does in a file. The
// decoder waits for three bytes, which would hold back a short first line, so it is used only
// if the first byte can begin a mark.
func AsUTF8(stream *bufio.Reader) *bufio.Reader {
	if first, err := stream.Peek(1); err != nil || first[0] < 0xef {
		return stream
	}
	return bufio.NewReader(transform.NewReader(stream, decoder()))
}
