package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

type counter struct{ *session.Counter }

func (c counter) captured() capture.Value { return c.Decl }

func (t *Tracer) newCounter(L *lua.LState) int {
	made, err := t.session.NewCounter(vm.CheckString(L, 1))
	check(L, locate(err, vm.CallSite(L).Arg(1)))
	return give(L, newObject(counter{made}, t.classes.counter))
}

func (t *Tracer) counterClass() *lua.LTable {
	class := t.newClass("counter", functions{"__tostring": func(L *lua.LState) int {
		return give(L, lua.LString("counter: "+self[counter](L, "counter").Decl.Name))
	}})
	class.RawSetString("__index", t.newMethods(functions{"read": func(L *lua.LState) int {
		count, err := self[counter](L, "counter").Read()
		check(L, err)
		if L.Push(vm.Int(count.Value)); count.Share == 1 {
			return 1
		}
		L.Push(vm.Float(count.Share))
		return 2
	}}))
	return class
}
