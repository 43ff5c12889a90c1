package types

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// MemberAt finds the field at a path, which is a name or several names joined by dots. The result's
// Offset is from the start of t. Like OffsetOf, it fails with a *diag.Error that has no span yet.
func MemberAt(t btf.Type, path string) (btf.Member, error) {
	reached := btf.Member{Type: t}
	for name := range strings.SplitSeq(path, ".") {
		m, found := FindMember(reached.Type, name)
		if !found {
			return m, NoMember(reached.Type, name)
		}
		m.Offset += reached.Offset
		reached = m
	}
	return reached, nil
}

// OffsetOf returns where MemberAt's field starts, in bytes.
func OffsetOf(t btf.Type, path string) (int64, error) {
	m, err := MemberAt(t, path)
	if err == nil && m.BitfieldSize > 0 {
		err = &diag.Error{Message: fmt.Sprintf("'%s' is a bitfield, which has no offset in bytes", m.Name)}
	}
	return int64(m.Offset.Bytes()), err
}

// NoMember returns the error for a field that a type lacks, with a hint.
func NoMember(t btf.Type, name string) *diag.Error {
	var names []string
	for _, m := range Members(t) {
		names = append(names, m.Name)
	}
	hint := diag.Offer(name, names, "it has")
	switch under := btf.UnderlyingType(t); under.(type) {
	case *btf.Pointer, *btf.Array:
		hint = "index it first: p[0]." + name
	case *btf.Struct, *btf.Union:
		if paths := nestedPaths(under, name); paths != nil {
			hint = "did you mean " + diag.List(paths, "or") + "?"
		}
		hint = cmp.Or(hint, fmt.Sprintf("gtr list '%s' shows its fields", CName(under)))
	}
	return &diag.Error{Message: fmt.Sprintf("%s has no field '%s'", CName(btf.QualifiedType(t)), name), Hint: hint}
}

// nestedPaths looks for a name among the members of a struct's members. It also finds those that
// differ only in their prefix, because the kernel reaches many through macros: sk_dport is really
// __sk_common.skc_dport.
func nestedPaths(t btf.Type, name string) []string {
	const mostVisited, mostOffered = 10_000, 3
	stem := func(name string) string {
		_, rest, _ := strings.Cut(strings.TrimLeft(name, "_"), "_")
		return cmp.Or(rest, name)
	}
	var exact, similar []string
	for queue, left := Members(t), mostVisited; len(queue) > 0 && left > 0; queue, left = queue[1:], left-1 {
		for _, m := range Members(queue[0].Type) {
			path := queue[0].Name + "." + m.Name
			if m.Name == name {
				exact = append(exact, path)
			} else if stem(name) != name && stem(m.Name) == stem(name) {
				similar = append(similar, path)
			}
			queue = append(queue, btf.Member{Name: path, Type: m.Type})
		}
	}
	if exact != nil {
		similar = exact
	}
	return similar[:min(len(similar), mostOffered)]
}

// FindMember finds a member of a struct or union by name, also inside its
// anonymous members. The result's Offset is from the start of t.
func FindMember(t btf.Type, name string) (btf.Member, bool) {
	for _, m := range directMembers(t) {
		switch m.Name {
		case "":
			if inner, found := FindMember(m.Type, name); found {
				inner.Offset += m.Offset
				return inner, true
			}
		case name:
			return m, true
		}
	}
	return btf.Member{}, false
}

func directMembers(t btf.Type) []btf.Member {
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Struct:
		return t.Members
	case *btf.Union:
		return t.Members
	}
	return nil
}

// Members lists the named members of a struct or union, with those of its
// anonymous members in their place.
func Members(t btf.Type) []btf.Member {
	var all []btf.Member
	for _, m := range directMembers(t) {
		if m.Name != "" {
			all = append(all, m)
			continue
		}
		for _, inner := range Members(m.Type) {
			inner.Offset += m.Offset
			all = append(all, inner)
		}
	}
	return all
}
