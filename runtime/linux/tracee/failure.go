package tracee

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"gtr/dsl/diag"
)

func cannotRun(name string, err error) error {
	problem, remedy := err.Error(), ""
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		problem = errno.Error()
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		problem = "command not found"
		if _, err := os.Stat(name); err == nil {
			remedy = "for the file in this folder, write ./" + name
		} else if os.Getenv("SUDO_USER") != "" {
			remedy = "sudo has a PATH of its own; give the command's full path"
		}
	case errors.Is(err, fs.ErrPermission):
		problem = "it is not executable"
	case errors.Is(err, syscall.EISDIR):
		problem = "it is a folder"
	case errors.Is(err, syscall.ENOEXEC):
		problem = "it is not a program for this machine"
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(name); err == nil {
			problem = "its interpreter does not exist"
		}
	}
	return &diag.MachineError{Problem: fmt.Sprintf("cannot run %s: %s", name, problem), Remedy: remedy}
}

func (c *Command) explain(step byte, errno syscall.Errno) error {
	if c.user == nil || step == executing && errno != syscall.EACCES {
		return cannotRun(c.Name, errno)
	}
	err := &diag.MachineError{Problem: fmt.Sprintf("cannot run %s as %s: %v", c.Name, c.user.Name, errno)}
	switch errno {
	case syscall.EPERM:
		err.Remedy = "--user takes root, or CAP_SETUID and CAP_SETGID"
	case syscall.EACCES:
		err.Remedy = "that user must be able to reach and execute " + c.path
	}
	return err
}
