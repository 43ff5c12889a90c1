package main

import (
	"fmt"
	"strings"

	"gtr/compiler/object"
	"gtr/dsl/diag"
)

func dumpScript(call *invocation) (int, error) {
	obj, err := compile(call)
	if err != nil {
		return 0, err
	}
	return 0, show(listing(obj))
}

// listing returns an object's maps and programs as text.
func listing(obj *object.Object) string {
	if len(obj.Programs) == 0 {
		return "the script has no probes\n"
	}
	var maps []string
	for _, m := range obj.Maps {
		maps = append(maps, "map "+m.Name+"\t"+describeMap(m))
	}
	var text strings.Builder
	text.WriteString(columns(maps))
	for _, program := range obj.Programs {
		listProgram(&text, program)
	}
	return text.String()
}

func describeMap(m *object.Map) string {
	switch m.Type {
	case object.ArrayOfMaps:
		return fmt.Sprintf("%d of: %s", m.MaxEntries, describeMap(m.Inner))
	case object.RingBuffer:
		return fmt.Sprintf("ring buffer, %d bytes", m.MaxEntries)
	}
	kind := map[object.MapType]string{
		object.Array: "array", object.PerCPUArray: "per-CPU array", object.CgroupArray: "cgroup array",
		object.Hash: "hash", object.PerCPUHash: "per-CPU hash", object.LRUHash: "LRU hash", object.PerfEventArray: "perf event array",
	}[m.Type]
	return fmt.Sprintf("%s, capacity %d, %d-byte keys, %d-byte values", kind, m.MaxEntries, m.KeySize, m.ValueSize)
}

func describePoints(program *object.Program) string {
	const maxNamed = 4
	if len(program.Points) == 0 {
		return "rawtracepoint:" + program.RawTracepoint
	}
	var names []string
	for _, point := range program.Points {
		names = append(names, point.Site.Name)
	}
	if more := len(names) - maxNamed; more > 1 {
		names = append(names[:maxNamed], fmt.Sprintf("%d more", more))
	}
	return diag.List(names, "and")
}

// listStages shows a program's intermediate form after each stage that changed it.
func listStages(text *strings.Builder, stages []object.Stage) {
	for i, stage := range stages {
		if i > 0 && stage.Text == stages[i-1].Text {
			fmt.Fprintf(text, "--- after %s: no change\n", stage.After)
		} else {
			fmt.Fprintf(text, "--- after %s\n%s", stage.After, stage.Text)
		}
	}
	if len(stages) > 0 {
		text.WriteString("--- instructions\n")
	}
}

// listProgram shows a program's instructions under the lines of the script that they
// come from. It numbers them as the verifier does, so a 64-bit load counts as two.
func listProgram(text *strings.Builder, program *object.Program) {
	fmt.Fprintf(text, "\nprogram %s at %s, %d instructions\n", program.Name, describePoints(program), len(program.Instructions))
	listStages(text, program.Stages)
	shown := ""
	for at := program.Instructions.Iterate(); at.Next(); {
		if symbol := at.Ins.Symbol(); symbol != "" && at.Index > 0 {
			fmt.Fprintf(text, "%s:\n", symbol)
		}
		source := "(gtr's own)"
		if at.Index < len(program.Sources) && program.Sources[at.Index].File != nil {
			span := program.Sources[at.Index].Original()
			source = span.FileAndLine() + ": " + strings.TrimSpace(span.File.Line(span.Line()))
		}
		if source != shown {
			shown = source
			fmt.Fprintf(text, "; %s\n", source)
		}
		fmt.Fprintf(text, "%6d: %v\n", at.Offset, *at.Ins)
	}
}
