package site

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gtr/compiler/target"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/binary/symname"
)

// userFunctions returns the functions that a uprobe: pattern names. If its file has none of that
// name, they are those that the file would import.
func (s *Sites) userFunctions(r request) (found []*Function, _ error) {
	f, programs, err := s.splitUserPattern(r)
	if err != nil {
		return nil, err
	}
	for _, f.program = range programs {
		if err := f.checkGo(); err != nil {
			return nil, err
		}
		f.awaitDebugFile()
		functions := f.functions(f.name)
		if err := CheckCount(len(functions)); err != nil {
			return nil, err
		}
		for _, fn := range functions {
			found = append(found, s.userFunction(f.program, fn))
		}
		if parts := userOffsetForm.FindStringSubmatch(f.name); parts != nil && parts[3] != "" {
			address, _ := strconv.ParseUint(parts[3], 0, 64) // No function starts at an address that is too large.
			found = append(found, s.userFunctionsAt(f.program, address)...)
		}
	}
	if found == nil && programs[0].Imports(f.name) {
		return s.imported(programs[0], f.name), nil
	}
	return found, nil
}

// UserFunctionAt returns the function that starts at an address in a file, or nil. The name must be
// that function's, since a process in another container may mean another file by the same path.
func (s *Sites) UserFunctionAt(path, name string, address uint64) *Function {
	programs, err := s.user.open(request{}, path)
	if err != nil {
		return nil
	}
	if around, _ := programs[0].Around(address); around.Name() != name {
		return nil
	}
	if found := s.userFunctionsAt(programs[0], address); len(found) == 1 {
		return found[0]
	}
	return nil
}

// userFunctionsAt returns the function that starts at an address, if there is one. For an IFUNC's
// resolver it returns the implementations.
func (s *Sites) userFunctionsAt(p *program, address uint64) []*Function {
	if fn, known := p.Extent(address); known && fn.Address == address {
		return s.implementations(p, fn)
	}
	return nil
}

func (s *Sites) implementations(p *program, named symbol.Function) (found []*Function) {
	original, _ := p.SplitClone(named)
	name := cmp.Or(symname.Demangle(original), fmt.Sprintf("%#x", named.Address))
	for _, choice := range p.Choices(named) {
		found = append(found, s.userFunction(p, userFunction{choice, name, name, named.Indirect}))
	}
	return found
}

// imported returns the functions that a file's reference to a symbol may lead to: those of the first
// file that defines it, in the order in which the dynamic linker searches.
func (s *Sites) imported(from *program, name string) (found []*Function) {
	if from.searched == nil {
		from.searched = []*program{from}
		for _, path := range cmp.Or(from.view, s.user.view()).Needed(from.Path) {
			if libraries, err := s.user.open(request{}, path); err == nil {
				from.searched = append(from.searched, libraries[0])
			}
		}
	}
	for _, p := range from.searched {
		if p != from && p.Imports(name) {
			continue // Any function of that name there is a static one.
		}
		for _, fn := range p.Linked(name) {
			found = append(found, s.implementations(p, fn)...)
		}
		if found != nil {
			break
		}
	}
	return found
}

// spellingOf returns a FILE that stands for a program and for no other.
func (u *userSpace) spellingOf(p *program) string {
	name := p.Path
	if known := u.named[name]; known != nil && !slices.Equal(known, []*program{p}) {
		name = p.KernelPath()
	}
	u.named[name] = []*program{p}
	return name
}

func (s *Sites) userFunction(p *program, fn userFunction) *Function {
	// Functions that share their code are one function here, under the name by which it was first found.
	if first, known := p.copies[fn.Address]; known {
		fn = first
	}
	p.copies[fn.Address] = fn
	return s.describe("uprobe:"+s.user.spellingOf(p)+":"+nameOfCopy(fn.source, fn.Address), func(f *Function) {
		hook, _ := s.user.hook()
		f.Name, f.File, f.Kind, f.Batched = fn.source, p.Path, choose(p.IsGo(fn.Address), GoFunction, UserFunction), hook.IsMultiLink()
		f.findCalls = func() ([]Call, error) { return s.userCalls(p, fn), nil }
		probed, err := probepoint.Entry(p.Binary, fn.Function)
		if err != nil {
			probed, f.Obstacle = fn.Address, err.Error()
		} else if p.IsGoAssembly(fn.Address) {
			f.Obstacle = "it is Go's assembly code, whose calls cannot be matched to a goroutine"
		}
		returns, err := probepoint.ChooseReturns(p.Binary, fn.Function, probed, s.user.throws)
		f.EntryOnly = err != nil
		signature := p.Signature(fn.Function, probed)
		if returns.Early != "" {
			signature.Result.Loc = target.Nowhere("the call may count as ended at a tail call")
		}
		f.setSignature(p.Arch, signature.Args, signature.Result)
	})
}

func (s *Sites) userCalls(p *program, fn userFunction) (calls []Call) {
	for _, call := range probepoint.Callsites(p.Binary, fn.Function) {
		var callees []*Function
		switch {
		case call.Import != "":
			callees = s.imported(p, call.Import)
		case call.Target != 0:
			callees = s.userFunctionsAt(p, call.Target)
		default:
			part, _ := p.Extent(call.Address)
			place := nameOfOffset(nameOfCopy(fn.source, part.Address), call.Address-part.Address)
			calls = append(calls, Call{Site: "uprobe:" + s.user.spellingOf(p) + ":" + place, Tail: call.Tail})
		}
		for _, callee := range callees {
			calls = append(calls, Call{Callee: callee, Tail: call.Tail})
		}
	}
	return calls
}

// copyAt returns the function that a pattern of the form NAME@0xADDRESS names, if one starts there.
func (p *program) copyAt(pattern string) []userFunction {
	name, address := splitCopy(pattern)
	fn, known := p.copies[address]
	if !known {
		fn.Function, known = p.Extent(address)
		fn.source = name
	}
	if fn.shown = pattern; !known || fn.Address != address {
		return nil
	}
	return []userFunction{fn}
}
