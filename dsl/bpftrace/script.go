package bpftrace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

var (
	luaKeywords = set(`and break do else elseif end false for function goto if in local nil not or repeat return then true until while`)
	// usedGlobals are the names that generated code needs, and that a variable must therefore not hide.
	usedGlobals = set(`_ _ENV arg args argv bt buf cast cdef cgroup cgroup_path comm cpu exit func gid ip kaddr kstack ksym kvar math now
		option override pairs path pid probe random reg require ret signal site str target task tid try uaddr uid ustack usym`)
)

// topLevel has what stands before the probes.
type topLevel struct {
	constants []string
	// constantNames is keyed by a constant's wanted name and its code.
	constantNames map[[2]string]string
	// globalNames are those of constants and maps. localNames are those of all variables so far.
	globalNames, localNames map[string]bool
	// attached counts the attach points, as bpftrace would.
	attached int
}

func (t *translator) newTopLevel() topLevel {
	top := topLevel{constantNames: map[[2]string]string{}, globalNames: map[string]bool{}, localNames: map[string]bool{}}
	for _, m := range t.maps {
		top.globalNames[m.lua] = true
	}
	return top
}

// freeName returns a name in Lua that is like one in the script, and is not taken.
func (t *translator) freeName(wanted string, isTaken func(string) bool) string {
	if wanted = notInName.ReplaceAllString(wanted, "_"); !luaName.MatchString(wanted) {
		wanted = "_" + wanted
	}
	name := wanted
	for n := 1; luaKeywords[name] || usedGlobals[name] || t.globalNames[name] || isTaken(name); n++ {
		name = wanted + "_" + choose(n == 1, "", strconv.Itoa(n))
	}
	return name
}

func (t *translator) globalName(wanted string) string {
	name := t.freeName(wanted, func(name string) bool { return t.localNames[name] })
	t.globalNames[name] = true
	return name
}

// hoist returns a name for a value that the script's top level computes.
func (t *translator) hoist(wanted string, v value) value {
	key := [2]string{wanted, v.code}
	if t.constantNames[key] == "" {
		t.constantNames[key] = t.globalName(wanted)
		t.constants = append(t.constants, t.origins.mark(t.statementAt, "local "+t.constantNames[key]+" = "+v.code))
	}
	v.code, v.level, v.inverse, v.lowBits = t.constantNames[key], prefixLevel, "", ""
	return v
}

// declareC passes the script's C to the machine, and keeps its text for the Lua.
func (t *translator) declareC(file *diag.File) {
	if len(t.program.C) == 0 && len(t.Includes) == 0 {
		return
	}
	var text strings.Builder
	for _, name := range t.Includes {
		text.WriteString(t.origins.mark(diag.Span{File: file}, "#include "+quote(name)) + "\n")
	}
	for _, c := range t.program.C {
		for _, note := range c.Before {
			text.WriteString(choose(note == ast.Blank, "", "//"+strings.TrimRight(printable(note), `\`)) + "\n")
		}
		offset := c.At.Start
		for line := range strings.Lines(c.At.Text()) {
			text.WriteString(t.origins.mark(diag.Span{File: file, Start: offset, End: offset + len(line)}, printable(line)))
			offset += len(line)
		}
		text.WriteString(choose(c.IsDirective, "", ";") + "\n")
	}
	const haveBTF = "#define BPFTRACE_HAVE_BTF\n"
	if t.c = text.String(); strings.Contains(t.c, "BPFTRACE_HAVE_BTF") {
		t.c = haveBTF + t.c
	}
	headers, err := t.machine.Declare(t.origins.file(file.Name, t.c))
	check(diag.Span{File: file}, err)
	for _, header := range headers {
		t.c = printable(header.Text) + "\n" + t.c
	}
}

// script returns the whole text, given that of the items.
func (t *translator) script(items string) string {
	declarations := t.capture(func() {
		all := slices.SortedFunc(maps.Values(t.maps), func(a, b *mapInfo) int { return a.number - b.number })
		for _, m := range all {
			t.withNotes(m.notes, func() { t.declareMap(m) })
		}
	})
	c := ""
	if t.c != "" {
		level := ""
		for strings.Contains(t.c, "]"+level+"]") {
			level += "="
		}
		c = fmt.Sprintf("cdef [%s[\n%s]%[1]s]", level, t.c)
	}
	parts := []string{
		t.capture(func() { t.comments(t.program.Header) }), `local bt = require("bpftrace")`, c,
		strings.Join(t.constants, "\n"), declarations, items, "bt.run" + t.runOptions(), t.capture(func() { t.comments(t.program.Closing) }),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n") + "\n"
}

func (t *translator) runOptions() string {
	var fields []string
	if !t.Quiet {
		fields = append(fields, fmt.Sprint("probes = ", t.attached))
	}
	if t.config.get("print_maps_on_exit") == "false" {
		fields = append(fields, "print_maps = false")
	}
	if most := t.config.get("max_cat_bytes"); most != settings["max_cat_bytes"].usual {
		fields = append(fields, "max_cat_bytes = "+most)
	}
	return table(fields)
}

func table(fields []string) string {
	return choose(len(fields) == 0, "{}", "{ "+strings.Join(fields, ", ")+" }")
}

// declareItems notes the macros and the declared maps, and finds the sites of the probes.
func (t *translator) declareItems(file *diag.File) {
	t.topLevel = t.newTopLevel()
	sites := 0
	for _, item := range t.program.Items {
		switch node := item.Node.(type) {
		case *ast.Macro:
			t.declareMacro(node)
		case *ast.MapDeclaration:
			m := t.mapNamed(node.Name, node.At)
			if m.declaration != nil {
				fail(node.At, "%s is declared twice", node.Name)
			}
			m.declaration, m.notes = node, item.Notes
		case *ast.Probe:
			sites += t.resolve(node)
		}
	}
	if sites == 0 {
		panic(&diag.Error{Message: file.Name + " has no probe that can be attached"})
	}
}

func (t *translator) items() {
	for _, item := range t.program.Items {
		t.statementAt = item.Span()
		switch node := item.Node.(type) {
		case *ast.Macro:
			if slices.ContainsFunc(item.Before, func(note string) bool { return note != ast.Blank }) {
				t.comments(slices.Concat(item.Before, []string{" (That is the macro " + node.Name + ", which is written out where it is used.)"}))
			}
		case *ast.Probe:
			t.withNotes(item.Notes, func() { t.probe(node) })
			t.comments([]string{ast.Blank})
		}
	}
}
