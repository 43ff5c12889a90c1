package main

// This file starts Debian's container runtimes in a guest, and runs containers and tracers there.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	subprocess "gtr/internal/command"
	"gtr/internal/debian"
	"gtr/internal/guest"
	"gtr/internal/need"
)

// Where the guest has the containers' files, and gtr's image.
const (
	jobRoot  = "/containers/root"
	gtrImage = "/containers/gtr.oci.tar"
)

// bootWithRuntimes runs the calling test in a guest that has the runtimes.
func bootWithRuntimes(t *testing.T) {
	if testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("runs on an x86-64 host, without -short")
	}
	guest.Newest().Require(t)
	// Installing the packages would start the daemons.
	packages, err := debian.Source{Arch: runtime.GOARCH}.Cached("runtimes", func(a debian.Apt, dir string) error {
		return a.Unpack(dir, "docker.io", "containerd", "podman", "conmon", "runc", "crun", "golang-github-containers-common",
			"libassuan0", "libdevmapper1.02.1", "libglib2.0-0", "libgpgme11", "libsubid4", "libyajl2")
	})
	if err != nil {
		need.Missing(t, "Debian 12's container runtimes: %v", err)
	}
	built := t.TempDir()
	files := map[string]string{jobRoot + "/job": filepath.Join(built, "job")}
	for _, name := range []string{"sbin/dockerd", "sbin/runc", "bin/docker", "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr", "bin/podman", "bin/conmon", "bin/crun"} {
		files["/usr/"+name] = filepath.Join(packages, "usr", name)
	}
	files["/etc/containers/policy.json"] = filepath.Join(packages, "etc/containers/policy.json")
	for _, folder := range []string{"lib", "usr/lib"} {
		libraries, _ := filepath.Glob(filepath.Join(packages, folder, "x86_64-linux-gnu/*.so.[0-9]*"))
		for _, library := range libraries {
			files["/usr/lib/x86_64-linux-gnu/"+filepath.Base(library)] = library
		}
	}
	mustRun(t, need.Tool(t, "gcc"), "-static", "-O1", "-o", files[jobRoot+"/job"], "testdata/containers/job.c")

	// The same setting as this test's own lets the build use the same cache.
	info, _ := debug.ReadBuildInfo()
	trims := slices.Contains(info.Settings, debug.BuildSetting{Key: "-trimpath", Value: "true"})
	mustRun(t, "go", "-C", "../..", "run", "./packaging", "-o", built, "-arch", runtime.GOARCH, fmt.Sprint("-trimpath=", trims))
	images, _ := filepath.Glob(filepath.Join(built, "*.oci.tar"))
	files[gtrImage] = images[0]

	m := guest.Machine{Kernel: guest.Newest(), HostFiles: true, Files: files, Timeout: 30 * time.Minute}
	if *everywhere {
		m.Modules, files["/stand-in"] = []string{"loop", "raid1"}, buildStandIn(t, "gcc")
	}
	m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^" + t.Name() + "$", "-test.timeout=0", fmt.Sprint("-all=", *everywhere)}})
}

func mustRun(t *testing.T, words ...string) string {
	t.Helper()
	text, err := subprocess.Output(exec.CommandContext(t.Context(), words[0], words[1:]...))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// A background is a daemon or a tracer.
type background struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout bytes.Buffer
	log    string
}

// startInBackground starts a program that the end of the test kills.
func startInBackground(t *testing.T, words ...string) *background {
	b := &background{t: t, cmd: exec.CommandContext(t.Context(), words[0], words[1:]...), log: filepath.Join(t.TempDir(), "log")}
	file, err := os.Create(b.log)
	if err == nil {
		b.cmd.Stdout, b.cmd.Stderr = &b.stdout, file
		err = errors.Join(b.cmd.Start(), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *background) messages() string {
	text, _ := os.ReadFile(b.log) // It has just been made.
	return string(text)
}

func (b *background) await(text string) *background {
	b.t.Helper()
	for limit := time.Now().Add(3 * time.Minute); !strings.Contains(b.messages(), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) || strings.Contains(b.messages(), "failed to start") {
			b.t.Fatalf("%s has not said %q:\n%s", b.cmd, text, b.messages())
		}
	}
	return b
}

// A result is one line of gtr's JSON.
type result struct {
	Type, Name, What string
	Fields           resultFields
	Rows             []struct {
		Key   resultFields
		Value json.RawMessage
	}
}

type resultFields struct {
	Container, Comm, Path, Args, ID, Image, Pod, Namespace string
	Stack                                                  []string
	Lport, Rport, Milliseconds                             int
}

// results interrupts a tracer that writes JSON. It must have lost no event and missed no container.
func (b *background) results() (all []result) {
	b.t.Helper()
	if err := errors.Join(b.cmd.Process.Signal(os.Interrupt), b.cmd.Wait()); err != nil {
		b.t.Fatalf("%s: %v\n%s", b.cmd, err, b.messages())
	}
	b.t.Logf("%s:\n%s", b.cmd, b.messages())
	for line := range bytes.Lines(b.stdout.Bytes()) {
		var r result
		if err := json.Unmarshal(line, &r); err != nil {
			b.t.Fatalf("%v in %s", err, line)
		}
		if r.Type == "loss" && (strings.Contains(r.What, "container") || strings.Contains(r.What, "buffer")) {
			b.t.Errorf("%s reports %s", b.cmd, line)
		}
		all = append(all, r)
	}
	return all
}

// podman returns the command for a machine that has no systemd and no network.
func podman(words ...string) []string {
	return append([]string{"podman", "--cgroup-manager=cgroupfs", "--storage-driver=vfs", "--events-backend=none", "--runtime=crun"}, words...)
}

// startDaemons also gives Docker and Podman the image job:1.
func startDaemons(t *testing.T) {
	const socket = "/run/containerd/containerd.sock"
	settings := filepath.Join(t.TempDir(), "containerd.toml")
	if err := os.WriteFile(settings, []byte("version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri']\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "sh", "-c", "mkdir -p /run /var/tmp && ln -s /run /var/run && tar -C "+jobRoot+" -cf /containers/job.tar job")
	startInBackground(t, "containerd", "--config", settings).await("successfully booted")
	// gtr must find Docker's state wherever it is kept.
	docker := startInBackground(t, "dockerd", "--containerd="+socket, "--data-root=/containers/docker", "--storage-driver=overlay2",
		"--iptables=false", "--bridge=none", "--ip-forward=false")
	mustRun(t, podman("import", "/containers/job.tar", "job:1")...)
	docker.await("API listen on")
	mustRun(t, "docker", "import", "/containers/job.tar", "job:1")
}

// bundleFor makes a bundle for runc or crun. cgroup may be "".
func bundleFor(t *testing.T, command []string, cgroup string, annotations map[string]string) string {
	folder := t.TempDir()
	args, _ := json.Marshal(command) // Strings cannot fail to marshal.
	annotated, _ := json.Marshal(annotations)
	if cgroup != "" { // crun would take an empty path for the root, and kill all that is there.
		cgroup = fmt.Sprintf(`"cgroupsPath": %q, `, cgroup)
	}
	spec := fmt.Sprintf(`{
		"ociVersion": "1.0.2", "root": {"path": %q}, "process": {"args": %s, "cwd": "/", "user": {"uid": 0, "gid": 0}},
		"mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
		"linux": {%s"namespaces": [{"type": "pid"}, {"type": "mount"}]}, "annotations": %s
	}`, jobRoot, args, cgroup, annotated)
	if err := os.WriteFile(filepath.Join(folder, "config.json"), []byte(spec), 0o644); err != nil {
		t.Fatal(err)
	}
	return folder
}
