package main

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// addsCommand is the script command "adds PATTERN FILE PERCENT". It adds up what the pattern's group matches in
// the last standard output. The total must be within that percentage of the number in the file. If the file has
// two numbers, the total must lie between them.
func addsCommand(ts *testscript.TestScript, args []string) {
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		ts.Check(err)
		return n
	}
	matches := regexp.MustCompile("(?m)"+args[0]).FindAllStringSubmatch(ts.ReadFile("stdout"), -1)
	wanted := strings.Fields(ts.ReadFile(args[1]))
	if len(matches) == 0 || len(wanted) == 0 {
		ts.Fatalf("the output has %d matches, and %s has %d numbers", len(matches), args[1], len(wanted))
	}
	total := 0.0
	for _, match := range matches {
		total += number(match[1])
	}
	first, last, share := number(wanted[0]), number(wanted[len(wanted)-1]), number(args[2])/100
	ts.Logf("the total is %v, and %s has %v", total, args[1], wanted)
	if total < math.Min(first, last)*(1-share) || total > math.Max(first, last)*(1+share) {
		ts.Fatalf("that is off by more than %s%%", args[2])
	}
}
