package compiler_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"gtr/compiler"
	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/internal/errorcases"
)

// fuzzGlobals is made by hand: a fuzzer's input must never run as host code.
func fuzzGlobals() map[string]capture.Value {
	names := &capture.Table{Length: 2}
	names.Add(capture.Int(1), capture.String("one"))
	names.Add(capture.Int(2), capture.String("two"))
	names.Add(capture.String("one"), capture.Int(1))
	globals := map[string]capture.Value{"t": names, "ev": &capture.Event{Name: "ev"}, "faults": &capture.Counter{}}
	for name, kind := range map[string]capture.StateKind{"m": capture.Map, "s": capture.Shared, "c": capture.Count, "total": capture.Stats, "h": capture.Hist} {
		globals[name] = &capture.State{Kind: kind, Name: name, Capacity: 8}
	}
	for _, b := range builtin.All() {
		library, name, inLibrary := strings.Cut(b.Name, ".")
		if !inLibrary {
			globals[b.Name] = capture.Builtin(b.Name)
			continue
		}
		if globals[library] == nil {
			globals[library] = &capture.Table{}
		}
		globals[library].(*capture.Table).Add(capture.String(name), capture.Builtin(b.Name))
	}
	return globals
}

func fuzzSite(k *target.Kernel) *target.Site {
	var args []target.Arg
	for i, declared := range [][2]string{{"fd", "int"}, {"buf", "char *"}, {"count", "unsigned long"}} {
		typ, _ := target.ParseType(nil, declared[1])
		args = append(args, target.Arg{
			Name: declared[0], Type: typ, User: true,
			Loc: target.Location{Kind: target.InSyscallRegs, Offset: k.Arch.SyscallArgs[i]},
		})
	}
	return &target.Site{Name: "syscall:write", Func: "write", Args: func() []target.Arg { return args }}
}

// FuzzCompile takes the body of a probe function. Whatever it is, the compiler
// makes programs of it or points at a place in it.
func FuzzCompile(f *testing.F) {
	body := regexp.MustCompile(`function\(args\) (.*) end\)`)
	for _, c := range errorcases.Read(f, "testdata/errors/*.txt") {
		if match := body.FindStringSubmatch(c.File.Text); match != nil {
			f.Add(match[1])
		}
	}
	f.Add(`local r = {a = comm(), 1}; for i, v in ipairs(t) do r.a = r.a .. v .. i end; m[r] = (m[r] or 0) + faults:read()`)
	f.Add(`local a, b, n = string.unpack(">I2z", buf(args.buf, args.count)); h[b]:add(a); ev:emit{n = n, at = try(task().mm.pgd)}`)
	k := openKernel(f).Target()
	site := fuzzSite(k)
	f.Fuzz(func(t *testing.T, source string) {
		chunk, err := resolve.File(diag.NewFile("fuzz.lua", "local args = ... "+source+"\n"))
		if err != nil {
			return
		}
		globals := fuzzGlobals()
		probe := &capture.Probe{
			At: chunk.At, Sites: []*target.Site{site}, Func: &capture.Function{Def: chunk, Globals: globals},
			Strings: globals["string"].(*capture.Table),
		}
		fields := []capture.Entry{{Key: capture.String("hits"), Value: capture.Int(0)}, {Key: capture.String("on"), Value: capture.Bool(true)}}
		stored := map[*capture.State]capture.Stored{globals["s"].(*capture.State): {Contents: fields}}
		_, err = compiler.Compile(object.Setting{Kernel: k, Rings: 1, RingSize: 1 << 20}, compiler.Batch{Probes: []*capture.Probe{probe}, Stored: stored})
		if internal, ok := errors.AsType[*diag.InternalError](err); ok {
			t.Fatalf("%v\n%s", err, internal.Dump)
		}
		if problem, ok := errors.AsType[*diag.Error](err); ok && (problem.At.File == nil || problem.Error() == "") {
			t.Fatalf("the error has no place: %v", err)
		}
	})
}
