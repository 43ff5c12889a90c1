package vm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm"
)

func directory(t *testing.T, files map[string]string) string {
	root, tree := filepath.Join(t.TempDir(), "odd?;name"), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestRequire(t *testing.T) {
	t.Chdir(directory(t, map[string]string{"here.lua": "return 1", "third.lua": "return 'working directory'"}))
	m := newMachine(t, vm.Options{
		SearchPath: []string{
			directory(t, map[string]string{
				"first.lua": "print('runs once') return 'beside'", "deep/er.lua": "return ...", "folder/init.lua": "",
				"windows.lua": "\ufeff#!/usr/bin/lua\r\nreturn [[a\r\nb]]\r\n", "broken.lua": "\nreturn +",
				"hen.lua": "require('egg')", "egg.lua": "require('hen')", "fails.lua": "error('again')",
			}),
			"",
			directory(t, map[string]string{"first.lua": "return 'path'", "second.lua": "return 'path'"}),
		},
		Builtin: fstest.MapFS{
			"second.lua": {Data: []byte("return 'built in'")},
			"third.lua":  {Data: []byte("return 'built in'")},
			"ours.lua":   {Data: []byte("return {twice = function(n) return n * 2 end}")},
		},
	})
	m.Preload("native", func(L *lua.LState) int {
		L.Push(lua.LString("from Go"))
		return 1
	})
	m.expect("print(require('first'), require('first'), require('second'), (require('third')))", "runs once\nbeside\tbeside\tpath\tbuilt in")
	m.expect("print(require('deep.er'), require('folder'), require('native'), (require('windows')))", "deep.er\ttrue\tfrom Go\ta\nb")
	m.expectError("require('here')", "test.lua:1:9: module 'here' not found")
	m.expectError("require('secnod')", "did you mean second?")
	m.expectError("require('broken')", "broken.lua:2:8: expected an expression")
	m.expectError("require('hen')", "in a circle: hen -> egg -> hen")
	m.expectError("pcall(require, 'fails') require('fails')", "fails.lua:1:1: again")
	if _, err := m.run("local n = require('ours').twice({})"); err == nil || !strings.HasPrefix(err.Error(), "test.lua:1:11: attempt") {
		t.Errorf("an error in the built-in library must point at the script, not:\n%v", err)
	}
	m.expect("package.path = './?.lua' print((require('here')))", "1")
}

func TestJSON(t *testing.T) {
	m := newMachine(t, vm.Options{})
	m.L.SetGlobal("pointer", vm.Pointer(255))
	m.mustRun("json = require('json')")
	for source, want := range map[string]string{
		`{b = {1, 2.5, "x"}, a = true, c = json.null}`:                 `{"a":true,"b":[1,2.5,"x"],"c":null}`,
		`{math.maxinteger, math.mininteger, 0.1, 1e300, 1 / 0, 0 / 0}`: `[9223372036854775807,-9223372036854775808,0.1,1e+300,null,null]`,
		`{{}, json.array(), {[2] = 2, [1] = 1}, {[4000000] = 1}}`:      `[{},[],[1,2],{"4000000":1}]`,
		`"<\"\0\n\u{e9}\xff"`:   `"<\"\u0000\né\ufffd"`,
		`{[pointer] = pointer}`: `{"0xff":"0xff"}`,
		`setmetatable({}, {__pairs = function() return next, {k = 1} end})`: `{"k":1}`,
		`{a = {1}}, {indent = 1}`: "{\n \"a\": [\n  1\n ]\n}",
		`json.decode(' {"n": [9007199254740993, -1.5e2, null], "e": [], "o": {}, "s": "\\ud83d\\ude00"} ')`: `{"e":[],"n":[9007199254740993,-150,null],"o":{},"s":"😀"}`,
	} {
		m.expect("print(json.encode("+source+"))", want)
	}
	for source, want := range map[string]string{
		`json.encode{a = {print}}`:                              "JSON cannot hold a function at .a[1]",
		`local t = {} t.t = t json.encode(t)`:                   "a table that holds itself at .t",
		`json.encode{[1] = 1, ["1"] = 2}`:                       `two keys that both read "1"`,
		`json.encode{[{}] = 1}`:                                 "a key that is a table",
		`json.encode(json.array{[2] = 1})`:                      "keys are not 1 to n",
		`json.encode(1, {pretty = true})`:                       "unknown option 'pretty'",
		`json.decode('{\n "a": 1,}')`:                           "invalid JSON at line 2, column 9",
		`json.decode('1 2')`:                                    "invalid JSON at line 1, column 3",
		`json.decode('')`:                                       "unexpected end",
		`json.decode(("["):rep(1e6))`:                           "exceeded max depth",
		`local t for _ = 1, 2000 do t = {t} end json.encode(t)`: "nested this deep",
	} {
		m.expectError(source, want)
	}
}

func TestAdditionsToTheLibrary(t *testing.T) {
	newMachine(t, vm.Options{}).expect(`print(("/etc/passwd"):startswith("/etc"), ("a.c"):endswith("%.c"), (""):endswith(""))`, "true\tfalse\ttrue")
}

func TestStandardStreams(t *testing.T) {
	var problems strings.Builder
	m := newMachine(t, vm.Options{Stdin: strings.NewReader("12 rest\nline\n"), Stderr: &problems})
	m.expect(`io.write(io.read("n"), "|") print(io.read()) for line in io.lines() do io.stdout:write(line) end
		warn("unheard") warn("@on") warn("a", "b") io.stderr:write("c\n") os.execute("echo d >&2")`, "12| rest\nline")
	if got, want := problems.String(), "Lua warning: ab\nc\nd\n"; got != want {
		t.Errorf("standard error has %q, want %q", got, want)
	}
}

func TestCloseWritesOpenFilesOrSaysWhyNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	m := newMachine(t, vm.Options{})
	m.L.SetGlobal("path", lua.LString(path))
	m.mustRun(`io.open(path, "w"):write("kept") io.open("/dev/full", "w"):write("lost") reader = io.popen("exec sleep 1000")`)
	if err := m.Close(); err == nil || err.Error() != "cannot write /dev/full: No space left on device" {
		t.Errorf("Close gives %v", err)
	}
	if data, err := os.ReadFile(path); string(data) != "kept" {
		t.Errorf("the file has %q, %v", data, err)
	}
}

func TestAForLoopClosesItsFourthValueOnEveryWayOut(t *testing.T) {
	m := newMachine(t, vm.Options{})
	for _, exit := range []string{"", "if true then break end", "goto out", "do return end", "error()"} {
		m.expect(`pcall(function()
			for _ in next, {1}, nil, setmetatable({}, {__close = function() print("closed") end}) do `+exit+` end
			::out::
		end) print("after")`, "closed\nafter")
	}
}
