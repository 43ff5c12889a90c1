package option

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"gtr/compiler/capture"
)

// Description returns a script's leading comment, without its tags.
func Description(source string) string {
	lines := slices.DeleteFunc(leadingComment(source), func(line string) bool { return strings.HasPrefix(line, "@") })
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// Tag returns what follows "--- @name" in a script's leading comment, or "".
func Tag(source, name string) string {
	for _, line := range leadingComment(source) {
		if value, found := strings.CutPrefix(line, "@"+name+" "); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// leadingComment returns the lines of the comment at the top of a script, without their dashes.
// The comment must start with "---". It ends at the first line that is not a comment, or is an
// annotation for the Lua language server.
func leadingComment(source string) []string {
	var lines []string
	for line := range strings.Lines(source) {
		line = strings.TrimRight(line, " \t\n")
		switch {
		case lines == nil && (line == "" || strings.HasPrefix(line, "#")):
			continue
		case strings.HasPrefix(line, "---@") && !strings.HasPrefix(line, "---@area ") && !strings.HasPrefix(line, "---@gtr "): // for the language server
		case strings.HasPrefix(line, "---"), lines != nil && strings.HasPrefix(line, "--"):
			text := strings.TrimPrefix(line[len("--"):], "-")
			lines = append(lines, strings.TrimPrefix(text, " "))
			continue
		}
		break
	}
	return lines
}

// Names lists the options that are known so far.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.isSwitch)) }

// ForeignHint returns advice for a user who has typed a flag of bpftrace or perf, or "" for any
// other word.
func ForeignHint(word string) string {
	return map[string]string{
		"-c": "a command to trace goes last, after --, as in: gtr run syscount -- make",
		"-l": "gtr list PATTERN lists sites", "-lv": "gtr list -v PATTERN lists sites with their arguments",
		"--info":    "gtr info shows what this kernel allows",
		"--dry-run": "gtr check compiles a script, and attaches nothing",
		"-I":        "GTR_PATH lists the folders in which require looks", "--include": "types come from BTF and DWARF, with no headers",
		"-g": "for call chains, use kstack() and ustack(), or gtr run profile",
	}[word]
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
			operand, _ := option.Unit.words()
			usage, help = usage+" "+operand, help+fmt.Sprintf(" (default %v)", value)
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
