package tracee

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	LaunchIfAsked(os.Args)
	os.Exit(m.Run())
}

func hold(t *testing.T, argv ...string) *Command {
	t.Helper()
	c, err := Hold(argv, os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestACommandRunsOnlyOnceReleased(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	argv := []string{"sh", "-c", `echo $$ >"$0"; exit 3`, file}
	hold(t, argv...).Close()
	c := hold(t, argv...)
	err := c.Release(func() {
		if _, err := os.Stat(file); err == nil {
			t.Error("a command ran before its release")
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	<-c.Done()
	pid, _ := os.ReadFile(file)
	if status, ended := c.Status(); !ended || status != 3 || string(pid) != fmt.Sprintln(c.PID()) {
		t.Errorf("process %d ran as %q, with status %d", c.PID(), pid, status)
	}
}

func TestAFailedExecSaysWhy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(file, []byte("#!/no/such/shell\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := hold(t, file).Release(func() {}); err == nil || !strings.Contains(err.Error(), "interpreter does not exist") {
		t.Errorf("got %v", err)
	}
}

func TestMarkFindsDescendantsOnlyIfAsked(t *testing.T) {
	parent := exec.Command("sh", "-c", `sh -c 'echo $$; read line'; true`)
	input, _ := parent.StdinPipe()
	output, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	var child int
	if _, err := fmt.Fscan(bufio.NewReader(output), &child); err != nil {
		t.Fatal(err)
	}
	p, err := Find(parent.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	for descendants, want := range map[bool]int{false: 1, true: 2} {
		marked := map[int]bool{}
		err := p.Mark(descendants, func(tid int) (fresh bool) {
			fresh, marked[tid] = !marked[tid], true
			return fresh
		})
		if err != nil || len(marked) != want || !marked[p.PID()] || marked[child] != descendants {
			t.Errorf("with descendants %v, marked %v: %v", descendants, marked, err)
		}
	}
	_ = input.Close()
	<-p.Done()
	_ = parent.Wait()
}

// The kernel sends the parent-death signal when the thread that started a process ends, even
// if the rest of the parent goes on.
func TestACommandThatGtrStopsGoesOnWithoutGtr(t *testing.T) {
	held := make(chan *Command)
	var start func()
	start = func() {
		if runtime.LockOSThread(); syscall.Gettid() == os.Getpid() { // the first thread would not end
			go start()
			select {}
		}
		c := hold(t, "sh", "-c", "kill -STOP $$; exit 5")
		c.ExpectStop()
		if err := c.Release(func() {}); err != nil || !c.AwaitStop() {
			t.Errorf("it did not stop: %v", err)
		}
		held <- c
	}
	go start()
	c := <-held
	defer c.Signal(syscall.SIGKILL)
	c.Wait(time.Minute)
	if status, ended := c.Status(); !ended || status != 5 {
		t.Errorf("ended: %v, with status %d", ended, status)
	}
}

func TestAProcessThatHasEndedHasNoFamily(t *testing.T) {
	c := hold(t, "true")
	p, err := Find(c.PID())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	c.Close()
	if pid, others, threads := p.LivePID(), p.HasHadChildren(), p.Threads(true); pid != 0 || others || len(threads) > 0 {
		t.Errorf("pid %d, descendants %v, threads %v", pid, others, threads)
	}
}
