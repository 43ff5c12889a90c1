// Serves requests on goroutines that change threads between their steps.
package main

import (
	"sync"
	"syscall"
	"time"
)

//go:noinline
func step(n int) { _, _ = syscall.Seek(7777, int64(n), 0) }

//go:noinline
func request(id int) int {
	for i := range 5 {
		step(10*id + i)
		time.Sleep(time.Millisecond)
	}
	if id%10 == 1 {
		panic(id)
	}
	return id
}

func try(id int) {
	defer func() { _ = recover() }()
	request(id)
}

func main() {
	var group sync.WaitGroup
	for first := 0; first < 200; first += 10 {
		group.Go(func() {
			for id := first; id < first+4; id++ {
				try(id)
			}
		})
	}
	group.Wait()
}
