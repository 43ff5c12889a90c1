// Goroutines calls functions a known number of times, while stacks grow and move.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
)

type order struct {
	id    int32
	item  string
	price float64
	count uint8
}

//go:noinline
func greet(name string, data []byte, numbers []int, flag bool) int {
	return len(name) + len(data) + len(numbers)
}

//go:noinline
func (o *order) add(_ int, n uint8) (total uint8, err error) {
	if o.count += n; o.count > 5 {
		err = errors.New("too many")
	}
	return o.count, err
}

//go:noinline
func byValue(o order, pair [2]int, last int) (string, [2]int) {
	return o.item, [2]int{pair[1], last}
}

//go:noinline
func larger[T int | string](a, b T) T { return max(a, b) }

//go:noinline
func nothing() {}

var sink int

func small(n int) { sink += n }

// descend takes enough stack that each goroutine's must grow several times.
//
//go:noinline
func descend(depth int) int {
	var room [128]int
	if room[depth] = depth; depth == 1 {
		runtime.Gosched()
		return 1
	}
	return descend(depth-1) + room[depth] - depth + 1
}

func main() {
	o := order{id: -7, item: "tea", price: 2.5, count: 1}
	greet("world", []byte("bytes"), []int{10, 20, 30}, true)
	_, _ = o.add(0, 2)
	_, _ = o.add(0, 4)
	byValue(o, [2]int{5, 6}, 7)
	larger(3, 4)
	for i := range 10 {
		nothing()
		small(i)
	}
	count, _ := strconv.Atoi(os.Args[1])
	var group sync.WaitGroup
	for range count {
		group.Go(func() { descend(10) })
	}
	group.Wait()
	cold(7)
	drainAll()
	fmt.Println("the normal end")
}

// cold has a name like that of a part which GCC has split from main.
//
//go:noinline
func cold(degrees int) { sink += degrees }

// drain needs no stack, so its first instruction is the head of its loop.
//
//go:noinline
func drain(left *int) {
	for {
		if *left--; *left == 0 {
			return
		}
	}
}

func drainAll() {
	for i := range 10 {
		left := i + 1
		drain(&left)
	}
}
