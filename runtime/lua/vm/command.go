package vm

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// A command is a shell that a script started.
type command struct {
	*exec.Cmd
	vm     *VM
	relays []*relay
}

// A relay keeps what a command prints until the VM's goroutine can pass it on.
// Package exec would write to the target from a goroutine of its own.
type relay struct {
	mutex  sync.Mutex
	held   []byte
	target io.Writer
}

func (r *relay) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.held = append(r.held, data...)
	return len(data), nil
}

func (r *relay) deliver() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	_, err := bytes.NewReader(r.held).WriteTo(r.target)
	r.held = r.held[:0]
	return err
}

// shell returns a command that shares the script's standard streams.
func (v *VM) shell(line string) *command {
	c := &command{Cmd: exec.Command("/bin/sh", "-c", line), vm: v}
	// What the shell leaves in the background must not hold the script up.
	c.WaitDelay = 500 * time.Millisecond
	c.Stdout, c.Stderr = c.through(v.options.Stdout), c.through(v.options.Stderr)
	// Any other reader would be drained, whether or not the command reads.
	if file, ok := v.options.Stdin.(*os.File); ok {
		c.Stdin = file
	}
	return c
}

func (c *command) through(target io.Writer) io.Writer {
	if _, direct := target.(*os.File); direct {
		return target
	}
	r := &relay{target: target}
	c.relays = append(c.relays, r)
	return r
}

// wait passes output on until the shell has ended, and kills it at an interrupt. Its status is no error.
func (c *command) wait() (err error) {
	ended := make(chan error, 1)
	go func() { ended <- c.Wait() }()
	for done := false; !done; {
		select {
		case waited := <-ended:
			if done = true; c.ProcessState == nil {
				return waited
			}
		case <-time.After(pollInterval):
			if done = c.vm.attend(); done {
				_ = c.Process.Kill() // it may have ended just now
				err = ErrInterrupted
			}
		}
		for _, r := range c.relays {
			err = cmp.Or(err, r.deliver())
		}
	}
	return err
}

// giveEnding tells how the command ended.
func (c *command) giveEnding(L *lua.LState, err error) int {
	if errors.Is(err, ErrInterrupted) || err != nil && (c.ProcessState == nil || !errors.Is(err, syscall.EPIPE)) {
		return giveOutcome(L, err, "", nil)
	}
	status := c.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return give(L, lua.LNil, lua.LString("signal"), Int(int64(status.Signal())))
	case status.ExitStatus() != 0:
		return give(L, lua.LNil, lua.LString("exit"), Int(int64(status.ExitStatus())))
	}
	return give(L, lua.LTrue, lua.LString("exit"), Int(0))
}

func (v *VM) execute(L *lua.LState) int {
	if L.Get(1) == lua.LNil {
		_, err := exec.LookPath("/bin/sh")
		return giveBool(L, err == nil)
	}
	c := v.shell(CheckString(L, 1))
	err := c.Start()
	if err == nil {
		err = c.wait()
	}
	return c.giveEnding(L, err)
}

func (v *VM) popen(L *lua.LState) int {
	line, mode := CheckString(L, 1), optString(L, 2, "r")
	checkArg(L, mode == "r" || mode == "w", 2, "invalid mode")
	ours, theirs, err := os.Pipe()
	if err != nil {
		return giveOutcome(L, err, line, nil)
	}
	c, flags := v.shell(line), os.O_RDONLY
	if mode == "r" {
		c.Stdout = theirs
	} else {
		ours, theirs, flags = theirs, ours, os.O_WRONLY
		c.Stdin = theirs
	}
	if err := errors.Join(c.Start(), theirs.Close()); err != nil {
		return giveOutcome(L, errors.Join(err, ours.Close()), line, nil)
	}
	f := v.newFile(ours, flags)
	f.name, f.command = line, c
	return give(L, v.files.wrap(f))
}
