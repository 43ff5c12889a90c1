package main

import (
	"slices"
	"strings"
)

// narrow returns the parameters of an i386 call. Where they differ from those of the 64-bit call of the same name
// only in spelling, it uses the 64-bit spelling, so that both calls can share one site.
func narrow(c call, native []call) []param {
	var twin []param
	if i := slices.IndexFunc(native, func(other call) bool { return other.name == c.name }); i >= 0 {
		twin = native[i].params
	}
	// Some entry points serve both kinds of program, and declare the 64-bit types although they read the 32-bit
	// layouts from a 32-bit caller.
	layouts := strings.NewReplacer("struct iovec *", "struct compat_iovec *", "unsigned long *", "unsigned int *", "size_t *", "unsigned int *")
	params := slices.Clone(c.params)
	for i, p := range params {
		if !strings.Contains(p.typ, "compat_") {
			p.typ = layouts.Replace(p.typ)
		}
		if len(twin) == len(params) {
			if !slices.ContainsFunc(twin, func(other param) bool { return other.name == p.name }) {
				p.name = twin[i].name
			}
			if p.name == twin[i].name && alike(p.typ, twin[i].typ) {
				p.typ = twin[i].typ
			}
		}
		params[i] = p
	}
	return params
}

// alike reports whether a 32-bit parameter's type can be replaced by the 64-bit one. It can if both are integers
// that take one register, or both point to the same type. The old 16-bit ids keep their own types.
func alike(narrow, wide string) bool {
	if narrow == "compat_uptr_t" {
		return true
	}
	if strings.Contains(narrow, "*") || strings.Contains(wide, "*") {
		return strings.TrimPrefix(narrow, "const ") == strings.TrimPrefix(wide, "const ")
	}
	return !strings.HasPrefix(narrow, "old_") && !slices.Contains([]string{"loff_t", "u64", "__u64"}, wide)
}
