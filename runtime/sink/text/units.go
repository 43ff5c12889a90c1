package text

import (
	"math"

	"gtr/dsl/format"
)

// A Unit appends a number in a form that is easy to read.
type Unit func(dst []byte, n float64) []byte

// AppendSize is the Unit for bytes: 1536 becomes "1.5K".
func AppendSize(dst []byte, bytes float64) []byte {
	return appendScaled(dst, bytes, 1024, "", "K", "M", "G", "T", "P")
}

// AppendTime is the Unit for nanoseconds: 1500000 becomes "1.5ms".
func AppendTime(dst []byte, ns float64) []byte {
	return appendScaled(dst, ns, 1000, "ns", "us", "ms", "s")
}

// AppendMilliseconds is the Unit for nanoseconds in a column of milliseconds: 1500000 becomes "1.500".
func AppendMilliseconds(dst []byte, ns float64) []byte { return appendDecimals(dst, ns/1e6, 3) }

func appendScaled(dst []byte, n, step float64, names ...string) []byte {
	i := 0
	for ; math.Abs(n) >= step && i < len(names)-1; i++ {
		n /= step
	}
	return append(appendDecimals(dst, n, min(i, 1)), names[i]...)
}

func appendDecimals(dst []byte, n float64, decimals int) []byte {
	return (&format.Verb{Letter: 'f', Precision: decimals}).AppendFloat(dst, n)
}
