package dispatch

import (
	"encoding/binary"
	"slices"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A route is one word that says what handles a system call. Its high half is the index of a chain,
// and its low half is a site's id plus 1. The route 0 means that the call is not probed.
const routeChainShift = 32

// afterSigreturn is the number under which a sigreturn returns.
const afterSigreturn = 1<<32 - 1

func (d dispatch) routeTo(chain int, site *target.Site) int64 {
	return int64(chain)<<routeChainShift | int64(d.SiteID(site)+1)
}

// A numberedRoute is the route of the system call with a number. It is for 32-bit programs if
// compat is 1, and for 64-bit programs if it is 0.
type numberedRoute struct{ number, compat, route int64 }

// routes returns the dispatcher's routes by number, and the route for all other numbers.
func (d dispatch) routes() (routes []numberedRoute, otherwise int64) {
	var known []numberedRoute
	for i, c := range d.chains {
		for _, site := range c.sites {
			switch call, route := site.Call, d.routeTo(i, site); {
			case call.Kind == target.Unknown:
				otherwise = route
				for compat, numbers := range call.Known {
					for _, number := range numbers {
						known = append(known, numberedRoute{int64(number), int64(compat), 0})
					}
				}
			case site.Entry == nil || !losesNumber(site):
				if call.Callers != target.Compat {
					routes = append(routes, numberedRoute{int64(call.Number), 0, route})
				}
				if call.Callers != target.Native {
					routes = append(routes, numberedRoute{int64(call.CompatNumber), 1, route})
				}
			}
		}
	}
	return append(known, routes...), otherwise // of two routes for one number, the later wins
}

// route returns the route for a system call's number, and ends the program if there is none.
func (d dispatch) route(number *ssa.Value) *ssa.Value {
	const maxCompared = 8
	routes, otherwise := d.routes()
	found := d.NewScalarBlock(1)
	if len(routes) <= maxCompared {
		for _, r := range routes {
			d.If(d.Immediate(ssa.OpEq, number, r.number), func() {
				d.JumpIf(d.Immediate(ssa.OpEq, d.InCompatCall(), r.compat), found, d.Const(r.route))
			})
		}
	} else {
		d.routeByTable(number, routes, otherwise, found)
	}
	if otherwise != 0 && d.chains[0].sites[0].Entry != nil {
		d.JumpIf(d.Immediate(ssa.OpNe, number, afterSigreturn), found, d.Const(otherwise))
	} else if otherwise != 0 {
		d.Jump(found, d.Const(otherwise))
	}
	d.Jump(d.end)
	d.Start(found)
	return found.Params[0]
}

// routeByTable looks a number up in a table, and jumps to found or ends the program. It falls
// through only for a number beyond the table.
func (p *program) routeByTable(number *ssa.Value, routes []numberedRoute, otherwise int64, found *ssa.Block) {
	last := slices.MaxFunc(routes, func(a, b numberedRoute) int { return int(a.number - b.number) }).number
	words := slices.Repeat([]int64{otherwise}, int(2*last+2))
	for _, r := range routes {
		words[2*r.number+r.compat] = r.route
	}
	table, _ := binary.Append(nil, binary.LittleEndian, words) // fails only for a type of no fixed size
	p.If(p.Immediate(ssa.OpULe, number, last), func() {
		index := p.Binary(ssa.OpAdd, p.Immediate(ssa.OpShl, number, 1), p.InCompatCall())
		route := p.Load(p.IndexWords(p.Global(p.Constants("syscalls", table, types.WordSize), 0), index, len(words)-1), 0, types.WordSize)
		p.JumpIf(p.Not(route), p.end)
		p.Jump(found, route)
	})
}
