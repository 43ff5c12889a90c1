package vm

import (
	"math"
	"math/bits"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

// A generator is xoshiro256**, seeded and scaled as in Lua 5.4, so that a seed gives the same numbers
// in both.
type generator [4]uint64

func newGenerator() *generator {
	g := &generator{}
	g.seed(rand.Int64(), rand.Int64())
	return g
}

func (g *generator) next() uint64 {
	a, b := g[0], g[1]
	c, d := g[2]^a, g[3]^b
	*g = generator{a ^ d, b ^ c, c ^ b<<17, bits.RotateLeft64(d, 45)}
	return bits.RotateLeft64(b*5, 7) * 9
}

func (g *generator) seed(first, second int64) {
	*g = generator{uint64(first), 0xff, uint64(second), 0}
	for range 16 {
		g.next()
	}
}

func (g *generator) randomSeed(L *lua.LState) int {
	first, second := rand.Int64(), rand.Int64()
	if L.GetTop() > 0 {
		var whole bool
		if first, whole = ToInt(toNumber(L.Get(1))); !whole {
			first = int64(math.Float64bits(CheckFloat(L, 1)))
		}
		second = OptInt(L, 2, 0)
	}
	g.seed(first, second)
	return pushInt(L, first) + pushInt(L, second)
}

func (g *generator) random(L *lua.LState) int {
	drawn, low, high := g.next(), int64(1), int64(0)
	switch L.GetTop() {
	case 0:
		return push(L, Float(float64(drawn>>11)/(1<<53)))
	case 1:
		if high = CheckInt(L, 1); high == 0 {
			return pushInt(L, int64(drawn))
		}
	case 2:
		low, high = CheckInt(L, 1), CheckInt(L, 2)
	default:
		Errorf(L, "wrong number of arguments")
	}
	checkArg(L, low <= high, 1, "interval is empty")
	// Keep as many bits as the width has, and draw again while that is too much.
	width := uint64(high - low)
	mask := uint64(math.MaxUint64) >> bits.LeadingZeros64(width)
	for drawn&mask > width {
		drawn = g.next()
	}
	return pushInt(L, low+int64(drawn&mask))
}
