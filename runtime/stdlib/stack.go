package stdlib

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/vm"
)

type stack capture.Packed

func (s stack) captured() capture.Value { return capture.Packed(s) }

// thawStack gives one Lua value for equal stacks.
func (t *Tracer) thawStack(packed capture.Packed) lua.LValue {
	value := t.stacks.get(packed.Data)
	if value == nil {
		value = newObject(stack(packed), t.classes.stack)
		t.stacks.put(packed.Data, value)
	}
	return value
}

func (t *Tracer) stackClass() *lua.LTable {
	class := t.newClass("stack", functions{
		"__concat": concatAsText,
		"__tostring": func(L *lua.LState) int {
			return give(L, lua.LString(t.session.Codec.Text(self[stack](L, "stack").captured())))
		},
	})
	class.RawSetString("__index", t.newMethods(functions{"frames": t.frames}))
	return class
}

func (t *Tracer) frames(L *lua.LState) int {
	var frames []lua.LValue
	for _, frame := range t.session.Codec.Frames(capture.Packed(self[stack](L, "stack"))) {
		entry := vm.NewTable(0, 4)
		entry.RawSetString("name", lua.LString(cmp.Or(frame.Name, frame.String())))
		entry.RawSetString("module", lua.LString(cmp.Or(frame.Module, "vmlinux")))
		entry.RawSetString("addr", vm.Int(int64(frame.Address)))
		frames = append(frames, entry)
	}
	return give(L, vm.List(frames...))
}
