package tracee

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// The thread that asks is running, and the process's first thread is not.
func TestBusiestFirstSeesOtherThreads(t *testing.T) {
	var askOnOtherThread func(answer chan<- int)
	askOnOtherThread = func(answer chan<- int) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if unix.Gettid() != os.Getpid() {
			answer <- BusiestFirst([]int{ListedPID(os.Getpid())})
			return
		}
		other := make(chan int)
		go askOnOtherThread(other)
		answer <- <-other
	}
	for range 20 {
		answer := make(chan int)
		go askOnOtherThread(answer)
		if running := <-answer; running != 1 {
			t.Fatalf("%d processes are running", running)
		}
	}
}

func TestBusiestFirst(t *testing.T) {
	start := func(script string) int {
		cmd := exec.Command("sh", "-c", script)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		return cmd.Process.Pid
	}
	stopped := func(pid int) int {
		if _, err := unix.Wait4(pid, nil, unix.WUNTRACED, nil); err != nil {
			t.Fatal(os.NewSyscallError("wait4", err))
		}
		return pid
	}
	idle := stopped(start("kill -STOP $$"))
	wasBusy := stopped(start("i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; kill -STOP $$"))
	// A busy shell would not be running while it starts, so this one is let go from a stop.
	running := stopped(start("kill -STOP $$; while :; do :; done"))
	if err := unix.Kill(running, unix.SIGCONT); err != nil {
		t.Fatal(err)
	}
	got, want := []int{idle, wasBusy, running}, []int{running, wasBusy, idle}
	if n := BusiestFirst(got); n != 1 || !slices.Equal(got, want) {
		t.Errorf("got %v, not %v, and %d are running", got, want, n)
	}
}
