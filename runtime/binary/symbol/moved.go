package symbol

import (
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/binary/symname"
)

// These names have moved to packages kallsyms, symname and elffile.
type (
	Kallsyms = kallsyms.Table
	Symbol   = kallsyms.Symbol
)

var (
	ParseKallsyms        = kallsyms.Parse
	Demangle             = symname.Demangle
	WithParameters       = symname.WithParameters
	WithoutTypeArguments = symname.WithoutTypeArguments
	NewPattern           = symname.NewPattern
	BuildID              = elffile.BuildID
)
