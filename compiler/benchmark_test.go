package compiler_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"gtr/dsl/diag"
)

// BenchmarkLength shows whether the time for a line stays the same as a script grows.
func BenchmarkLength(b *testing.B) {
	const probe = "local s = shared{n = 0}\nprobe('interval:s:1', function() local x = now()\n"
	k := openKernel(b)
	for _, shape := range []struct{ name, first, line, last string }{
		{"probes", "local c = count()\n", "probe('interval:ms:@', function() c[@]:add() end)", ""},
		{"arithmetic", probe, "x = x * 3 + @", "s.n = x end)"},
		{"returns", probe, "if x == @ then return end", "s.n = x end)"},
		{"elseif", probe + "if x < 0 then\n", "elseif x == @ then s.n = @", "end end)"},
		{"host", "", "function f@(a) if a then return a + @ end end f@()", ""},
	} {
		for _, lines := range []int{1000, 4000} {
			var text strings.Builder
			for i := range lines {
				text.WriteString(strings.ReplaceAll(shape.line, "@", strconv.Itoa(i+1)) + "\n")
			}
			file := diag.NewFile(shape.name, shape.first+text.String()+shape.last)
			b.Run(fmt.Sprint(shape.name, "/", lines), func(b *testing.B) {
				for b.Loop() {
					s, err := declare(b, k, file)
					if err == nil {
						_, err = s.Compile(false)
					}
					if err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*lines), "µs/line")
			})
		}
	}
}
