package vm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/internal/safetext"
)

// maxJSONDepth limits how deeply the tables of an encoded value may nest.
const maxJSONDepth = 1000

// A jsonModule holds the stand-ins for two things that JSON has and Lua lacks: null, and an empty
// array that differs from an empty object.
type jsonModule struct {
	null      *lua.LUserData
	arrayMeta *lua.LTable // marks a table as an array, even when it is empty
}

func (v *VM) openJSON(L *lua.LState) int {
	nullMeta := v.install(NewTable(0, 2), library{"__tostring": func(L *lua.LState) int { return pushString(L, "null") }})
	nullMeta.RawSetString("__name", lua.LString("json.null"))
	m := &jsonModule{null: &lua.LUserData{Metatable: nullMeta}, arrayMeta: NewTable(0, 1)}
	m.arrayMeta.RawSetString("__jsontype", lua.LString("array")) // for output.record, which sees only a copy
	module := v.install(NewTable(0, 4), library{
		"encode": m.encode, "decode": m.decode,
		"array": func(L *lua.LState) int {
			if L.Get(1) == lua.LNil {
				L.Insert(NewTable(0, 0), 1)
			}
			t := CheckTable(L, 1)
			setMetatableOf(t, m.arrayMeta)
			return push(L, t)
		},
	})
	module.RawSetString("null", m.null)
	return push(L, module)
}

type jsonEncoder struct {
	*jsonModule
	L    *lua.LState
	text bytes.Buffer
	path []lua.LValue // the keys that lead to the value at hand
	open []lua.LValue // the tables on that path
}

func (m *jsonModule) encode(L *lua.LState) int {
	e := &jsonEncoder{jsonModule: m, L: L}
	indent := int64(0)
	if L.Get(2) != lua.LNil {
		for key, value := range Each(CheckTable(L, 2)) {
			checkArg(L, key == lua.LString("indent"), 2, "unknown option '"+ToString(L, key)+"'; there is only indent")
			n, ok := ToInt(value)
			checkArg(L, ok && n >= 0 && n <= 16, 2, "indent is a number of spaces, from 0 to 16")
			indent = n
		}
	}
	e.value(checkAny(L, 1))
	if indent == 0 {
		return pushString(L, e.text.String())
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, e.text.Bytes(), "", strings.Repeat(" ", int(indent))); err != nil {
		Raise(L, err)
	}
	return pushString(L, indented.String())
}

func (e *jsonEncoder) refuse(what string) {
	var path strings.Builder
	for _, key := range e.path[:min(len(e.path), 8)] {
		if name, ok := key.(lua.LString); ok {
			path.WriteString("." + string(name))
		} else {
			path.WriteString("[" + ToString(e.L, key) + "]")
		}
	}
	if path.Len() > 0 {
		what += " at " + path.String()
	}
	Errorf(e.L, "JSON cannot hold %s", what)
}

func (e *jsonEncoder) value(value lua.LValue) {
	if n, ok := ToInt(value); ok {
		e.text.WriteString(strconv.FormatInt(n, 10))
		return
	}
	_, isTable := value.(*lua.LTable)
	f, isFloat := ToFloat(value)
	switch {
	case value == lua.LNil, value == e.null, isFloat && (math.IsNaN(f) || math.IsInf(f, 0)):
		e.text.WriteString("null")
	case isFloat:
		digits, _ := json.Marshal(f)
		e.text.Write(digits)
	case value.Type() == lua.LTBool:
		e.text.WriteString(value.String())
	case isTable, metaField(e.L, value, "__pairs") != lua.LNil:
		e.container(value)
	default:
		e.quote(e.textOf(value, "a "+TypeName(value)))
	}
}

// textOf converts a value such as a pointer or a stack to a string. It refuses an object that has
// no __tostring.
func (e *jsonEncoder) textOf(value lua.LValue, what string) string {
	if address(value) != "" && metaField(e.L, value, "__tostring") == lua.LNil {
		e.refuse(what)
	}
	return ToString(e.L, value)
}

func (e *jsonEncoder) quote(text string) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string and a buffer cannot fail
	// print would escape these characters in a way that JSON does not know.
	for _, r := range strings.TrimSuffix(quoted.String(), "\n") {
		if safetext.IsVisible(r) {
			e.text.WriteRune(r)
		} else {
			fmt.Fprintf(&e.text, `\u%04x`, r)
		}
	}
}

type member struct {
	key, value lua.LValue
	name       string
}

// index returns 0 for a key that is not an integer.
func (m member) index() int64 {
	n, _ := ToInt(m.key)
	return n
}

// members returns the keys and values that pairs would give.
func (e *jsonEncoder) members(container lua.LValue) (members []member) {
	method := metaField(e.L, container, "__pairs")
	if method == lua.LNil {
		for key, value := range Each(container.(*lua.LTable)) {
			members = append(members, member{key: key, value: value})
		}
		return members
	}
	for step := applyFor(e.L, 3, method, container); ; {
		pair := applyFor(e.L, 2, step...)
		if step[2] = pair[0]; pair[0] == lua.LNil {
			return members
		}
		members = append(members, member{key: pair[0], value: pair[1]})
	}
}

func (e *jsonEncoder) container(container lua.LValue) {
	if slices.Contains(e.open, container) {
		e.refuse("a table that holds itself")
	} else if len(e.open) == maxJSONDepth {
		e.refuse("tables nested this deep")
	}
	members := e.members(container)
	t, isTable := container.(*lua.LTable)
	marked := isTable && Metatable(t) == e.arrayMeta
	isArray := (marked || len(members) > 0) && !slices.ContainsFunc(members, func(m member) bool {
		return m.index() < 1 || m.index() > int64(len(members))
	})
	brackets := "[]"
	if isArray {
		slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.index(), b.index()) })
	} else if marked {
		e.refuse("an array whose keys are not 1 to n")
	} else {
		brackets = "{}"
		e.nameMembers(members)
	}
	e.open = append(e.open, container)
	e.text.WriteByte(brackets[0])
	for i, m := range members {
		if i > 0 {
			e.text.WriteByte(',')
		}
		if !isArray {
			e.quote(m.name)
			e.text.WriteByte(':')
		}
		e.path = append(e.path, m.key)
		e.value(m.value)
		e.path = e.path[:len(e.path)-1]
	}
	e.text.WriteByte(brackets[1])
	e.open = e.open[:len(e.open)-1]
}

// nameMembers names an object's members, and sorts them by name.
func (e *jsonEncoder) nameMembers(members []member) {
	for i, m := range members {
		members[i].name = strings.ToValidUTF8(e.textOf(m.key, "a key that is a "+TypeName(m.key)), "\ufffd")
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(members); i++ {
		if members[i].name == members[i-1].name {
			e.refuse("two keys that both read " + strconv.Quote(members[i].name))
		}
	}
}

func (m *jsonModule) decode(L *lua.LState) int {
	text := strings.TrimPrefix(CheckString(L, 1), "\ufeff")
	// Validate the text first. Unlike the Token method, Unmarshal reports the offset of every
	// mistake, and limits the depth.
	if problem, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		at := diag.Span{File: diag.NewFile("", text), Start: max(int(problem.Offset)-1, 0)}
		Errorf(L, "invalid JSON at line %d, column %d: %v", at.Line(), at.Column(), problem)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return push(L, m.next(decoder))
}

// next decodes the next value from text that is known to be valid. It returns Go's nil at a
// closing bracket.
func (m *jsonModule) next(decoder *json.Decoder) lua.LValue {
	switch token := orRaise(decoder.Token()).(type) {
	case bool:
		return lua.LBool(token)
	case string:
		return lua.LString(token)
	case json.Number:
		return toNumber(lua.LString(token))
	case json.Delim:
		if token == '[' || token == '{' {
			return m.nextContainer(decoder, token == '[')
		}
		return nil
	}
	return m.null
}

func (m *jsonModule) nextContainer(decoder *json.Decoder, isArray bool) lua.LValue {
	t := NewTable(0, 0)
	for index := 1; ; index++ {
		switch item := m.next(decoder); {
		case item == nil && isArray && index == 1:
			t.Metatable = m.arrayMeta
			return t
		case item == nil:
			return t
		case isArray:
			setItem(t, index, item)
		default:
			RawSet(t, item, m.next(decoder))
		}
	}
}
