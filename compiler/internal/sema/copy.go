package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A cDataCache holds what is slow to work out about C data, since each site and each round asks for
// it again.
type cDataCache struct {
	forms        map[formKey]*types.Form
	names        map[string]*capture.Table
	declarations map[declarationsKey]declarations
}

type formKey struct {
	types.FormRequest
	in target.Types
}

type declarationsKey struct {
	before *cdef.Scope
	text   string
}

// declarations are the result of one call of cdef.
type declarations struct {
	scope     *cdef.Scope
	constants *capture.Table
}

// remembered returns a map's value for a key, which it computes the first time.
func remembered[K comparable, V any](cache *map[K]V, key K, compute func() V) V {
	if *cache == nil {
		*cache = map[K]V{}
	}
	if _, known := (*cache)[key]; !known {
		(*cache)[key] = compute()
	}
	return (*cache)[key]
}

// declareTypes implements cdef. In a probe its types serve the code that follows it.
func (call *builtinCall) declareTypes() value {
	text, before := call.constantString(call.arg(0), call.role(0)), call.site.declared
	result := remembered(&call.batch.cData.declarations, declarationsKey{before, text}, func() declarations {
		if before == nil {
			before = cdef.NewScope(call.kernel.Arch, call.kernel.Types)
		}
		scope, constants, err := before.Declare(cdef.Locate(text, call.arg(0).at))
		check(call.at, err)
		table := &capture.Table{Meta: &capture.Table{}}
		table.Meta.Add(capture.String(capture.ConstantsField), capture.Bool(true))
		for _, constant := range constants {
			table.Add(capture.String(constant.Name), capture.Int(constant.Value))
		}
		return declarations{scope, table}
	})
	call.site.declared = result.scope
	return known{Value: result.constants}
}

func (call *builtinCall) deref() value {
	source, at := call.arg(0), call.at
	request := types.FormRequest{Depth: call.constantInt(call.optional(1), call.role(1), 0, types.MaxCopyDepth), InProbe: true}
	switch v := source.value.(type) {
	case inRegisters:
		return call.memory.wholeValue(v, at)
	case goSlice:
		request.Target, request.Slice = v.element, true
		return call.copyOf(request, v.array, v.length, UserSpace)
	}
	t := call.runTimeType(source)
	switch {
	case t.Kind == types.String || call.isNil(source): // An array of chars has been copied already.
		return source.value
	case t.Kind != types.Pointer || t.True:
		fail(source.at, fmt.Sprintf(`if it is an address, give it a type: cast("struct name *", %s)`, shortText(source.at)), "deref takes a pointer, not %s", call.describe(source))
	case types.ByteClassOf(t.Target) == types.Chars:
		return call.read(OpReadString, types.CopiedText)
	}
	request.Target = t.Target
	return call.choose(at, func(done *label) value {
		call.jumpIf(source, false, done, single(known{}, at))
		place := call.memory.pointee(source)
		if _, isInteger := btf.UnderlyingType(t.Target).(*btf.Int); isInteger && target.Words(t.Target) == 1 || types.IsFloat(t.Target) {
			return call.memory.load(place, t.Target, at)
		}
		return call.copyOf(request, place.address, intNode(0), place.space)
	})
}

func (call *builtinCall) copyOf(request types.FormRequest, address, length *Node, space Space) *Node {
	form := remembered(&call.batch.cData.forms, formKey{request, call.site.typeSources()[0]}, func() *types.Form {
		form, err := types.NewForm(request, call.site.complete)
		check(call.at, err)
		return form
	})
	t := types.Type{Kind: types.Copy, Cap: form.CopySize(), Form: form, Nil: true}
	n := call.add(&Node{Op: OpCopy, Type: t, At: call.at, Args: []*Node{address, length}, Space: space})
	call.faultIf(term{n, call.at}, false, unreadable(call.arg(0).at))
	return n
}
