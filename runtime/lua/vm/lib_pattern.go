package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm/internal/pattern"
)

// A search looks for the pattern in argument 2 in the string in argument 1.
type search struct {
	pattern.Matcher
	anchored   bool
	start, end int // of the last match; end is -1 before the first
}

func (v *VM) newSearch(L *lua.LState, mayAnchor bool) *search {
	s := &search{Matcher: pattern.Matcher{Subject: CheckString(L, 1), Pattern: CheckString(L, 2), Poll: v.poll}, end: -1}
	if mayAnchor {
		s.Pattern, s.anchored = strings.CutPrefix(s.Pattern, "^")
	}
	return s
}

// next finds the first match at or after an offset. It skips an empty match at the end of the
// previous one.
func (s *search) next(from int64) bool {
	for ; from <= int64(len(s.Subject)); from++ {
		end := orRaise(s.At(int(from)))
		if end >= 0 && end != s.end {
			s.start, s.end = int(from), end
			return true
		}
		if s.anchored {
			break
		}
	}
	return false
}

// capture returns capture i, counting from 0. If the pattern has no captures, it returns the whole
// match.
func (s *search) capture(L *lua.LState, i int) lua.LValue {
	c := pattern.Capture{Start: s.start, End: s.end}
	if len(s.Captures) > 0 {
		c = s.Captures[i]
	}
	if c.End == pattern.Unfinished {
		Errorf(L, "unfinished capture")
	}
	if c.IsPosition {
		return Int(int64(c.Start + 1))
	}
	return detach(s.Subject[c.Start:c.End], s.Subject)
}

func (s *search) pushCaptures(L *lua.LState, least int) int {
	count := max(len(s.Captures), least)
	for i := range count {
		L.Push(s.capture(L, i))
	}
	return count
}

func (v *VM) find(L *lua.LState) int {
	subject, wanted := CheckString(L, 1), CheckString(L, 2)
	from := startOffset(OptInt(L, 3, 1), len(subject))
	switch {
	case from > int64(len(subject)):
	case lua.LVAsBool(L.Get(4)) || pattern.IsPlain(wanted):
		if i := int64(strings.Index(subject[from:], wanted)); i >= 0 {
			return pushInt(L, from+i+1) + pushInt(L, from+i+int64(len(wanted)))
		}
	default:
		if s := v.newSearch(L, true); s.next(from) {
			return pushInt(L, s.start+1) + pushInt(L, s.end) + s.pushCaptures(L, 0)
		}
	}
	return push(L, lua.LNil)
}

func (v *VM) match(L *lua.LState) int {
	if s := v.newSearch(L, true); s.next(startOffset(OptInt(L, 3, 1), len(s.Subject))) {
		return s.pushCaptures(L, 1)
	}
	return push(L, lua.LNil)
}

func (v *VM) gmatch(L *lua.LState) int {
	s := v.newSearch(L, false)
	from := startOffset(OptInt(L, 3, 1), len(s.Subject))
	return push(L, L.NewFunction(func(L *lua.LState) int {
		if !s.next(max(from, int64(s.end))) {
			return 0
		}
		return s.pushCaptures(L, 1)
	}))
}

func (v *VM) gsub(L *lua.LState) int {
	s := v.newSearch(L, true)
	limit := OptInt(L, 4, int64(len(s.Subject))+1)
	replacement := L.Get(3)
	template, isText := toText(replacement)
	if kind := replacement.Type(); !isText && kind != lua.LTTable && kind != lua.LTFunction {
		typeError(L, 3, "string/function/table")
	}
	if s.anchored {
		limit = min(limit, 1)
	}
	var result []byte
	copied, count := 0, int64(0)
	for ; count < limit && s.next(int64(copied)); count++ {
		result, copied = append(result, s.Subject[copied:s.start]...), s.end
		if isText {
			result = s.expand(L, result, template)
		} else {
			result = append(result, s.lookUp(L, replacement)...)
		}
		if len(result) > maxString {
			Errorf(L, "resulting string too large")
		}
	}
	return pushString(L, string(append(result, s.Subject[copied:]...))) + pushInt(L, count)
}

// expand appends a replacement string, in which %0 to %9 stand for captures.
func (s *search) expand(L *lua.LState, result []byte, template string) []byte {
	for {
		literal, rest, found := strings.Cut(template, "%")
		if result = append(result, literal...); !found {
			return result
		}
		switch {
		case strings.HasPrefix(rest, "%"):
			result = append(result, '%')
		case rest == "" || rest[0] < '0' || rest[0] > '9':
			Errorf(L, "invalid use of '%%' in replacement string")
		case rest[0] == '0':
			result = append(result, s.Subject[s.start:s.end]...)
		case int(rest[0]-'1') >= max(len(s.Captures), 1):
			Errorf(L, "invalid capture index %%%c", rest[0])
		default:
			text, _ := toText(s.capture(L, int(rest[0]-'1')))
			result = append(result, text...)
		}
		template = rest[1:]
	}
}

// lookUp returns the replacement for the match, when gsub was given a table or a function.
func (s *search) lookUp(L *lua.LState, replacement lua.LValue) string {
	var value lua.LValue
	if replacement.Type() == lua.LTTable {
		value = Get(L, replacement, s.capture(L, 0))
	} else {
		t := threadOf(L)
		L.Push(replacement)
		t.unyieldable++
		t.invoke(replacement, s.pushCaptures(L, 1), 1)
		t.unyieldable--
		value = pop(L)
	}
	if lua.LVIsFalse(value) {
		return s.Subject[s.start:s.end]
	}
	text, ok := toText(value)
	if !ok {
		Errorf(L, "invalid replacement value (a %s)", value.Type())
	}
	return text
}
