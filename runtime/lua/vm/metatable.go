package vm

import lua "github.com/yuin/gopher-lua"

// maxChain limits how many __index, __newindex or __call values one operation follows.
const maxChain = 2000

// Metatable returns the metatable of a table or a userdata, or nil.
func Metatable(value lua.LValue) *lua.LTable {
	var meta lua.LValue
	if t, ok := value.(*lua.LTable); ok {
		meta = t.Metatable
	} else if object, ok := value.(*lua.LUserData); ok {
		meta = object.Metatable
	}
	if s, ok := meta.(*Shape); ok {
		return s.meta
	} else if x, ok := meta.(*extras); ok {
		return x.meta
	}
	t, _ := meta.(*lua.LTable)
	return t
}

// isPlain reports whether a table is in the usual form, and has nothing that intercepts its operations.
func isPlain(t *lua.LTable) bool {
	if x, ok := t.Metatable.(*extras); ok {
		return x.meta == nil && x.onStore == nil
	}
	return isNil(t.Metatable)
}

// setMetatableOf gives a table a metatable, which may be nil.
func setMetatableOf(t, meta *lua.LTable) {
	if s, ok := t.Metatable.(*Shape); ok {
		t.Metatable = s.withMetatable(meta)
	} else if x, ok := t.Metatable.(*extras); ok {
		x.meta = meta
	} else {
		t.Metatable = orNil(meta)
	}
}

// metatableOf also knows the metatables that all values of a type share, as strings do.
func (v *VM) metatableOf(value lua.LValue) *lua.LTable {
	if _, isTable := value.(*lua.LTable); isTable {
		return Metatable(value)
	}
	if kind := value.Type(); kind != lua.LTUserData {
		return v.typeMetatables[kind]
	}
	return Metatable(value)
}

// fieldOf returns a field of a metatable that may be nil.
func fieldOf(meta *lua.LTable, name string) lua.LValue {
	if meta == nil {
		return lua.LNil
	}
	return Field(meta, name)
}

func metaField(L *lua.LState, value lua.LValue, name string) lua.LValue {
	return fieldOf(threadOf(L).vm.metatableOf(value), name)
}

// Get returns object[key].
func Get(L *lua.LState, object, key lua.LValue) lua.LValue {
	return threadOf(L).get(object, unbox(key))
}

func (t *thread) get(object lua.LValue, key register) lua.LValue {
	if table, ok := object.(*lua.LTable); ok {
		if value := rawGet(table, key); !isNil(value) {
			return value
		}
	}
	return t.getAbsent(object, key)
}

// getAbsent is get for an object that does not hold the key itself.
func (t *thread) getAbsent(object lua.LValue, key register) lua.LValue {
	for link := range maxChain {
		method := fieldOf(t.vm.metatableOf(object), "__index")
		if table, ok := method.(*lua.LTable); ok {
			if value := rawGet(table, key); !isNil(value) {
				return value
			}
		} else if _, ok := method.(*lua.LFunction); ok {
			return t.apply(method, object, key.box())
		} else if isNil(method) {
			checkIndexable(object, link)
			return method
		}
		object = method
	}
	panic(operatorError("'__index' chain too long; possible loop"))
}

// checkIndexable raises the error for an object that has no metamethod and is not a table. Only the
// first link of a chain is the operand that the script has named.
func checkIndexable(object lua.LValue, link int) {
	if _, isTable := object.(*lua.LTable); !isTable && link == 0 {
		panic(operandFailure("index", object, 0).thrown())
	} else if !isTable {
		raiseAtOperator("attempt to index a " + TypeName(object) + " value")
	}
}

// Set does object[key] = value.
func Set(L *lua.LState, object, key, value lua.LValue) { threadOf(L).set(object, unbox(key), value) }

func (t *thread) set(object lua.LValue, key register, value lua.LValue) {
	for link := range maxChain {
		table, isTable := object.(*lua.LTable)
		if isTable {
			if x, ok := table.Metatable.(*extras); ok && x.onStore != nil {
				t.intercept(x.onStore, key, value)
				return
			}
		}
		method := fieldOf(t.vm.metatableOf(object), "__newindex")
		if isNil(method) || isTable && !isNil(rawGet(table, key)) {
			checkIndexable(object, link)
			rawSet(table, key, value)
			return
		}
		if _, ok := method.(*lua.LFunction); ok {
			t.apply(method, object, key.box(), value)
			return
		}
		object = method
	}
	raiseAtOperator("'__newindex' chain too long; possible loop")
}

// length returns #value.
func (t *thread) length(value lua.LValue) register {
	if text, ok := value.(lua.LString); ok {
		return intRegister(int64(len(text)))
	}
	if method := fieldOf(t.vm.metatableOf(value), "__len"); !isNil(method) {
		return unbox(t.apply(method, value, value))
	}
	table, ok := value.(*lua.LTable)
	if !ok {
		panic(operandFailure("get length of", value, 0).thrown())
	}
	return intRegister(Length(table))
}
