package api

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
)

type containerValue struct{ capture.Container }

func (c containerValue) captured() capture.Value { return c.Container }

// thawContainer gives equal containers the same value, so that they can be keys of a table.
func (t *Tracer) thawContainer(c capture.Container) lua.LValue {
	identity := fmt.Sprint(c.ID, "/", c)
	value := t.containers.get(identity)
	if value == nil {
		value = newObject(containerValue{c}, t.classes.container)
		t.containers.put(identity, value)
	}
	// A container that has been restarted has the same id, but a new cgroup.
	value.Value = containerValue{c}
	return value
}

func (t *Tracer) containerClass() *lua.LTable {
	self := func(L *lua.LState) containerValue { return checkSelf[containerValue](L, "container") }
	return t.newClass("container", functions{
		"__tostring": func(L *lua.LState) int { return push(L, lua.LString(self(L).String())) },
		"__concat":   concatAsText,
		"__index": func(L *lua.LState) int {
			c := self(L)
			fields := map[string]string{"name": c.Name, "id": c.ID, "image": c.Image, "pod": c.Pod, "namespace": c.Namespace}
			return push(L, textOrNil(fields[L.Get(2).String()]))
		},
	})
}

func (t *Tracer) containerFunctions() functions {
	return functions{
		"output.by_container": returning(lua.LBool(t.output.ByContainer)),
		"cgroup_path": func(L *lua.LState) int {
			return push(L, textOrNil(t.codec.Names.Cgroup(uint64(vm.CheckInt(L, 1))).Path))
		},
	}
}
