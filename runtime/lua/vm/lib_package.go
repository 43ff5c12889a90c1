package vm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// modules is the state of require.
type modules struct {
	table, loaded, preload *lua.LTable
	loading                []string            // the modules that are being loaded, outermost first
	builtin                map[*diag.File]bool // the files that came from Options.Builtin
}

// Preload makes a Go module available to require. open pushes the module and returns 1.
func (v *VM) Preload(name string, open lua.LGFunction) {
	v.modules.preload.RawSetString(name, v.L.NewFunction(open))
}

func (v *VM) openPackage() {
	m := &v.modules
	m.loaded, m.preload, m.builtin = NewTable(0, 16), NewTable(0, 0), map[*diag.File]bool{}
	m.table = v.module("package", library{"searchpath": searchPath})
	m.table.RawSetString("path", lua.LString(v.defaultPath()))
	m.table.RawSetString("cpath", lua.LString(""))
	m.table.RawSetString("config", lua.LString("/\n;\n?\n!\n-\n"))
	m.table.RawSetString("loaded", m.loaded)
	m.table.RawSetString("preload", m.preload)
	m.table.RawSetString("searchers", List(
		v.L.NewFunction(v.searchPreload), v.L.NewFunction(v.searchFiles), v.L.NewFunction(v.searchBuiltin)))
}

// inSearchPath lists the files in which a module may be.
func (v *VM) inSearchPath(name string) []string {
	var paths []string
	for _, directory := range v.options.SearchPath {
		paths = append(paths, filepath.Join(directory, name+".lua"), filepath.Join(directory, name, "init.lua"))
	}
	return paths
}

func (v *VM) defaultPath() string { return strings.Join(v.inSearchPath("?"), ";") }

func (v *VM) require(L *lua.LState) int {
	m, name := &v.modules, lua.LString(CheckString(L, 1))
	if module := Get(L, m.loaded, name); lua.LVAsBool(module) {
		return push(L, module)
	}
	if i := slices.Index(m.loading, string(name)); i >= 0 {
		Errorf(L, "modules require each other in a circle: %s -> %s", strings.Join(m.loading[i:], " -> "), name)
	}
	loader, data := v.findLoader(L, name)
	m.loading = append(m.loading, string(name))
	defer func() {
		m.loading = slices.DeleteFunc(m.loading, func(other string) bool { return other == string(name) })
	}()
	if module := apply(L, loader, name, data); module != lua.LNil {
		Set(L, m.loaded, name, module)
	} else if Get(L, m.loaded, name) == lua.LNil {
		Set(L, m.loaded, name, lua.LTrue)
	}
	return push(L, Get(L, m.loaded, name), data)
}

func (v *VM) findLoader(L *lua.LState, name lua.LString) (loader, data lua.LValue) {
	searchers, ok := v.modules.table.RawGetString("searchers").(*lua.LTable)
	if !ok {
		Errorf(L, "'package.searchers' must be a table")
	}
	var tried strings.Builder
	for i := range Length(searchers) {
		found := applyFor(L, 2, RawGet(searchers, Int(i+1)), name)
		if found[0].Type() == lua.LTFunction {
			return found[0], found[1]
		} else if text, ok := toText(found[0]); ok && text != "" {
			tried.WriteString("\n\t" + text)
		}
	}
	f := &failure{message: fmt.Sprintf("module '%s' not found", name), level: 1, focus: CallSite(L).Arg(1)}
	// A script that catches the error gets Lua's long form.
	caller := v.thread.frameAt(1)
	long := f.message + ":" + tried.String()
	if caller != nil && caller.closure != nil {
		long = caller.at.place() + long
	}
	f.value, f.hint = lua.LString(long), v.moduleHint(string(name))
	panic(f.thrown())
}

func (v *VM) moduleHint(name string) string {
	if bare, ok := strings.CutSuffix(name, ".lua"); ok {
		return fmt.Sprintf("leave the ending out: require(%q)", bare)
	}
	names := stringKeys(v.modules.preload)
	folders := []fs.FS{v.options.Builtin}
	for _, directory := range v.options.SearchPath {
		folders = append(folders, os.DirFS(directory))
	}
	for _, folder := range folders {
		files, _ := fs.Glob(folder, "*.lua")
		for _, file := range files {
			names = append(names, strings.TrimSuffix(file, ".lua"))
		}
	}
	return cmp.Or(diag.DidYouMean(name, names),
		"require looks for Lua files beside the script, then in GTR_PATH, then in the built-in library")
}

func (v *VM) searchPreload(L *lua.LState) int {
	name := CheckString(L, 1)
	if loader := Get(L, v.modules.preload, lua.LString(name)); loader != lua.LNil {
		return push(L, loader, lua.LString(":preload:"))
	}
	return pushString(L, "no field package.preload['"+name+"']")
}

func (v *VM) searchFiles(L *lua.LState) int {
	templates, ok := toText(v.modules.table.RawGetString("path"))
	if !ok {
		Errorf(L, "'package.path' must be a string")
	}
	name := strings.ReplaceAll(CheckString(L, 1), ".", "/")
	// Unless the script has changed package.path, do not parse it: a directory's name may hold ?
	// or ;.
	candidates := v.inSearchPath(name)
	if templates != v.defaultPath() {
		candidates = expandPath(templates, name)
	}
	path, tried := findFile(candidates)
	if path == "" {
		return pushString(L, tried)
	}
	depth := strings.Count(name, "/")
	if !strings.HasSuffix(name, "init") && filepath.Base(path) == "init.lua" {
		depth++
	}
	if err := CheckTrust(path, depth); err != nil {
		Unwind(L, &diag.Error{At: CallSite(L).Arg(1), Message: err.Problem, Hint: err.Remedy})
	}
	return push(L, orRaise(v.loadFile(path)), lua.LString(path))
}

func (v *VM) searchBuiltin(L *lua.LState) int {
	name := CheckString(L, 1)
	base := strings.ReplaceAll(name, ".", "/")
	for _, path := range []string{base + ".lua", base + "/init.lua"} {
		if data, err := fs.ReadFile(v.options.Builtin, path); err == nil {
			file := diag.NewFile("builtin/"+path, string(data))
			v.modules.builtin[file] = true
			return push(L, orRaise(v.Load(file)), lua.LString(file.Name))
		}
	}
	return pushString(L, "no built-in module '"+name+"'")
}

// expandPath puts a name into each template of a path such as package.path.
func expandPath(templates, name string) []string {
	paths := strings.Split(templates, ";")
	for i, template := range paths {
		paths[i] = strings.ReplaceAll(template, "?", name)
	}
	return paths
}

// findFile returns the first file that exists, or else a message that lists those it tried. A file
// that cannot be checked for lack of permission counts as existing. Loading it then fails, which
// is better than silently loading a later one.
func findFile(candidates []string) (path, tried string) {
	var misses []string
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
			return path, ""
		}
		misses = append(misses, "no file '"+path+"'")
	}
	return "", strings.Join(misses, "\n\t")
}

func searchPath(L *lua.LState) int {
	name := CheckString(L, 1)
	if separator := optString(L, 3, "."); separator != "" {
		name = strings.ReplaceAll(name, separator, optString(L, 4, "/"))
	}
	path, tried := findFile(expandPath(CheckString(L, 2), name))
	if path == "" {
		return push(L, lua.LNil, lua.LString(tried))
	}
	return pushString(L, path)
}

func (v *VM) loadFile(path string) (*lua.LFunction, error) {
	file, err := v.open(path, os.O_RDONLY)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %s", path, systemMessage(err))
	}
	defer func() { _ = file.Close() }()
	return v.loadFrom(path, &interruptibleReader{vm: v, from: file})
}

func (v *VM) loadFrom(name string, source io.Reader) (*lua.LFunction, error) {
	file, err := syntax.Read(name, source)
	if _, inText := errors.AsType[*diag.Error](err); inText {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", name, systemMessage(err))
	}
	return v.Load(file)
}

// systemMessage returns an error in the words of C's strerror.
func systemMessage(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error()
	}
	text := errno.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
