package repl

import (
	"cmp"
	"io"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/sink/outfile"
)

// record adds an entry to the script that .save writes. Of the expressions at the entry's end, it keeps only the
// calls. The others have no effect, and are not valid Lua statements.
func (r *REPL) record(file *diag.File, chunk *syntax.Function) {
	lines := []string{file.Text}
	if last := finalReturn(chunk); last != nil {
		lines[0] = file.Text[:last.At.Start]
		for _, value := range last.Values {
			if _, isCall := value.(*syntax.Call); isCall {
				lines = append(lines, value.Span().Text())
			}
		}
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "#") { // a #! line
			_, line, _ = strings.Cut(line, "\n")
		}
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "(") { // Without a semicolon, Lua would read it as a call of the previous line.
			line = ";" + line
		}
		if line != "" {
			r.transcript = append(r.transcript, line)
		}
	}
}

func (r *REPL) save(name string) error {
	if len(r.transcript) == 0 {
		return commandError("", "there is nothing to save yet")
	}
	name = unquoted(name)
	file, err := outfile.Create(name)
	if err != nil {
		return err
	}
	defer file.Discard() // After Close, this does nothing.
	if _, err := io.WriteString(file, strings.Join(r.transcript, "\n")+"\n"); err != nil {
		return err
	}
	if err := cmp.Or(file.Keep(), file.Close()); err != nil {
		return err
	}
	r.Log.Notice("saved; gtr run %s runs it", name)
	return nil
}
