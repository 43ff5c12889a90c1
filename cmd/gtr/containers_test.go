package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gtr/internal/guest"
)

// opensOfJob is how often the program in testdata/containers opens its file.
const opensOfJob = 20

// A job is one run of that program in a container.
type job struct {
	// word is what the program leaves in its events, and container is what gtr must call it.
	word, container string
	// details has the image, the pod and the namespace.
	details string
	start   func(program ...string) []string
}

// jobsOfEachRuntime returns two containers of each runtime. The names of the first start with "web".
func jobsOfEachRuntime(t *testing.T) (jobs []job) {
	before := func(words ...string) func(...string) []string {
		return func(program ...string) []string { return slices.Concat(words, program) }
	}
	plain := func(runtime, name, cgroup string) job {
		return job{name, name, "  ", func(program ...string) []string {
			return []string{runtime, "run", "--bundle", bundleFor(t, program, cgroup, nil), name}
		}}
	}
	for _, role := range []string{"web", "db"} {
		// These are the annotations and the cgroup of a container that containerd starts for the kubelet.
		const cri = "io.kubernetes.cri."
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(role)))
		inPod := func(program ...string) []string {
			bundle := bundleFor(t, program, "/kubepods/pod1234/"+id, map[string]string{
				cri + "container-type": "container", cri + "container-name": role, cri + "image-name": "job:2",
				cri + "sandbox-name": role + "-0", cri + "sandbox-namespace": "shop",
			})
			return []string{"ctr", "-n", "k8s.io", "run", "--rm", "--config", bundle + "/config.json", id}
		}
		docker, ofPodman := role+"-docker", role+"-podman"
		jobs = append(jobs,
			job{docker, docker, "job:1  ", before("docker", "run", "--network=host", "--name="+docker, "job:1")},
			job{role + "-k8s", "shop/" + role + "-0/" + role, "job:2 " + role + "-0 shop", inPod},
			job{ofPodman, ofPodman, "localhost/job:1  ", before(podman("run", "--rm", "--network=host", "--name="+ofPodman, "job:1")...)},
		)
	}
	return append(jobs,
		plain("runc", "web-runc", "/some/where"), plain("runc", "db-runc", ""), plain("crun", "web-crun", ""), plain("crun", "db-crun", "/else/where"),
		job{"web-ctr", "web-ctr", "  ", before("ctr", "run", "--rm", "--net-host", "--rootfs", jobRoot, "web-ctr")},
	)
}

func TestContainers(t *testing.T) {
	if guest.Current() == "" {
		t.Parallel()
		bootWithRuntimes(t)
		return
	} else if _, err := os.Stat(jobRoot); err != nil {
		t.Skip("needs the guest that it boots itself")
	}
	// This comes first, because the runtimes enable controllers.
	t.Run("counter without a controller", counterWithoutController)
	startDaemons(t)
	t.Run("each runtime", containersOfEachRuntime)
	t.Run("files and counters", filesAndCountersOfContainers)
	t.Run("image", imageRunsTool)
	t.Run("other tasks", toolsChargeOtherTasks)
	t.Run("every tool", everyToolLoadsByContainer)
}

func counterWithoutController(t *testing.T) {
	mustRun(t, "mkdir", "/sys/fs/cgroup/early")
	b := startInBackground(t, "gtr", "run", "--cgroup", "/early", "-d", "0.1", "-e", `print(counter("software:task-clock"):read())`)
	if err := b.cmd.Wait(); err == nil || !regexp.MustCompile(`(?s)no perf_event controller.*cgroup.subtree_control`).MatchString(b.messages()) {
		t.Errorf("%v: %s", err, b.messages())
	}
}

func startTracer(t *testing.T, words ...string) *background {
	return startInBackground(t, append([]string{"gtr", "run", "-f", "json"}, words...)...)
}

func wantCounts(t *testing.T, what string, got, want map[string]int) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// containersOfEachRuntime starts all containers after the tracers, and has removed most before they print anything.
func containersOfEachRuntime(t *testing.T) {
	const details = `local execs = count()
		probe("rawtracepoint:sched_process_exec", function() if comm() == "job" then execs[container()]:add() end end)
		on_exit(function()
			for c in pairs(execs) do output.record("c", { container = c, id = c.id, image = c.image, pod = c.pod, namespace = c.namespace }) end
		end)`
	tracers := map[string]*background{
		"opens": startTracer(t, "opensnoop", "--by-container", "--failed"), "execs": startTracer(t, "execsnoop", "--by-container"),
		"connects": startTracer(t, "tcpconnect", "--by-container"), "cpu": startTracer(t, "profile", "--by-container", "--kernel-stacks"),
		"details": startTracer(t, "-e", details), "pod": startTracer(t, "opensnoop", "--pod", "sh*/db-?"),
		"web opens": startTracer(t, "opensnoop", "--container", "web*"), "web execs": startTracer(t, "execsnoop", "--container", "web*"),
	}
	for _, b := range tracers {
		b.await("gtr: tracing until")
	}
	jobs, runs := jobsOfEachRuntime(t), map[string]int{}
	for i, j := range jobs {
		mustRun(t, j.start("/job", j.word, fmt.Sprint(1000+i), "50")...)
		runs[j.word]++
	}
	mustRun(t, "docker", "start", "--attach", "web-docker")
	runs["web-docker"]++
	id := strings.TrimSpace(mustRun(t, "docker", "inspect", "--format={{.Id}}", "web-docker"))
	mustRun(t, "docker", "rm", "web-docker", "db-docker")

	// check compares the number of events from each job, and the containers that they name, with what the jobs did.
	check := func(tracer, prefix string, each int, isOf func(i int, f resultFields) bool) {
		got, want, all := map[string]int{}, map[string]int{}, tracers[tracer].results()
		for i, j := range jobs {
			if prefix == "" {
				want[j.word+" "+j.container] = each * runs[j.word]
			} else if strings.HasPrefix(j.word, prefix) {
				want[j.word+" "] = each * runs[j.word]
			}
			for _, r := range all {
				if r.Type == "event" && isOf(i, r.Fields) {
					got[j.word+" "+r.Fields.Container]++
				}
			}
		}
		wantCounts(t, tracer, got, want)
	}
	isOpen := func(i int, f resultFields) bool { return f.Path == jobs[i].word }
	isExec := func(i int, f resultFields) bool { return strings.HasPrefix(f.Args, "/job "+jobs[i].word+" ") }
	check("opens", "", opensOfJob, isOpen)
	check("execs", "", 1, isExec)
	check("connects", "", 1, func(i int, f resultFields) bool { return f.Rport == 1000+i })
	check("web opens", "web", opensOfJob, isOpen)
	check("web execs", "web", 1, isExec)
	check("pod", "db-k8s", opensOfJob, isOpen)

	sampled, described, wantSampled, wantDescribed := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	for _, j := range jobs {
		wantSampled[j.word+" "+j.container], wantDescribed[j.container+" "+j.details] = 1, 1
	}
	for _, r := range tracers["cpu"].results() {
		for _, row := range r.Rows {
			if runs[row.Key.Comm] > 0 {
				sampled[row.Key.Comm+" "+row.Key.Container] = 1
			}
		}
	}
	wantCounts(t, "samples", sampled, wantSampled)
	for _, r := range tracers["details"].results() {
		f := r.Fields
		if described[strings.Join([]string{f.Container, f.Image, f.Pod, f.Namespace}, " ")]++; f.Container == "web-docker" && f.ID != id {
			t.Errorf("the id is %s, not %s", f.ID, id)
		}
	}
	wantCounts(t, "details", described, wantDescribed)
}

// filesAndCountersOfContainers probes a program that only the containers have at that path.
func filesAndCountersOfContainers(t *testing.T) {
	id := mustRun(t, "docker", "run", "--detach", "--network=host", "--name=first", "job:1", "/job", "first", "1", "-1")
	defer mustRun(t, "docker", "rm", "--force", "first")
	tracer := startTracer(t, "--container", id[:8], "--container", "second", "--by-container", "-e", `
		local calls, ns = count(), counter("software:task-clock")
		probe("uprobe:/job:try_open", function(args) calls[{ path = str(args[1]), stack = ustack(2) }]:add() end)
		on_exit(function() output.record("cpu", { milliseconds = ns:read() // 1000000 }) end)`).await("gtr: tracing until")
	mustRun(t, "docker", "exec", "first", "/job", "entered", "1", "0")
	mustRun(t, "docker", "run", "--rm", "--network=host", "--name=second", "job:1", "/job", "later", "1", "2000")
	mustRun(t, "docker", "run", "--rm", "--network=host", "--name=third", "job:1", "/job", "other", "1", "0")
	got, milliseconds := map[string]int{}, 0
	for _, r := range tracer.results() {
		milliseconds += r.Fields.Milliseconds
		for _, row := range r.Rows {
			caller, _, _ := strings.Cut(row.Key.Stack[1], "+")
			got[row.Key.Container+" "+row.Key.Path+" "+caller], _ = strconv.Atoi(string(row.Value)) // Anything else is no match.
		}
	}
	wantCounts(t, "calls", got, map[string]int{"first entered main": opensOfJob, "second later main": opensOfJob})
	if milliseconds < 2000 {
		t.Errorf("the counter has %d ms, of which a container that has ended took 2000 alone", milliseconds)
	}

	// Another image's copy of the file is reported, even if its process is gone by the time gtr looks.
	mustRun(t, "sh", "-c", "tar -C "+jobRoot+" --mtime=@1 -c job | docker import - job:2")
	tracer = startTracer(t, "--container", "first", "--container", "copy", "-e", `probe("uprobe:job:try_open", function() end)`).await("gtr: tracing until")
	_ = tracer.cmd.Process.Signal(syscall.SIGSTOP) // If it has ended, results says so.
	mustRun(t, "docker", "run", "--network=host", "--name=copy", "job:2", "/job", "copy", "1", "0")
	_ = tracer.cmd.Process.Signal(syscall.SIGCONT)
	_, _ = tracer.cmd.Process.Signal(os.Interrupt), tracer.cmd.Wait()
	if want := `another file named job may have been used in scope, and had no probes: "/job"`; !strings.Contains(tracer.messages(), want) {
		t.Errorf("gtr does not say %s:\n%s", want, tracer.messages())
	}
}

// imageRunsTool follows the manual. The tool must name a container of the host, and the image's own.
func imageRunsTool(t *testing.T) {
	runtimes := [][]string{{"docker"}}
	if *everywhere {
		runtimes = append(runtimes, podman())
		mustRun(t, "ctr", "image", "import", "--no-unpack", gtrImage)
	}
	for _, runtime := range runtimes {
		loaded := regexp.MustCompile(`\S*gtr:\S+`).FindString(mustRun(t, append(slices.Clone(runtime), "load", "-i", gtrImage)...))
		tracer := startInBackground(t, append(slices.Clone(runtime), "run", "--rm", "--privileged", "--pid=host", "--network=none", loaded,
			"run", "opensnoop", "--container", "traced", "--by-container", "--failed")...).await("gtr: tracing until")
		mustRun(t, "docker", "run", "--rm", "--network=host", "--name=traced", "job:1", "/job", "wanted", "1", "0")
		_, _ = tracer.cmd.Process.Signal(os.Interrupt), tracer.cmd.Wait() // What it has printed tells whether it worked.
		text := tracer.stdout.String()
		if n := len(regexp.MustCompile(`(?m)^traced +\d+ +wanted .* wanted$`).FindAllString(text, -1)); n != opensOfJob || !strings.HasPrefix(text, "CONTAINER ") {
			t.Errorf("%s shows %d opens:\n%s%s", runtime[0], n, text, tracer.messages())
		}
	}
}

// toolsChargeOtherTasks is for the tools whose probes fire in a task other than the one that they are about.
func toolsChargeOtherTasks(t *testing.T) {
	if !*everywhere {
		t.Skip("needs -all")
	}
	mustRun(t, "sh", "-c", "truncate -s 1M /containers/disk && /bin/busybox losetup /dev/loop0 /containers/disk")
	tracers := map[string]*background{}
	for _, tool := range []string{"runqslower --min 0", "runqlat --process", "offcputime --kernel-stacks", "biosnoop", "tcplife", "tcpstates"} {
		tracers[tool] = startTracer(t, append(strings.Fields(tool), "--by-container")...).await("gtr: tracing until")
	}
	// The listener is the host's, so the two ends of the connection differ.
	listener, err := net.Listen("tcp", "127.0.0.1:7000")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		if connection, err := listener.Accept(); err == nil {
			_ = connection.Close()
		}
	}()
	mustRun(t, "docker", "run", "--rm", "--network=host", "--name=busy", "--device=/dev/loop0", "-v", "/bin/busybox:/busybox", "job:1", "/busybox", "sh", "-c",
		"/busybox dd if=/dev/zero of=/dev/loop0 bs=4k count=5 oflag=direct; echo hello | /busybox nc 127.0.0.1 7000; /busybox sleep 0.2")
	for tool, tracer := range tracers {
		seen := map[string]int{}
		for _, r := range tracer.results() {
			all := []resultFields{r.Fields}
			for _, row := range r.Rows {
				all = append(all, row.Key)
			}
			for _, f := range all {
				switch {
				case f.Comm == "busybox" || f.Rport == 7000:
					seen["inside: "+f.Container] = 1
				case f.Comm == "dockerd" || f.Lport == 7000:
					seen["outside: "+f.Container] = 1
				}
			}
		}
		delete(seen, "outside: host")
		wantCounts(t, tool, seen, map[string]int{"inside: busy": 1})
	}
}

func everyToolLoadsByContainer(t *testing.T) {
	if !*everywhere {
		t.Skip("needs -all")
	}
	// One needs a command, and one takes no scope.
	for _, name := range slices.DeleteFunc(builtInTools(t), func(name string) bool { return name == "inject" || name == "writeback" }) {
		if text, err := briefRun(name, "--by-container", "--container", "none").CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}
