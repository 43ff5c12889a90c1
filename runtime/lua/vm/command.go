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
	vm      *VM
	buffers []*outputBuffer
}

// An outputBuffer holds a command's output until the VM's goroutine can write it to the target.
// Otherwise package exec would write to the target from a goroutine of its own, and the target is
// not safe for concurrent use.
type outputBuffer struct {
	mutex  sync.Mutex
	held   []byte
	target io.Writer
}

func (r *outputBuffer) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.held = append(r.held, data...)
	return len(data), nil
}

func (r *outputBuffer) deliver() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	_, err := bytes.NewReader(r.held).WriteTo(r.target)
	r.held = r.held[:0]
	return err
}

// shell returns a command that shares the script's standard streams.
func (v *VM) shell(line string) *command {
	c := &command{Cmd: exec.Command("/bin/sh", "-c", line), vm: v}
	// A background process that the shell started may keep the output pipe open. Do not wait for
	// it.
	c.WaitDelay = 500 * time.Millisecond
	c.Stdout, c.Stderr = c.writerFor(v.options.Stdout), c.writerFor(v.options.Stderr)
	// Package exec would copy any other kind of reader to the command, and so use up input that
	// the command never asked for.
	if file, ok := v.options.Stdin.(*os.File); ok {
		c.Stdin = file
	}
	return c
}

func (c *command) writerFor(target io.Writer) io.Writer {
	if _, direct := target.(*os.File); direct {
		return target
	}
	r := &outputBuffer{target: target}
	c.buffers = append(c.buffers, r)
	return r
}

// wait forwards the shell's output until it has ended, and kills it if the VM is interrupted. A
// failing exit status is not an error.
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
			if done = c.vm.checkInterrupt(); done {
				_ = c.Process.Kill() // it may have ended just now
				err = ErrInterrupted
			}
		}
		for _, r := range c.buffers {
			err = cmp.Or(err, r.deliver())
		}
	}
	return err
}

// pushExitStatus pushes the results of os.execute: true or nil, then "exit" or "signal", then the
// number. A broken pipe does not hide the status.
func (c *command) pushExitStatus(L *lua.LState, err error) int {
	if errors.Is(err, ErrInterrupted) || err != nil && (c.ProcessState == nil || !errors.Is(err, syscall.EPIPE)) {
		return pushFileResult(L, err, "", nil)
	}
	status := c.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return push(L, lua.LNil, lua.LString("signal"), Int(int64(status.Signal())))
	case status.ExitStatus() != 0:
		return push(L, lua.LNil, lua.LString("exit"), Int(int64(status.ExitStatus())))
	}
	return push(L, lua.LTrue, lua.LString("exit"), Int(0))
}

func (v *VM) execute(L *lua.LState) int {
	if L.Get(1) == lua.LNil {
		_, err := exec.LookPath("/bin/sh")
		return pushBool(L, err == nil)
	}
	c := v.shell(CheckString(L, 1))
	err := c.Start()
	if err == nil {
		err = c.wait()
	}
	return c.pushExitStatus(L, err)
}

func (v *VM) popen(L *lua.LState) int {
	line, mode := CheckString(L, 1), optString(L, 2, "r")
	checkArg(L, mode == "r" || mode == "w", 2, "invalid mode")
	ours, theirs, err := os.Pipe()
	if err != nil {
		return pushFileResult(L, err, line, nil)
	}
	c, flags := v.shell(line), os.O_RDONLY
	if mode == "r" {
		c.Stdout = theirs
	} else {
		ours, theirs, flags = theirs, ours, os.O_WRONLY
		c.Stdin = theirs
	}
	if err := errors.Join(c.Start(), theirs.Close()); err != nil {
		return pushFileResult(L, errors.Join(err, ours.Close()), line, nil)
	}
	f := v.newFile(ours, flags)
	f.name, f.command = line, c
	return push(L, v.files.wrap(f))
}
