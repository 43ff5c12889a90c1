package api

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
)

type stack capture.Packed

func (s stack) captured() capture.Value { return capture.Packed(s) }

// thawStack returns a stack as a Lua value. Equal stacks get the same value, so that they can be keys of a table.
func (t *Tracer) thawStack(packed capture.Packed) lua.LValue {
	value := t.stacks.get(packed.Data)
	if value == nil {
		value = newObject(stack(packed), t.classes.stack)
		t.stacks.put(packed.Data, value)
	}
	return value
}

func (t *Tracer) stackClass() *lua.LTable {
	text := func(s stack) string { return t.codec.Text(s.captured()) }
	class := classWithMethods(t, "stack", text, functions{"frames": t.frames})
	class.RawSetString("__concat", t.vm.L.NewFunction(concatAsText))
	return class
}

func (t *Tracer) frames(L *lua.LState) int {
	var frames []lua.LValue
	add := func(name, module string, address uint64) *lua.LTable {
		entry := vm.NewTable(0, 5)
		entry.RawSetString("name", lua.LString(name))
		if module != "" {
			entry.RawSetString("module", lua.LString(module))
		}
		entry.RawSetString("addr", vm.Int(int64(address)))
		frames = append(frames, entry)
		return entry
	}
	kernel, user := t.codec.Frames(capture.Packed(checkSelf[stack](L, "stack")))
	for _, frame := range kernel {
		add(cmp.Or(frame.Name, frame.String()), cmp.Or(frame.Module, "vmlinux"), frame.Address)
	}
	for _, word := range user {
		for _, frame := range t.codec.Names.Source(word) {
			entry := add(cmp.Or(frame.Name, frame.String()), frame.Module, frame.Address)
			if frame.File != "" {
				entry.RawSetString("file", lua.LString(frame.File))
			}
			if frame.Line != 0 {
				entry.RawSetString("line", vm.Int(int64(frame.Line)))
			}
			if frame.Language != "" {
				entry.RawSetString("language", lua.LString(frame.Language))
			}
			if frame.Inlined {
				entry.RawSetString("inlined", lua.LTrue)
			}
		}
	}
	return push(L, vm.List(frames...))
}
