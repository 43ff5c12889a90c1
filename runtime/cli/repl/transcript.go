package repl

import (
	"io"
	"strings"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/sink/outfile"
)

// record adds an entry to what .save writes. Of the expressions that it ends with,
// only the calls can stand in a script, and only they can have done anything.
func (r *REPL) record(file *diag.File, chunk *syntax.Function) {
	lines := []string{file.Text}
	if last := returned(chunk); last != nil {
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
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "(") { // else it would call the line before
			line = ";" + line
		}
		if line != "" {
			r.transcript = append(r.transcript, line)
		}
	}
}

func (r *REPL) save(name string) error {
	if len(r.transcript) == 0 {
		return problem("", "there is nothing to save yet")
	}
	name = unquoted(name)
	file, err := outfile.Create(name)
	if err != nil {
		return err
	}
	if _, err = io.WriteString(file, strings.Join(r.transcript, "\n")+"\n"); err == nil {
		err = file.Keep()
	}
	if err != nil {
		file.Discard()
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	r.Log.Notice("saved; gtr run %s runs it", name)
	return nil
}
