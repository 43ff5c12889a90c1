package api

import (
	"cmp"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
)

type stack capture.Packed

func (s stack) captured() capture.Value { return capture.Packed(s) }

// thawStack returns a stack as a Lua value. Equal stacks get the same value, so that they can be keys of a table.
func (t *Tracer) thawStack(packed capture.Packed) lua.LValue {
	object := t.stacks.get(packed.Data)
	if object == nil {
		object = newObject(stack(packed), t.classes.stack)
		t.stacks.put(packed.Data, object)
	}
	return object
}

func (t *Tracer) stackClass() *lua.LTable {
	text := func(s stack) string { return t.codec.Text(s.captured()) }
	class := classWithMethods(t, "stack", text, functions{"frames": t.frames})
	class.RawSetString("__concat", t.vm.L.NewFunction(concatAsText))
	return class
}

func (t *Tracer) frames(L *lua.LState) int {
	var frames []lua.LValue
	kernel, user := t.codec.Frames(capture.Packed(checkSelf[stack](L, "stack")))
	for _, frame := range kernel {
		frames = append(frames, kernelFrameTable(frame))
	}
	for _, word := range user {
		for _, frame := range t.codec.Names.Source(word) {
			frames = append(frames, userFrameTable(frame))
		}
	}
	return push(L, vm.List(frames...))
}

func (t *Tracer) frameOf(L *lua.LState) int {
	switch word, known := t.codec.AddressOf(capture.String(vm.CheckString(L, 1))); {
	case !known:
		return push(L, lua.LNil)
	case word.InKernel():
		frame := t.codec.Names.Kernel(uint64(word))
		frame.Address = uint64(word)
		return push(L, kernelFrameTable(frame))
	default:
		return push(L, userFrameTable(t.codec.Names.Lookup(word)))
	}
}

// frameTable returns what all frames have. If the function is not known, text stands for its name.
func frameTable(function string, text fmt.Stringer, module string, address, offset uint64) *lua.LTable {
	entry := vm.NewTable(0, 6)
	if function == "" {
		entry.RawSetString("name", lua.LString(text.String()))
	} else {
		entry.RawSetString("name", lua.LString(function))
		entry.RawSetString("offset", vm.Int(int64(offset)))
	}
	if module != "" {
		entry.RawSetString("module", lua.LString(module))
	}
	entry.RawSetString("addr", vm.Int(int64(address)))
	return entry
}

func kernelFrameTable(frame value.Frame) *lua.LTable {
	return frameTable(frame.Name, frame, cmp.Or(frame.Module, "vmlinux"), frame.Address, frame.Offset)
}

func userFrameTable(frame addrspace.Frame) *lua.LTable {
	entry := frameTable(frame.Name, frame, frame.Module, frame.Address, frame.Offset)
	if frame.Path != "" {
		entry.RawSetString("path", lua.LString(frame.Path))
	}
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
	return entry
}
