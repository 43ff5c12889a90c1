package manual

import (
	"slices"
	"strconv"
	"strings"

	"gtr/compiler/builtin"
)

// Luacheck returns the configuration with which luacheck knows gtr's globals.
func Luacheck() string {
	var globals, inString []string
	for _, b := range builtin.All() {
		global, field, _ := strings.Cut(b.Name, ".")
		switch {
		case b.IsInLua54() || global == "print":
		case global == "string":
			inString = append(inString, strconv.Quote(field))
		case !slices.Contains(globals, strconv.Quote(global)):
			globals = append(globals, strconv.Quote(global))
		}
	}
	return "-- Written from compiler/builtin by: go generate ./compiler/builtin/...\n" +
		"std = \"lua54\"\nmax_line_length = 120\n\nread_globals = {\n" +
		wrap("  ", strings.Join(globals, ", ")+",") +
		"  string = { fields = { " + strings.Join(inString, ", ") + " } },\n}\n" +
		"\nfiles[\"runtime/stack/language\"] = { read_globals = { \"walk\", \"settings\" } }\n"
}
