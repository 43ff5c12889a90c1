package repl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gtr/compiler/builtin/manual"
	"gtr/dsl/diag"
)

func (r *REPL) help(name string) error {
	if text, found := manual.Help(strings.TrimSuffix(name, "()")); found {
		r.show(text)
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, c := range r.commands() {
		if name == "" || c.name[1:] == strings.TrimPrefix(name, ".") {
			fmt.Fprintf(table, "%s %s\t%s\n", c.name, c.operand, c.help)
		}
	}
	_ = table.Flush() // Writing to a Builder cannot fail.
	switch {
	case name == "":
		r.show(introduction + text.String() + "\n" + manual.Index())
	case text.Len() > 0:
		r.show(text.String())
	default:
		return commandError(cmp.Or(diag.DidYouMean(name, manual.Topics()), ".help lists what there is"), "there is no help on %s", name)
	}
	return nil
}

const introduction = `Type Lua code, and press Tab to complete names. Probes keep running while you type:

  local bytes = sum()
  probe("sysret:read", function(args, ret) bytes[comm()]:add(ret) end)
  bytes

`

// withHintForShellHabit adds a hint to the syntax error of an entry that is written
// as gtr's command line would be, such as "probe syscall:read" or "list open".
func withHintForShellHabit(err error, entry string) error {
	inEntry, _ := errors.AsType[*diag.Error](err)
	switch typed := match(`^\s*(probe|span|list|help|watch|load|save) +['"]?([\w*][^\s'"]*)`, entry); {
	case inEntry == nil || typed == nil:
	case typed[1] == "probe" || typed[1] == "span":
		inEntry.Hint = fmt.Sprintf("entries are Lua: %s(%q, function(args) count(comm()) end)", typed[1], typed[2])
	default:
		inEntry.Hint = fmt.Sprintf("a command starts with a dot: .%s %s", typed[1], typed[2])
	}
	return err
}

func (r *REPL) suggestName(name string) {
	if known := r.prompt.Fields(nil); !slices.Contains(known, name) {
		if hint := diag.DidYouMean(name, append(known, r.commandNames()...)); hint != "" {
			r.Log.Notice("nothing is named %s; %s", name, hint)
		}
	}
}
