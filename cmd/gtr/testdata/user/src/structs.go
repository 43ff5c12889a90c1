// Go data, for comparing what gtr reads with what gdb reads.
package main

import "strings"

type point struct {
	X, Y float64
	Tag  string
}

type order struct {
	point
	ID      int32
	Paid    bool
	Ratio   float32
	Name    string
	Empty   string
	Long    string
	Raw     []byte
	Counts  []int
	Many    []uint16
	None    []int
	Points  []*point
	Corners [2]point
	Rows    [2][]int
	Next    *order
}

var root *order

//go:noinline
func visit(order *order) { _ = order }

//go:noinline
func done() {}

func main() {
	root = &order{
		point: point{1.5, -2, "origin"}, ID: -4, Paid: true, Ratio: 0.1, Name: "bakery", Long: strings.Repeat("y", 300), Raw: []byte("a\x00b"),
		Counts: []int{1, -2, 3}, Many: make([]uint16, 40), Points: []*point{{3, 4, "far"}, nil}, Corners: [2]point{{Tag: "a"}, {Tag: "b"}},
		Rows: [2][]int{{7}, {8, 9}}, Next: &order{ID: 2, Name: "next"},
	}
	visit(root)
	done()
}
