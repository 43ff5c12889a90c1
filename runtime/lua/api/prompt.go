package api

import (
	"regexp"
	"strings"

	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// A Prompt runs the REPL's entries. The top-level locals of one entry stay visible to later ones.
type Prompt struct {
	tracer *Tracer
	scope  *vm.Scope
}

// NewPrompt returns a prompt that has run nothing yet.
func (t *Tracer) NewPrompt() *Prompt {
	t.vm.L.G.Global.RawSetString("arg", vm.List())
	return &Prompt{t, t.vm.NewScope()}
}

// Mark returns a function that restores the variables to their present values.
func (p *Prompt) Mark() (undo func()) { return p.scope.Snapshot() }

// SearchFirst makes require look in a folder before all others.
func (p *Prompt) SearchFirst(folder string) { p.scope.SearchFirst(folder) }

// Run runs an entry. It returns a function that formats the entry's values, and gives "" if there are none. That
// leaves out the handles of the entry's new probes, because the REPL announces those itself.
func (p *Prompt) Run(file *diag.File) (values func() (string, error), err error) {
	t := p.tracer
	entry, err := p.scope.Load(file)
	if err != nil {
		return nil, err
	}
	known := len(t.backend.handles())
	results, err := t.callForResults(entry)
	return func() (string, error) {
		var texts []string
		separator := "\t"
		for _, result := range results {
			if h, is := objectOf[handle](result); is && h.number > known {
				continue
			}
			text, err := t.vm.Call(t.vm.L.NewFunction(t.inspect), result)
			if err != nil {
				return "", err
			}
			if texts = append(texts, text[0].String()); strings.Contains(text[0].String(), "\n") {
				separator = "\n"
			}
		}
		return strings.Join(texts, separator), nil
	}, err
}

// Fields returns the names that can follow a path such as kernel or linux.errno, for completion. For an empty path
// it returns the variables and keywords. It runs no Lua code.
func (p *Prompt) Fields(path []string) (names []string) {
	if len(path) == 0 {
		return append(p.scope.Names(), syntax.Keywords()...)
	}
	if fields := p.kernelFields(path); fields != nil {
		return fields
	}
	value := p.valueAt(path)
	if s, is := objectOf[shared](value); is {
		value = p.tracer.thaw(s.Record())
	}
	if a, is := objectOf[tallies](value); is {
		return aggregationFields(a)
	}
	for _, table := range p.tablesOf(value) {
		for key := range vm.Each(table) {
			if name, is := key.(lua.LString); is && isName(string(name)) {
				names = append(names, string(name))
			}
		}
	}
	return names
}

// Types returns the C types that entries can name.
func (p *Prompt) Types() target.Types { return p.tracer.cTypes() }

var kvarCall = regexp.MustCompile(`^kvar\(\s*["'](\w+)["'](?:\s*,\s*["']([^"']+))?`)

// kernelFields returns the fields at the end of a path that starts at a pointer into the kernel, or
// at a call of kvar or kernel.task. It goes by the types, and reads no memory.
func (p *Prompt) kernelFields(path []string) (names []string) {
	if len(path) > 1 && path[0] == "kernel" && strings.HasPrefix(path[1], "task(") {
		path = path[1:]
	}
	var typ btf.Type // It stays nil after an error, which only means that there is nothing to offer.
	if pointer, is := objectOf[cPointer](p.scope.Value(path[0])); is {
		typ = pointer.target
	} else if strings.HasPrefix(path[0], "task(") {
		typ, _ = target.ParseType(p.Types(), "struct task_struct")
	} else if call := kvarCall.FindStringSubmatch(path[0]); call != nil && call[2] != "" {
		typ, _ = target.ParseType(p.Types(), call[2])
	} else if call != nil {
		typ, _ = p.tracer.kernel.Target().VariableType(call[1])
	}
	for _, link := range path[1:] {
		name, _, _ := strings.Cut(link, "[")
		m, _ := types.FindMember(p.tracer.pointee(typ), name)
		typ = m.Type
	}
	for _, m := range types.Members(p.tracer.pointee(typ)) {
		names = append(names, m.Name)
	}
	return names
}

func aggregationFields(a tallies) []string {
	switch kind := a.Declared().Kind; kind {
	case capture.Hist:
		return append(state.FieldNames(kind), "add", "percentile", "buckets")
	case capture.Stats:
		return append(state.FieldNames(kind), "add")
	}
	return []string{"add"}
}

// Text returns the string that is stored at a path, or "" if the value there is not a string.
func (p *Prompt) Text(path []string) string {
	text, _ := p.valueAt(path).(lua.LString)
	return string(text)
}

func (p *Prompt) valueAt(path []string) lua.LValue {
	value := p.scope.Value(path[0])
	for _, name := range path[1:] {
		tables := p.tablesOf(value)
		for value = lua.LNil; len(tables) > 0 && value == lua.LNil; tables = tables[1:] {
			value = vm.Field(tables[0], name)
		}
	}
	return value
}

// tablesOf returns the tables in which Lua would look for a value's fields: the value itself if it is a table, and
// then its chain of __index tables.
func (p *Prompt) tablesOf(value lua.LValue) (tables []*lua.LTable) {
	const deepest = 16 // The chain may be a cycle.
	for len(tables) < deepest {
		switch v := value.(type) {
		case lua.LString:
			return append(tables, p.tracer.vm.StringMethods())
		case *lua.LTable:
			tables = append(tables, v)
		}
		class := vm.Metatable(value)
		if class == nil {
			break
		}
		value = vm.Field(class, "__index")
	}
	return tables
}
