package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/runtime/binary/symname"
)

// An outline lists the functions and types that a unit declares, including those in namespaces
// and classes.
type outline struct {
	functions []*dwarf.Entry
	// withCode has those of the functions whose code is in the file.
	withCode []*dwarf.Entry
	code     []extent[*dwarf.Entry]
	// types has the named types, and all enums.
	types []*dwarf.Entry
	// variables has those that are outside functions, and in C++ the local ones that are static.
	variables []*dwarf.Entry
	// scopes has the prefix that qualifies an entry's name, such as "std::".
	scopes map[dwarf.Offset]string
}

// An extent is the range of instructions from start up to end, and the unit or function that
// it belongs to.
type extent[T any] struct {
	start, end uint64
	of         T
}

// addExtents appends an extent for each range. It leaves out code that the linker discarded,
// whose ranges linkers move to address 0, 1 or -1.
func addExtents[T any](all []extent[T], ranges [][2]uint64, of T) []extent[T] {
	for _, r := range ranges {
		if r[0] > 1 && r[0] < r[1] {
			all = append(all, extent[T]{r[0], r[1], of})
		}
	}
	return all
}

func sortExtents[T any](all []extent[T]) []extent[T] {
	slices.SortStableFunc(all, func(a, b extent[T]) int { return cmp.Compare(a.start, b.start) })
	return all
}

// extentsAt returns the owners of the extents that contain an instruction. There are several
// where the linker kept one copy of a function that several units define.
func extentsAt[T any](all []extent[T], pc uint64) (found []T) {
	end := sort.Search(len(all), func(i int) bool { return all[i].start > pc })
	for i := end - 1; i >= 0 && all[i].start == all[end-1].start; i-- {
		if pc < all[i].end {
			found = append(found, all[i].of)
		}
	}
	slices.Reverse(found)
	return found
}

func (d *debugData) unitExtents() (all []extent[int]) {
	for i, u := range d.units {
		all = addExtents(all, u.ranges(), i)
	}
	return sortExtents(all)
}

// unitOf returns the unit that an entry is in.
func (d *debugData) unitOf(e *dwarf.Entry) unit {
	return d.units[max(sort.Search(len(d.units), func(i int) bool { return d.units[i].Offset > e.Offset })-1, 0)]
}

func isCompound(tag dwarf.Tag) bool {
	return tag == dwarf.TagStructType || tag == dwarf.TagClassType || tag == dwarf.TagUnionType
}

func isPlaced(variable *dwarf.Entry) bool {
	expression, _ := variable.Val(dwarf.AttrLocation).([]byte)
	return len(expression) > 0 && slices.Contains([]op.Opcode{op.DW_OP_addr, op.DW_OP_const8u, op.DW_OP_const4u, opIndexedAddress, opOldIndexedAddress}, op.Opcode(expression[0]))
}

// maxNesting bounds how deeply namespaces, blocks and types may nest.
const maxNesting = 256

func (d *debugData) outline(root *dwarf.Entry) *outline {
	o := &outline{scopes: map[dwarf.Offset]string{}}
	r := d.readerAt(root.Offset)
	_, _ = r.Next() // the root again
	language := d.languageOf(root)
	for scopes := []string{""}; len(scopes) > 0 && root.Children; {
		e, _ := r.Next()
		if e == nil {
			break
		}
		scope := scopes[len(scopes)-1]
		switch {
		case e.Tag == 0:
			scopes = scopes[:len(scopes)-1]
			continue
		case e.Tag == dwarf.TagSubprogram:
			before := len(o.code)
			if o.functions, o.code = append(o.functions, e), addExtents(o.code, d.rangesOf(e), e); len(o.code) > before {
				o.withCode = append(o.withCode, e)
			}
		case e.Tag == dwarf.TagEnumerationType, nameOf(e) != "" && (isCompound(e.Tag) || e.Tag == dwarf.TagTypedef || e.Tag == dwarf.TagBaseType):
			o.types = append(o.types, e)
		case e.Tag == dwarf.TagVariable && (len(scopes) == 1 || e.Val(dwarf.AttrExternal) != nil || isPlaced(e)):
			o.variables = append(o.variables, e)
		}
		// C++ has functions inside functions: lambdas, and the methods of local classes.
		hasLocals := language == languageCPlusPlus && (e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagSubprogram && e.Val(dwarf.AttrDeclaration) == nil)
		isScope := language != languageC && language != languageGo && (e.Tag == dwarf.TagNamespace || isCompound(e.Tag))
		if scope != "" && (isScope || e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagTypedef || e.Tag == dwarf.TagEnumerationType || e.Tag == dwarf.TagVariable) {
			o.scopes[e.Offset] = scope
		}
		switch name := nameOf(e); {
		case !e.Children || len(scopes) == maxNesting || !isScope && !hasLocals:
			r.SkipChildren()
		case name != "":
			scopes = append(scopes, scope+name+"::")
		case e.Tag == dwarf.TagNamespace:
			scopes = append(scopes, scope+"(anonymous namespace)::")
		default:
			scopes = append(scopes, scope)
		}
	}
	sortExtents(o.code)
	return o
}

// A language is one whose rules gtr knows.
type language uint8

const (
	languageC language = iota
	languageCPlusPlus
	languageGo
	languageRust
)

func (d *debugData) languageOf(root *dwarf.Entry) language {
	switch numberOf(root, dwarf.AttrLanguage) {
	case 0, 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b: // the versions of C++; a unit that dwz shares has no language, and may be C++
		return languageCPlusPlus
	case 0x16:
		return languageGo
	case 0x1c:
		return languageRust
	}
	return languageC
}

// declaration returns the entry that declares a function or type. In C++ that entry, not the
// definition, has the name.
func (d *debugData) declaration(e *dwarf.Entry) *dwarf.Entry {
	e = d.origin(e)
	if offset, defines := e.Val(dwarf.AttrSpecification).(dwarf.Offset); defines {
		return cmp.Or(d.entry(offset), e)
	}
	return e
}

// qualifiedName returns a name with its namespaces and classes.
func (d *debugData) qualifiedName(e *dwarf.Entry) string {
	e = d.declaration(e)
	u := d.unitOf(e)
	if language := d.languageOf(u.Entry); language == languageC || language == languageGo || nameOf(e) == "" {
		return nameOf(e)
	}
	scope := u.outline().scopes[e.Offset]
	if e.Tag != dwarf.TagSubprogram {
		scope = strings.ReplaceAll(scope, "(anonymous namespace)::", "")
	}
	return scope + nameOf(e)
}

const attrOldLinkageName dwarf.Attr = 0x2007

// symbolOf returns a function's mangled name or, if it has none, its qualified name in the
// source.
func (d *debugData) symbolOf(function *dwarf.Entry) string {
	for _, e := range []*dwarf.Entry{d.origin(function), d.declaration(function)} {
		if name, _ := cmp.Or(e.Val(dwarf.AttrLinkageName), e.Val(attrOldLinkageName)).(string); symname.IsMangled(name) {
			return name
		}
	}
	return strings.ToValidUTF8(d.qualifiedName(function), "?")
}
