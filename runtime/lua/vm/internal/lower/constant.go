package lower

import (
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua's compiler adds each constant by a linear search of the function's others. So a
// function gets at most maxConstants, and reads further ones from a table of rows, each of
// rowLength values.
const (
	maxConstants = 1000
	rowLength    = 250
)

// A pool has the constants of a file.
type pool struct {
	values  []lua.LValue
	indexes map[lua.LValue]int
	rows    *lua.LTable
}

func (p *pool) index(value lua.LValue) int {
	index, ok := p.indexes[value]
	if !ok {
		index = len(p.values)
		p.values, p.indexes[value] = append(p.values, value), index
	}
	return index
}

// direct returns an expression that makes the value one of the prototype's own constants.
func (p *pool) direct(value lua.LValue) ast.Expr {
	if text, ok := value.(lua.LString); ok {
		return &ast.StringExpr{Value: string(text)}
	}
	return &ast.NumberExpr{Value: strconv.Itoa(p.index(value))}
}

// indirect stores the value in the table of rows, and returns the expression rows[row][column].
func (p *pool) indirect(value lua.LValue) ast.Expr {
	index := p.index(value)
	row, column := lua.LNumber(index/rowLength+1), lua.LNumber(index%rowLength+1)
	if p.rows.RawGet(row) == lua.LNil {
		p.rows.RawSet(row, &lua.LTable{Metatable: lua.LNil})
	}
	p.rows.RawGet(row).(*lua.LTable).RawSet(column, value)
	return &ast.AttrGetExpr{Object: &ast.AttrGetExpr{Object: p.direct(p.rows), Key: p.direct(row)}, Key: p.direct(column)}
}

// constant returns an expression for any value but nil and a boolean.
func (l *lowerer) constant(value lua.LValue) ast.Expr {
	if l.fitsPrototype(value) {
		return l.pool.direct(value)
	}
	return l.pool.indirect(value)
}

// fitsPrototype reports whether a value can be one of the function's own constants, and reserves
// room for it if so.
func (l *lowerer) fitsPrototype(value lua.LValue) bool {
	if len(l.frame.constants) < maxConstants {
		l.frame.constants[value] = true
	}
	return l.frame.constants[value]
}
