// Tree makes known calls from goroutines that change threads, grow their stacks and panic.
package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
)

var errEmpty = errors.New("empty")

//go:noinline
func leaf(n int) int { return n + 1 }

// large needs more stack than a new goroutine has.
//
//go:noinline
func large(n int) int {
	var room [8192]int
	room[n] = n
	return leaf(room[n&7])
}

//go:noinline
func yields(n int) int {
	runtime.Gosched()
	return leaf(n)
}

var table sync.Mutex

// find has a defer, for which Go's DWARF lists its results twice.
//
//go:noinline
func find(name string) (int, error) {
	table.Lock()
	defer table.Unlock()
	if name == "" {
		return 0, errEmpty
	}
	return len(name), nil
}

//go:noinline
func request(name string) (int, error) {
	n := large(1) + yields(2)
	found, err := find(name)
	return n + found, err
}

//go:noinline
func wraps() error {
	_, err := find("")
	return fmt.Errorf("no book: %w", err)
}

//go:noinline
func risky(fails bool) int {
	if fails {
		panic(errEmpty)
	}
	return leaf(0)
}

//go:noinline
func recovers() {
	defer func() { _ = recover() }()
	risky(true)
}

//go:noinline
func fromDeeper(levels int) int {
	if levels == 0 {
		return risky(false)
	}
	return fromDeeper(levels-1) + 1
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 50; i++ {
		group.Add(1)
		go func() {
			_, _ = request("book")
			_, _ = request("")
			_ = wraps()
			recovers()
			fromDeeper(9)
			group.Done()
		}()
	}
	group.Wait()
}
