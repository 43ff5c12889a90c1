package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"gtr/internal/need"
)

func run(b *testing.B, argv ...string) {
	b.Helper()
	if text, err := exec.Command("gtr", argv...).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, text)
	}
}

// BenchmarkStartToExit times each tool from start to exit, tracing a command that ends at once.
func BenchmarkStartToExit(b *testing.B) {
	need.Root(b)
	for _, tool := range toolNames() {
		b.Run(tool, func(b *testing.B) {
			for b.Loop() {
				run(b, "run", tool, "--", "true")
			}
		})
	}
}

// BenchmarkCheck calls gtr check in this process, so that -cpuprofile can see it.
func BenchmarkCheck(b *testing.B) {
	for b.Loop() {
		if _, err := dispatch([]string{"check", "syscount"}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkEvents measures the host's cost for one event. The first handler blocks until the workload has put all
// events in the buffer, so that the time covers only their handling.
func BenchmarkEvents(b *testing.B) {
	need.Root(b)
	const events = 200_000
	for name, handler := range map[string]string{
		"read": `function(e) total = total + e.n + #e.comm end`,
		"kept": `function(e) last = e end`,
	} {
		b.Run(name, func(b *testing.B) {
			file := b.TempDir() + "/ns"
			script := fmt.Sprintf(`
				local seen, first, total, last, start = event("seen"), event("first"), 0
				probe("syscall:lseek", function(args)
					if args.offset == -1 then first:emit{} else seen:emit{ n = args.offset, comm = comm() } end
				end)
				first:on(function() os.execute("until [ -e %[1]s ]; do sleep 0.01; done") start = now() end)
				seen:on(%s)
				on_exit(function() assert(losses().events == 0) io.open(%[1]q, "w"):write(now() - start):close() end)`, file, handler)
			total := 0.0
			for b.Loop() {
				run(b, "run", "--buffer=32M", "-e", script, "--", "workload", "values=-1", fmt.Sprint("calls=", events), "pid="+file)
				text, _ := os.ReadFile(file)
				var ns float64
				if _, err := fmt.Sscan(string(text), &ns); err != nil || os.Remove(file) != nil {
					b.Fatal(err)
				}
				total += ns
			}
			b.ReportMetric(total/float64(b.N)/events, "ns/event")
		})
	}
}
