package symbol

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
)

// goSignature goes by the types, as Go's locations leave out what is not used.
func (d *debugData) goSignature(function *dwarf.Entry) Signature {
	var params, results []btf.FuncParam
	for _, e := range d.formals(function) {
		e = d.origin(e)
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

// goClosure finds what the compiler adds to a function's name for one inside it.
var goClosure = regexp.MustCompile(`\.(func|deferwrap|gowrap)\d|-`)

// goDictionaryAt returns where a generic function takes its types, or -1: first,
// or in a method after the receiver.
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

// asInGoSource takes &x, which points to a variable that escaped to the heap, for x.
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

// goInlined returns the inlined calls of the Go functions whose names are wanted.
func (b *Binary) goInlined(wanted func(name string) bool) (places []Place) {
	t := b.goTable()
	if t == nil {
		return nil
	}
	names, offset := map[uint64]string{}, 0
	for name := range bytes.SplitSeq(t.names, []byte{0}) {
		if len(name) <= maxName && wanted(string(name)) {
			names[uint64(offset)] = string(name)
		}
		offset += len(name) + 1
	}
	for i := uint64(0); i < t.count && len(names) > 0; i++ {
		f, last := t.function(i), int64(-1)
		table, calls := f.inlining()
		for r := range f.runs(table) {
			last = max(last, r.Value)
		}
		graph := sync.OnceValue(func() *goGraph { return b.newGoGraph(f) })
		for index := range min(uint64(last+1), f.end-f.start, uint64(len(calls))) {
			if name, mark, found := f.inlinedCall(calls, index); found && names[name] != "" {
				entry, doubtful := mark, false
				if graph() != nil {
					entry, doubtful = graph().entry(int64(index), mark)
				}
				places = append(places, Place{Func: names[name], Address: entry, Doubtful: doubtful, Args: lazily(func() []target.Arg { return b.goInlinedArgs(names[name], mark, entry) })})
			}
		}
	}
	return places
}

// goInlinedArgs takes the parameters of the copy that starts nearest to a call's entry.
// The mark has the call's line.
func (b *Binary) goInlinedArgs(name string, mark, entry uint64) []target.Arg {
	unknown := []target.Arg{{Loc: target.Nowhere("this copy is inlined, and no DWARF says where its arguments are")}}
	d, err := b.dwarf()
	if err != nil {
		return unknown
	}
	s, found := d.functionScope("", entry)
	if !found {
		return unknown
	}
	f, _ := b.goTable().around(mark)
	_, line := f.position(mark)
	var nearest *dwarf.Entry
	distance := func(call *dwarf.Entry) uint64 {
		start, _ := d.entryOf(call)
		return max(start, entry) - min(start, entry)
	}
	_ = d.walk(s.blocks[0], func(nest []*dwarf.Entry) { // what was read before any damage serves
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
