package option

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"gtr/compiler/capture"
)

// Description returns a script's leading comment, which starts with "---" and
// goes on to the first line that is no comment.
func Description(source string) string {
	var lines []string
	for line := range strings.Lines(source) {
		line = strings.TrimRight(line, " \t\r\n")
		switch {
		case lines == nil && (line == "" || strings.HasPrefix(line, "#")):
			continue
		case strings.HasPrefix(line, "---@"):
		case strings.HasPrefix(line, "---"), lines != nil && strings.HasPrefix(line, "--"):
			text := strings.TrimPrefix(line[len("--"):], "-")
			lines = append(lines, strings.TrimPrefix(text, " "))
			continue
		}
		break
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// Help returns a line for each declared option.
func (s *Set) Help() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, option := range s.declared {
		usage, help := Spell(option.Name), option.Help
		switch value := option.Default.(type) {
		case capture.Bool:
			if value {
				help += fmt.Sprintf(" (on unless --no-%s)", option.Name)
			}
		case capture.Int, capture.Float:
			usage, help = usage+" N", help+fmt.Sprintf(" (default %v)", value)
		case capture.String:
			usage, help = usage+" TEXT", help+fmt.Sprintf(" (default %q)", value)
		default:
			usage += " TEXT"
		}
		_, _ = fmt.Fprintf(columns, "  %s\t%s\n", usage, strings.TrimSpace(help))
	}
	_ = columns.Flush()
	return text.String()
}
