package sysdecode

import (
	"math"
	"strings"

	"gtr/compiler/target"
)

// A group has the names for the values of one kind of argument. groups_table.go has them all.
type group struct {
	name string
	// forARM64 says that this group replaces the one before it on that architecture.
	forARM64 bool
	// choice is the mask of the bits that together hold one value. The other bits are flags.
	choice    uint64
	constants []constant // in order of value
}

type constant struct {
	value uint64
	name  string
}

// enum is the choice of a group that has no flags.
const enum = math.MaxUint64

func (a *abi) group(name string) *group {
	if a.groups == nil {
		a.groups = make(map[string]*group, len(groups))
		for i := range groups {
			if g := &groups[i]; !g.forARM64 || a.id == target.ARM64 {
				a.groups[g.name] = g
			}
		}
	}
	return a.groups[name]
}

func (g *group) nameOf(value uint64) string {
	for _, c := range g.constants {
		if c.value == value {
			return c.name
		}
	}
	return ""
}

// values returns the values of constants, given their names with spaces between them.
func (g *group) values(names string) (values []uint32) {
	for name := range strings.FieldsSeq(names) {
		before := len(values)
		for _, c := range g.constants {
			if c.name == name {
				values = append(values, uint32(c.value))
			}
		}
		if len(values) == before {
			panic("the group " + g.name + " has no " + name)
		}
	}
	return values
}

// show writes the names that make up a value, and then any bits that have none.
func (g *group) show(w *writer, value uint64) {
	names, rest := list{w: w, separator: "|"}, value
	if name := g.nameOf(value & g.choice); name != "" && (g.choice != 0 || value == 0) {
		names.next()
		w.text(name)
		rest &^= g.choice
	} else if g.choice == enum {
		w.decimal(int64(int32(value)))
		return
	}
	// The larger values are tried first, since O_SYNC includes the bit of O_DSYNC, and only O_SYNC should be named then.
	var set [64]string
	count := 0
	for i := len(g.constants) - 1; i >= 0 && rest != 0; i-- {
		if c := g.constants[i]; c.value != 0 && c.value&g.choice == 0 && rest&c.value == c.value {
			set[count], count, rest = c.name, count+1, rest&^c.value
		}
	}
	for count--; count >= 0; count-- {
		names.next()
		w.text(set[count])
	}
	if rest != 0 || names.items == 0 {
		names.next()
		w.hex(rest)
	}
}
