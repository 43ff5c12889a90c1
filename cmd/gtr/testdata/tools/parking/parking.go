// Command parking makes Go calls that block in each of the ways that a goroutine can. For each call it prints how long
// that took, and whether it ended on another thread than it began on.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const pause = 100 * time.Millisecond

var mutex sync.Mutex

func main() {
	runtime.GOMAXPROCS(1)
	for range 3 {
		held, done := make(chan bool), make(chan bool)
		go holdMutex(held)
		<-held
		go func() {
			thread, start := syscall.Gettid(), time.Now()
			handle()
			fmt.Printf(`{"wall": %d, "moved": %t}`+"\n", time.Since(start), syscall.Gettid() != thread)
			done <- true
		}()
		<-done
	}
}

//go:noinline
func handle() {
	needMutex()
	sleep()
	readPipe()
	callKernel()
	giveWay()
}

var wanted = make(chan bool, 1)

//go:noinline
func holdMutex(held chan<- bool) {
	mutex.Lock()
	held <- true
	<-wanted
	// Ending while locked ends the thread too, so the call has to go on in another.
	runtime.LockOSThread()
	time.Sleep(pause)
	mutex.Unlock()
}

//go:noinline
func needMutex() {
	wanted <- true
	mutex.Lock()
	defer mutex.Unlock()
}

//go:noinline
func sleep() { time.Sleep(pause) }

//go:noinline
func readPipe() {
	from, to, _ := os.Pipe()
	time.AfterFunc(pause, func() { _ = to.Close() })
	_, _ = from.Read(make([]byte, 1))
}

//go:noinline
func callKernel() {
	for left := syscall.NsecToTimespec(int64(pause)); syscall.Nanosleep(&left, &left) != nil; {
	}
}

// giveWay is runnable all the time, while another goroutine has the only processor.
//
//go:noinline
func giveWay() {
	done := make(chan bool, 1)
	go spin(done)
	for len(done) == 0 {
		runtime.Gosched()
	}
}

//go:noinline
func spin(done chan<- bool) {
	for start := time.Now(); time.Since(start) < pause; {
	}
	done <- true
}
