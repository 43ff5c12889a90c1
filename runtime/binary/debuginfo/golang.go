package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
)

// goSignature places a Go function's arguments and results by their types and Go's calling
// convention. The locations in Go's DWARF are not used, because they leave out unused
// arguments.
func (d *debugData) goSignature(function *dwarf.Entry) Signature {
	var params, results []btf.FuncParam
	listed := map[string]bool{}
	for _, e := range d.formals(function) {
		e = d.origin(e)
		// In a function that has a defer, Go lists each result without a name twice.
		if strings.HasPrefix(nameOf(e), "~r") && listed[nameOf(e)] {
			continue
		}
		listed[nameOf(e)] = true
		param := btf.FuncParam{Name: nameOf(e), Type: d.types.of(e)}
		if strings.HasPrefix(param.Name, "~") || param.Name == "_" {
			param.Name = ""
		}
		if isGoResult(e) {
			param.Name = cmp.Or(param.Name, fmt.Sprint("r", len(results)))
			results = append(results, param)
		} else {
			params = append(params, param)
		}
	}
	dictionary := goDictionaryAt(nameOf(d.origin(function)))
	if dictionary >= 0 && dictionary <= len(params) && !slices.ContainsFunc(params, func(p btf.FuncParam) bool { return p.Name == goDictionary }) {
		params = slices.Insert(params, dictionary, btf.FuncParam{Name: goDictionary, Type: target.Integer(8, false)})
	}
	args, returned := d.arch.GoCall(params, results)
	signature := Signature{Args: slices.DeleteFunc(args, func(arg target.Arg) bool { return arg.Name == goDictionary })}
	switch len(returned) {
	case 0:
		signature.Result.Type = &btf.Void{}
	case 1:
		signature.Result = returned[0]
	default:
		signature.Result = target.Together(returned)
	}
	signature.Result.Name = "ret"
	return signature
}

const goDictionary = ".dict"

// goClosure matches the suffix that Go's compiler adds to a function's name to name a closure
// inside it.
var goClosure = regexp.MustCompile(`\.(func|deferwrap|gowrap)\d|-`)

// goDictionaryAt returns the position of the hidden argument in which a generic function
// receives its type dictionary, or -1 if it has none. The dictionary comes first, or after the
// receiver in a method. Closures do not take one.
func goDictionaryAt(name string) int {
	after := name[strings.LastIndex(name, "]")+1:]
	switch {
	case !strings.Contains(name, "[go.shape.") || goClosure.MatchString(after):
		return -1
	case after == "":
		return 0
	}
	return 1
}

// asInGoSource presents a variable that escaped to the heap under its own name. Go's DWARF
// describes such a variable x as a pointer named &x.
func (d *debugData) asInGoSource(local target.Arg) target.Arg {
	name, escaped := strings.CutPrefix(local.Name, "&")
	pointer, isPointer := btf.UnderlyingType(local.Type).(*btf.Pointer)
	if !escaped || !isPointer {
		return local
	}
	if local.Name = name; local.Loc.Kind == target.InContext {
		local.Type, local.Loc = pointer.Target, target.Location{Kind: target.Indirect, Register: local.Loc.Offset}
	} else if _, isStruct := btf.UnderlyingType(pointer.Target).(*btf.Struct); !isStruct {
		local.Loc = target.Nowhere("it is on the heap, and no register has its address")
	}
	return local
}

// GoInlinedArgs returns the parameters of an inlined call of a Go function, given the line of
// the call and its first instruction. If the line has several such calls, it takes the one that
// starts nearest to entry. It may be called on a nil Debug.
func (debug *Debug) GoInlinedArgs(name string, line int, entry uint64) []target.Arg {
	unknown := []target.Arg{{Loc: target.Nowhere("this copy is inlined, and no DWARF says where its arguments are")}}
	if debug == nil {
		return unknown
	}
	d, err := debug.load()
	if err != nil {
		return unknown
	}
	s, found := d.functionScope("", entry)
	if !found {
		return unknown
	}
	var nearest *dwarf.Entry
	distance := func(call *dwarf.Entry) uint64 {
		start, _ := d.entryOf(call)
		return max(start, entry) - min(start, entry)
	}
	_ = d.walk(s.blocks[0], func(nest []*dwarf.Entry) { // if the entries are damaged, use those before the damage
		call := nest[len(nest)-1]
		isCopy := call.Tag == dwarf.TagInlinedSubroutine && numberOf(call, dwarf.AttrCallLine) == int64(line) && nameOf(d.origin(call)) == name
		if isCopy && (nearest == nil || distance(call) < distance(nearest)) {
			nearest = call
		}
	})
	if nearest == nil {
		return unknown
	}
	s.blocks = append(s.blocks, nearest)
	return s.parameters(1, true)
}
