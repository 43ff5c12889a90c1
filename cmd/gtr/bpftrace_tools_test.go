package main

import (
	"bufio"
	"cmp"
	"context"
	testflag "flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"gtr/internal/debian"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/peers"
)

var (
	btTools = testflag.String("bt-tools", "", "run only those of bpftrace's tools that match, such as new/open")
	btPeer  = testflag.Bool("bt-peer", false, "run those tools under bpftrace itself, to check what the test expects")
)

// A btCase is a command that causes an event, and a pattern for the lines in which a script shows that event.
type btCase struct{ cause, shows string }

const (
	timeOfDay = `\d\d:\d\d:\d\d`
	aBar      = `\n(.*\|\n)*\[[^\n]* [1-9]\d* \|@+ *\|$`
	useDisk   = "cause disk /dev/loop5"
)

// btToolCases has a case for each of bpftrace's tools. One whose name starts with old/ is for the tool of 0.17, where
// that prints something else.
func btToolCases() map[string]btCase {
	const nanosleep = `perl -e '$t = pack("qq", 0, 2e8); syscall(35, $t, 0)'`
	// Freeing a socket drops the packets that it has not read. That comes a moment after it is closed, in any task.
	const unread = `perl -e 'socket(S, 2, 3, 1); send(S, "\x08\0\xf7\xff\0\0\0\0", 0, pack("Sna4x8", 2, 0, "\x7f\0\0\1")); sleep 1'; sleep 3`
	return map[string]btCase{
		"bashreadline":   {"echo 'true typed' | /bin/bash --norc -i", timeOfDay + ` +\d+ +true typed$`},
		"biolatency":     {useDisk, `^@usecs: ?` + aBar},
		"biolatency-kp":  {useDisk, `^Tracing block`}, // It runs, but the kernel allows none of its probes.
		"biosnoop":       {useDisk, `^\d+ +7 +5 +cause +\d+ +\d+$`},
		"old/biosnoop":   {useDisk, `^\d+ +loop5 +cause +\d+ +\d+$`},
		"biostacks":      {useDisk, `^@usecs\[\n( +\w+\+\d+\n)* +blkdev_read_iter\+\d+\n( +\w+\+\d+\n)+\]: ?` + aBar},
		"bitesize":       {useDisk, `^@\[cause\]: ?\n(.*\n)*\[8K, 16K\) +5 \|@{52}\|$`},
		"capable":        {"cause privileges", timeOfDay + ` +0 +\d+ +cause +7 +CAP_SETUID +\d+$`},
		"cpuwalk":        {"cause spin", `^@cpu: ?` + aBar},
		"dcsnoop":        {"cause files", `^\d+ +\d+ +cause +R no-such-name$`},
		"execsnoop":      {"env true one two", `^` + timeOfDay + `\.\d{6} \d+ +\d+ +true one two$`},
		"old/execsnoop":  {"env true one two", `^\d+ +\d+ +true one two$`},
		"gethostlatency": {"cause lookup", timeOfDay + ` +\d+ +cause +\d+ 127.0.0.9$`},
		"killsnoop":      {"cause signals", timeOfDay + `\.\d{6} +\d+ cause +SIGUSR1 +\d+ +0\n.* cause +99 +\d+ +-22$`},
		"old/killsnoop":  {"cause signals", timeOfDay + ` +\d+ +cause +10 +\d+ +0\n.* cause +99 +\d+ +-22$`},
		"loads":          {"sleep 2", timeOfDay + ` load averages:( \d+\.\d{3}){3}$`},
		"mdflush":        {"cause disk /dev/md5", timeOfDay + ` \d+ +cause +md5$`},
		"naptime":        {nanosleep, timeOfDay + ` \d+ +\S+ +\d+ +perl +0\.200$`},
		"oomkill": {"(echo 0 >/sys/fs/cgroup/small/cgroup.procs; exec cause hog); true",
			timeOfDay + ` Triggered by PID \d+ \("cause"\), (CGROUP \d+ \("unified:/small"\), )?OOM kill of PID \d+ \("cause"\), 2048 pages, loadavg: \d`},
		"opensnoop":     {"cause files", `^\d+ +cause +3 +0 /tmp/tools/data$`},
		"old/opensnoop": {"cause files", `^\d+ +cause +3 +0 data$`},
		"pidpersec":     {"cause family; sleep 2", timeOfDay + ` PIDs/sec: @: [1-9]`},
		"runqlat":       {"cause spin", `^@usecs: ?` + aBar},
		"runqlen":       {"cause spin", `^@runqlen: ?\n(.*\|\n)*\[2\] +[1-9]`},
		"setuids":       {"cause privileges", timeOfDay + ` \d+ +cause +0 +setresuid ruid=1 euid=2 suid=3 \(0\)\n.* cause +1 +setuid +uid=0 \(-1\)$`},
		"ssllatency":    {"handshake", `^@stat\[SSL_write\]: \{ \.count = 1, \.average = \d+, \.total = \d+ \}$`},
		"sslsnoop":      {"handshake", `^\d+ +\d+ +handshake +\d+ +5 SSL_write$`},
		"statsnoop":     {`perl -e '$p = "/no/such"; $b = " " x 200; syscall(4, $p, $b)'`, `^\d+ +perl +2 /no/such$`},
		"swapin":        {"cause swap; sleep 2", `^@\[cause, \d+\]: [1-9]`},
		"syncsnoop":     {"cause files", timeOfDay + ` +\d+ +cause +tracepoint:syscalls:sys_enter_fsync$`},
		"syscount":      {"dd if=/dev/zero of=/dev/null bs=1 count=20000", `^@syscall\[1\]: 2\d{4}\n(.*\n)+@process\[dd\]: 40\d{3}$`},
		"tcpaccept":     {"cause talk", timeOfDay + ` \d+ +cause +127.0.0.1 +\d+ +127.0.0.9 +\d+ +0/5$`},
		"tcpconnect":    {"cause talk", timeOfDay + ` \d+ +cause +127.0.0.1 +\d+ +127.0.0.9 +\d+ *$`},
		"tcpdrop":       {unread, timeOfDay + ` \d+ +\S+ +0.0.0.0:1 +0.0.0.0:0 +CLOSE +\n\n +\w+\+\d+$`},
		"tcplife":       {"cause talk", `^\d+ +cause +127.0.0.1 +\d+ +127.0.0.9 +\d+ +0 +0 \d{3,}$`},
		"tcpretrans":    {"cause overflow", timeOfDay + ` \d+ +127.0.0.1:\d+ +127.0.0.9:\d+ +SYN_SENT$`},
		"tcpsynbl":      {"cause talk", `^@backlog\[5\]: ?\n\[0\] +1 \|@{52}\|$`},
		"threadsnoop":   {"cause family", timeOfDay + `\.\d{6} +\d+ cause +worker$`},
		"undump":        {"cause local", timeOfDay + ` +cause +\d+ +11 +hello there$`},
		"vfscount":      {"cause files", `^@\[vfs_unlink\]: 1$`},
		"vfsstat":       {"cause files; sleep 2", `^@\[vfs_open\]: [1-9]`},
		"writeback":     {"echo data >xfs/dirty; sync", timeOfDay + ` +7:6 +\d+ +sync +\d+\.\d{3}$`},
		"xfsdist":       {"cd xfs; cause files", `^@us\[xfs_file_fsync\]: ?\n\[.* 1 \|@{52}\|$`},
	}
}

// btGuestFor returns the guest in which a tool runs, or "" if none has its probes. The newest kernel lacks the functions
// or fields that a few use, pthread_create has left libpthread, and no guest allows a probe on blk_account_io_start.
func btGuestFor(name string) string {
	switch name {
	case "old/runqlen", "old/swapin":
		return "6.1"
	case "old/threadsnoop", "old/biolatency", "old/biosnoop", "old/biostacks":
		return ""
	}
	return guest.Newest().Name
}

// btOneLiners has programs like those that bpftrace's tutorial teaches.
func btOneLiners() map[string]btCase {
	const inCause = ` /comm == "cause"/ `
	return map[string]btCase{
		`BEGIN { printf("%s\n", "ready") }`:                                                                             {"true", `^ready$`},
		`t:syscalls:sys_enter_openat { printf("%s opens %s\n", comm, str(args->filename)) }`:                            {"cause files", `^cause opens data$`},
		`t:raw_syscalls:sys_enter { @calls[comm] = count() }`:                                                           {"cause files", `^@calls\[cause\]: \d\d$`},
		`t:syscalls:sys_exit_write` + inCause + `{ @written = hist(args.ret) }`:                                         {"cause files", `^@written: ?\n\[512, 1K\) +3 \|@{52}\|$`},
		`kr:vfs_write` + inCause + `{ @written = lhist(retval, 0, 1500, 250) }`:                                         {"cause files", `^@written: ?\n\[1000, 1250\) +3 \|@{52}\|$`},
		`k:vfs_write { @t[tid] = nsecs } kr:vfs_write /@t[tid]/ { @ns[comm] = hist(nsecs - @t[tid]); delete(@t[tid]) }`: {"cause files", `^@ns\[cause\]: ?` + aBar},
		`t:sched:sched_process_*` + inCause + `{ @[probe] = count() }`:                                                  {"cause family", `^@\[tracepoint:sched:sched_process_fork\]: 5$`},
		`profile:hz:199 { @[kstack] = count() }`:                                                                        {"dd if=/dev/zero of=/dev/null bs=1M count=500", `^ +vfs_read\+\d+\n( +\w+\+\d+\n)+\]: [1-9]`},
		`t:sched:sched_switch` + inCause + `{ @[kstack] = count() }`:                                                    {"cause sleeper", `^ +do_nanosleep\+\d+\n( +\w+\+\d+\n)+\]: 1$`},
		`t:block:block_rq_issue /args.bytes > 9000/ { @big = hist(args.bytes) }`:                                        {useDisk, `^\[32K, 64K\) +1 \|`},
		"#include <linux/path.h>\n#include <linux/dcache.h>\n" +
			`k:vfs_open { printf("name %s\n", str(((struct path *)arg0)->dentry->d_name.name)) }`: {"cause files", `^name data$`},
	}
}

// prepareDevices makes what the causes use: a disk, a RAID array, swap, a small cgroup, and an XFS file system.
const prepareDevices = `set -e
	mount -t tracefs none /sys/kernel/tracing
	[ -e /bin/bash ] || ln -s /usr/bin/bash /bin/bash
	truncate -s 8M image member && losetup /dev/loop5 image && losetup /dev/loop4 member
	truncate -s 320M disk && mkfs.xfs -q -K disk && losetup /dev/loop6 disk && mkdir xfs && mount -t xfs /dev/loop6 xfs
	mkswap /dev/ram0 && swapon /dev/ram0
	(cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir small; echo 8M >small/memory.max; echo 0 >small/memory.swap.max)
	echo md5 >/sys/module/md_mod/parameters/new_array
	cd /sys/block/md5/md
	for setting in metadata_version=none level=raid1 raid_disks=1 component_size=4096 new_dev=7:4 dev-loop4/slot=0 array_state=active; do
		echo ${setting#*=} >${setting%=*}
	done`

// TestBpftraceToolsInGuest runs the tools of Debian's current bpftrace and of Debian 12's, as they are.
func TestBpftraceToolsInGuest(t *testing.T) {
	if !*everywhere || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 host, and -all")
	}
	m := guest.Machine{
		Modules: []string{"loop", "raid1", "brd", "xfs"}, Timeout: 2 * time.Hour,
		Files: map[string]string{},
	}
	causes := buildCauses(t)
	m.Tools = []string{filepath.Join(causes, "cause"), filepath.Join(causes, "handshake"), need.Tool(t, "mkfs.xfs")}
	for age, suite := range map[string]string{"new": "sid", "old": ""} {
		folder, err := debian.Source{Arch: runtime.GOARCH, Suite: suite}.Cached("bpftrace-tools-"+age, func(a debian.Apt, dir string) error {
			return a.Unpack(dir, "bpftrace")
		})
		if err != nil {
			need.Missing(t, "bpftrace's tools: %v", err)
		}
		m.Files["/bt/"+age] = filepath.Join(folder, "usr/sbin")
	}
	if *btPeer {
		m.Files["/bt/peer"] = peers.Need(t, "bpftrace").Folder
	}
	for _, k := range []guest.Kernel{guest.Kernels()[0], guest.Newest()} {
		t.Run(k.Name, func(t *testing.T) {
			t.Parallel()
			m := m
			m.Kernel, m.HostFiles = k, k == guest.Newest()
			m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestBpftraceTools$/" + *btTools, "-test.timeout=0"}})
		})
	}
}

func TestBpftraceTools(t *testing.T) {
	guest.Only(t)
	tools, _ := filepath.Glob("/bt/*/*.bt")
	if len(tools) == 0 {
		t.Skip("this guest was not given the tools")
	}
	if err := os.Mkdir("/tmp/tools", 0o755); err != nil {
		t.Fatal(err)
	}
	t.Chdir("/tmp/tools")
	if text, err := exec.Command("sh", "-c", prepareDevices).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	cases := btToolCases()
	for _, tool := range tools {
		name := filepath.Base(filepath.Dir(tool)) + "/" + stem(tool)
		if btGuestFor(name) != guest.Current() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			// These name alternatives, of which only some exist. 0.17 warned of the others, and 0.27 must be told to.
			if strings.HasPrefix(name, "old/ssl") {
				t.Setenv("BPFTRACE_MISSING_PROBES", "warn")
			}
			cmp.Or(cases[name], cases[stem(tool)]).check(t, tool)
		})
	}
	if guest.Current() != guest.Newest().Name {
		return
	}
	for program, c := range btOneLiners() {
		t.Run("one-liner/"+strings.Fields(program)[0], func(t *testing.T) { c.check(t, "-e", program) })
	}
}

// check runs a script, and its cause once the probes are attached.
func (c btCase) check(t *testing.T, script ...string) {
	if c.cause == "" {
		t.Fatal("this tool has no case")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	tracer := exec.CommandContext(ctx, "gtr", append([]string{"run", "--bt"}, script...)...)
	if _, err := os.Stat("/bt/peer"); err == nil {
		tracer = exec.CommandContext(ctx, "/bt/peer/bin/bpftrace", append([]string{"--no-warnings"}, script...)...)
	}
	pipe, err := tracer.StdoutPipe()
	if tracer.Stderr = tracer.Stdout; err != nil || tracer.Start() != nil {
		t.Fatalf("cannot start %s", tracer)
	}
	var output strings.Builder
	attached, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "Attached ") {
				close(attached)
			}
			output.WriteString(lines.Text() + "\n")
		}
	}()
	select {
	case <-attached:
		if text, err := exec.CommandContext(ctx, "sh", "-c", c.cause).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", c.cause, err, text)
		}
	case <-ended:
	}
	_ = tracer.Process.Signal(os.Interrupt) // It may have ended by itself.
	<-ended
	if err := tracer.Wait(); err != nil || !regexp.MustCompile("(?m)"+c.shows).MatchString(output.String()) {
		t.Errorf("ended with %v; want %s\n%.1500s", err, c.shows, &output)
	}
}
