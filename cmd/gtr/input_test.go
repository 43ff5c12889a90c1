package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gtr/internal/guest"
)

// fileEncodings returns the ways in which editors may save the same text.
func fileEncodings() map[string]func(string) string {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
			return encoded
		}
	}
	return map[string]func(string) string{
		"clean":           func(text string) string { return text },
		"CRLF":            crlf,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"BOM":             func(text string) string { return "\ufeff" + crlf(text) },
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	}
}

// A scriptFolder is a temporary folder whose name has spaces and non-ASCII letters. It is also used as GTR_PATH.
type scriptFolder struct {
	*testing.T
	folder string
}

func newScriptFolder(t *testing.T) scriptFolder {
	t.Helper()
	d := scriptFolder{t, filepath.Join(t.TempDir(), "Büro 日本 (2)")}
	if err := os.Mkdir(d.folder, 0o755); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d scriptFolder) save(name, text string) string {
	d.Helper()
	path := filepath.Join(d.folder, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		d.Fatal(err)
	}
	return path
}

// shows runs gtr and checks that its output contains want. It ignores the exit status.
func (d scriptFolder) shows(want, input string, args ...string) {
	d.Helper()
	gtr := exec.CommandContext(d.Context(), "gtr", args...)
	gtr.Stdin, gtr.Env = strings.NewReader(input), append(os.Environ(), "GTR_PATH="+d.folder)
	if got, _ := gtr.CombinedOutput(); !strings.Contains(string(got), want) {
		d.Errorf("gtr %s shows\n%s\nand not\n%s", strings.Join(args, " "), got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	if guest.Current() != "" {
		t.Skip("it does not depend on the kernel")
	}
	const (
		script = "--- Grüßt alle.\n--- @area Büro\ndo\n\tprint(#[[\nzwei\nZeilen]], 'a\\\nb', \"日本 “é”\") -- 🙂\nend\n"
		result = "11\ta\nb\t日本 “é”\n"
		wrong  = "-- é\nlocal function f()\n\tprint(\"日本é\", tostrng(1))\nend\nf()\n"
		caret  = "\n  \tprint(\"日本é\", tostrng(1))\n  \t               ^~~~~~~"
	)
	for name, saved := range fileEncodings() {
		t.Run(name, func(t *testing.T) {
			d := newScriptFolder(t)
			path := d.save("grüße.lua", saved(script))
			d.shows(result, "", "run", path)
			d.shows(result, saved(script), "run", "-")
			d.shows(result, saved(script), "repl")
			d.shows(result, ".load "+path, "repl")
			d.shows(result, "", "run", "-e", `require("grüße")`)
			d.shows(result, "", "run", "-e", "dofile("+luaString(path)+")")
			d.shows(result, "", "run", "grüße")
			d.shows("Grüßt alle.\n", "", "run", path, "--help")
			d.shows("Büro:\n  grüße", "", "tools")

			path = d.save("falsch.lua", saved(wrong))
			for _, want := range []string{path + ":3:15: ", caret} {
				d.shows(want, "", "run", path)
				d.shows(want, "", "run", "-e", `require("falsch")`)
			}
		})
	}
}

func TestFilesThatAreNotUnicode(t *testing.T) {
	d := newScriptFolder(t)
	for text, want := range map[string]string{
		"print(#'\xe9') -- \xfc": "1\n",
		"print(\x93a\x94)":       ":1:7: unexpected byte 0x93",
		"local\xa0x":             ":1:6: unexpected byte 0xa0",
		"x\x00=\x001\x00":        "UTF-16 with no byte order mark",
		"\x1b[35mlocal\x1b[0m x": "colour codes",
	} {
		d.shows(want, "", "run", d.save("a.lua", text))
	}
}

func TestAShebangLineMayEndInCRLF(t *testing.T) {
	d := newScriptFolder(t)
	d.shows("hello\n", "", "run\r", d.save("a.lua", "#!/usr/bin/gtr run\r\nprint('hello')\r\n"))
}
