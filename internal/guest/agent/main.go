// Agent is the init process of a guest. It mounts the file systems, loads the modules, runs the job's command, and
// sends its output and status to the host over a virtio port. The host then stops the guest. Of this project, it
// imports only package wire.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gtr/internal/guest/wire"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "agent: this runs only as a guest's init")
		os.Exit(2)
	}
	// Until the port is open, errors can be reported only on the console.
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
	for {
		time.Sleep(time.Hour)
	}
}

func serve() error {
	var job wire.Job
	text, err := os.ReadFile(wire.JobFile)
	if err != nil {
		return err
	}
	if err := errors.Join(json.Unmarshal(text, &job), mountAll(), loadModules(job.Modules), raiseLoopback()); err != nil {
		return err
	}
	if job.HostFiles {
		if err := mountHostFiles(); err != nil {
			return fmt.Errorf("mounting the host's files: %w", err)
		}
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	status, err := run(job, port)
	if err != nil {
		return wire.Write(port, wire.Failure, []byte(err.Error()))
	}
	return wire.Write(port, wire.Exit, []byte{byte(status)})
}

func mountAll() error {
	for _, m := range []struct{ kind, place string }{
		{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"devpts", "/dev/pts"},
		{"tmpfs", "/dev/shm"}, {"tmpfs", "/tmp"}, {"cgroup2", "/sys/fs/cgroup"},
	} {
		if err := errors.Join(os.MkdirAll(m.place, 0o755), unix.Mount(m.kind, m.place, m.kind, 0, "")); err != nil {
			return fmt.Errorf("mounting %s: %w", m.place, err)
		}
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"),
		exec.Command("/bin/busybox", "--install", "-s", "/bin").Run(),
	)
}

// mountHostFiles mounts the host's folders read-only over 9p, and overlays the guest's own files on them. Writes go
// to the guest's memory.
func mountHostFiles() error {
	for _, name := range wire.HostFolders() {
		own, host, upper, work := "/"+name, "/host/"+name, "/tmp/.upper/"+name, "/tmp/.work/"+name
		if err := errors.Join(
			os.MkdirAll(host, 0o755), os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755),
			// A uprobe is set in the page cache, which 9p uses only with a cache option.
			unix.Mount(name, host, "9p", unix.MS_RDONLY, "trans=virtio,cache=loose,msize=512000"),
			unix.Mount("overlay", own, "overlay", 0, fmt.Sprintf("lowerdir=%s:%s,upperdir=%s,workdir=%s", own, host, upper, work)),
		); err != nil {
			return err
		}
	}
	// The modules in /lib have been loaded by now, so it can be replaced by the host's libraries.
	return errors.Join(os.RemoveAll("/lib"), os.RemoveAll("/lib64"), os.Symlink("usr/lib", "/lib"), os.Symlink("usr/lib64", "/lib64"))
}

func loadModules(files []string) error {
	for _, file := range files {
		image, err := os.ReadFile(file)
		if err == nil {
			err = unix.InitModule(image, "")
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", file, err)
		}
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}

// openPort opens the virtio port to the host. It has to wait, because the driver creates its ports some time after
// it has loaded.
func openPort() (*os.File, error) {
	for range 3000 {
		if ports, _ := filepath.Glob("/dev/vport*"); len(ports) > 0 {
			return os.OpenFile(ports[0], os.O_WRONLY, 0)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errors.New("no virtio port appeared")
}

func run(job wire.Job, port *os.File) (status int, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	files := []*os.File{null}
	var relays sync.WaitGroup
	for _, kind := range []wire.Kind{wire.Stdout, wire.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		files = append(files, w)
		relays.Go(func() { relay(port, kind, r) })
	}
	shell, err := os.StartProcess("/bin/sh", []string{"sh", "-c", job.Command}, &os.ProcAttr{
		Dir: job.Dir, Env: job.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		_ = file.Close()
	}
	status, err = reapUntil(shell.Pid)
	// Kill whatever the command left running in the guest, since it would keep the pipes open.
	_ = unix.Kill(-1, unix.SIGKILL)
	relays.Wait()
	return status, err
}

func relay(port *os.File, kind wire.Kind, from *os.File) {
	buffer := make([]byte, wire.MaxData)
	for {
		n, err := from.Read(buffer)
		if err != nil || wire.Write(port, kind, buffer[:n]) != nil {
			return
		}
	}
}

// reapUntil waits for a process to end and returns its status. Meanwhile it reaps orphans, as init must.
func reapUntil(pid int) (int, error) {
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}
