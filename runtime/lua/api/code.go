package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

// A codeReader implements the builtins with which host code asks about functions and their calls.
type codeReader struct {
	*Tracer
	sites *site.Sites
	// tables gives each function the same table every time, so that scripts can use it as a key.
	tables map[*site.Function]*lua.LTable
}

func (t *Tracer) defineCodeReads(sites *site.Sites) {
	c := &codeReader{t, sites, map[*site.Function]*lua.LTable{}}
	define(t.vm, functions{"code.functions": c.functions, "code.calls": c.calls, "code.function_at": c.functionAt})
}

func (c *codeReader) checkFunctions(L *lua.LState) []*site.Function {
	found, err := c.sites.Functions(vm.CheckString(L, 1))
	check(L, locate(err, vm.CallSite(L).Arg(1)))
	return found
}

func (c *codeReader) functions(L *lua.LState) int {
	var list []lua.LValue
	for _, f := range c.checkFunctions(L) {
		list = append(list, c.tableOf(f))
	}
	return push(L, vm.List(list...))
}

func (c *codeReader) calls(L *lua.LState) int {
	var list []lua.LValue
	for _, f := range c.checkFunctions(L) {
		calls, err := f.Calls()
		check(L, err)
		for _, call := range calls {
			list = append(list, tableWith([]namedValue{{"callee", c.tableOf(call.Callee)}, {"site", textOrNil(call.Site)}, {"tail", lua.LBool(call.Tail)}}))
		}
	}
	return push(L, vm.List(list...))
}

func (c *codeReader) functionAt(L *lua.LState) int {
	switch word, known := c.codec.AddressOf(capture.String(vm.CheckString(L, 1))); {
	case !known:
		return fail(L, badArgument(L, 1, "no probe has sent that symbol").WithHint("code.functions finds a function by its name"))
	case word.InKernel():
		f, err := c.sites.KernelFunctionAt(uint64(word))
		check(L, err)
		return push(L, c.tableOf(f))
	default:
		frame := c.codec.Names.Lookup(word)
		return push(L, c.tableOf(c.sites.UserFunctionAt(frame.Path, frame.Name, frame.Address)))
	}
}

func (c *codeReader) tableOf(f *site.Function) lua.LValue {
	if f == nil {
		return lua.LNil
	}
	if c.tables[f] == nil {
		params := lua.LNil
		if f.Params != nil {
			params = listOfValues(f.Params)
		}
		c.tables[f] = tableWith([]namedValue{
			{"site", lua.LString(f.Site)}, {"name", lua.LString(f.Name)}, {"kind", lua.LString(f.Kind)}, {"file", textOrNil(f.File)},
			{"obstacle", textOrNil(f.Obstacle)}, {"entry_only", lua.LBool(f.EntryOnly)}, {"batched", lua.LBool(f.Batched)},
			{"cost", vm.Int(f.SpanCost().Nanoseconds())}, {"params", params}, {"results", listOfValues(f.Results)},
		})
	}
	return c.tables[f]
}

func listOfValues(values []site.Value) *lua.LTable {
	list := make([]lua.LValue, len(values))
	for i, v := range values {
		word := lua.LNil
		if v.Word != 0 {
			word = vm.Int(int64(v.Word))
		}
		list[i] = tableWith([]namedValue{{"name", textOrNil(v.Name)}, {"kind", lua.LString(v.Kind)}, {"size", vm.Int(int64(v.Size))}, {"word", word}})
	}
	return vm.List(list...)
}

// A namedValue is a field of a table.
type namedValue struct {
	name  string
	value lua.LValue
}

func tableWith(fields []namedValue) *lua.LTable {
	table := vm.NewTable(0, len(fields))
	for _, field := range fields {
		if field.value != lua.LNil {
			table.RawSetString(field.name, field.value)
		}
	}
	return table
}
