package api

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/lua/vm"
)

// These limit how much of a table is shown: the depth of nesting, the entries of one table, the entries of all
// tables together, and the width of a table that is kept on one line.
const (
	inspectedDepth   = 6
	inspectedEntries = 200
	inspectedInAll   = 5000
	inspectedWidth   = 78
)

// inspect formats its argument for the REPL. The text is what print would show, except that a table shows its
// contents.
func (t *Tracer) inspect(L *lua.LState) int {
	if text, isState := t.showState(L); isState {
		return push(L, lua.LString(text))
	}
	if text, isString := L.Get(1).(lua.LString); isString && text != "" {
		return push(L, lua.LString(safetext.Text(string(text))))
	}
	i := inspector{L: L, vm: t.vm}
	return push(L, lua.LString(i.text(L.Get(1))))
}

type inspector struct {
	L     *lua.LState
	vm    *vm.VM
	open  []*lua.LTable
	shown int
}

func (i *inspector) text(value lua.LValue) string {
	switch value := value.(type) {
	case lua.LString:
		return strconv.Quote(string(value))
	case *lua.LFunction:
		return i.function(value)
	case *lua.LTable:
		if class := vm.Metatable(value); class == nil || vm.Field(class, "__tostring") == lua.LNil || isRecordClass(class) {
			return i.table(value)
		}
	}
	if p, isPointer := objectOf[cPointer](value); isPointer {
		return fmt.Sprintf("(%s) %#x", p.typeName(), p.address)
	}
	return safetext.Text(vm.ToString(i.L, value))
}

func (i *inspector) function(function *lua.LFunction) string {
	if closure, isLua := vm.ClosureOf(function); isLua {
		return fmt.Sprintf("function at %s:%d", closure.Def.At.File.Name, closure.Def.At.Line())
	}
	name, _ := i.vm.BuiltinName(function)
	declared, _ := builtin.Lookup(name)
	return strings.TrimSpace("function " + name + declared.Signature)
}

func (i *inspector) table(table *lua.LTable) string {
	if slices.Contains(i.open, table) {
		return "<cycle>"
	}
	if len(i.open) == inspectedDepth {
		return "{...}"
	}
	i.open = append(i.open, table)
	defer func() { i.open = i.open[:len(i.open)-1] }()
	var parts []string
	position, left := int64(1), 0
	for key, value := range vm.Each(table) {
		// A struct from deref is shown whole, since its last fields matter as much as its first.
		if len(parts) == inspectedEntries && vm.TypeName(table) != recordName || i.shown >= inspectedInAll {
			left++
			continue
		}
		i.shown++
		if name, is := key.(lua.LString); is && isName(string(name)) {
			parts = append(parts, string(name)+" = "+i.text(value))
		} else if key == vm.Int(position) {
			parts, position = append(parts, i.text(value)), position+1
		} else {
			parts = append(parts, "["+i.text(key)+"] = "+i.text(value))
		}
	}
	if left > 0 {
		parts = append(parts, fmt.Sprintf("... %d more", left))
	}
	line := "{" + strings.Join(parts, ", ") + "}"
	if !strings.Contains(line, "\n") && terminal.Width(line)+2*len(i.open) <= inspectedWidth {
		return line
	}
	return "{\n  " + strings.ReplaceAll(strings.Join(parts, ",\n"), "\n", "\n  ") + "\n}"
}

func isName(text string) bool {
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(text, letters) == 0 && strings.Trim(text, letters+"0123456789") == "" && !slices.Contains(syntax.Keywords(), text)
}
