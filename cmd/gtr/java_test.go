package main

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gtr/internal/conda"
	"gtr/internal/guest"
	"gtr/internal/need"
)

// A jvm runs the programs of testdata/java.
type jvm struct{ java, classes string }

func TestJava(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("needs the host, and no -short")
	}
	need.Root(t)
	const debian = "/usr/lib/jvm/java-17-openjdk-amd64/bin/"
	classes := t.TempDir()
	sources, _ := filepath.Glob("testdata/java/*.java")
	if text, err := exec.Command(need.Tool(t, debian+"javac"), append([]string{"--release", "8", "-d", classes}, sources...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	run := func(version string, byDefault bool, test func(jvm, *testing.T)) {
		t.Run(version, func(t *testing.T) {
			if !byDefault && !*everywhere {
				t.Skip("needs -all")
			}
			j := jvm{debian + "java", classes}
			if version != "17" {
				j.java = filepath.Join(conda.Install(t, "openjdk="+version), "bin/java")
			}
			test(j, t)
		})
	}
	known := func(j jvm, t *testing.T) {
		t.Run("traces", j.testTraces)
		t.Run("split", j.testSplit)
		t.Run("levels", j.testLevels)
	}
	recent := func(j jvm, t *testing.T) {
		known(j, t)
		t.Run("virtual", j.testVirtualThread)
	}
	run("17", true, func(j jvm, t *testing.T) {
		known(j, t)
		t.Run("outputs", j.testOutputs)
	})
	run("21", false, recent)
	run("25", true, recent)
	run("8", false, jvm.testUnknown)
	run("23", true, jvm.testUnknown)
}

func (j jvm) command(flags, class string) []string {
	return slices.Concat([]string{j.java, "-cp", j.classes, "-XX:-UsePerfData", "-XX:CompileCommand=quiet"}, strings.Fields(flags), []string{class})
}

func traceJava(t *testing.T, script string, args ...string) (output, messages string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	script, _ = filepath.Abs("testdata/java/" + script)
	run := exec.CommandContext(ctx, "gtr", append([]string{"run", script}, args...)...)
	run.Dir, run.Stderr, run.WaitDelay = t.TempDir(), &stderr, time.Second
	text, err := run.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return string(text), stderr.String()
}

// testTraces compares the stacks at a system call with those of the exceptions that the call causes.
func (j jvm) testTraces(t *testing.T) {
	const (
		entered = `open .*java.io.FileInputStream.open0 .* Traces.main call_stub JavaCalls::call_helper.* JavaMain `
		inlined = `Traces.inner\[inlined\] Traces.locked`
	)
	for name, c := range map[string]struct{ flags, premise string }{
		"interpreted": {"-Xint", entered},
		"c1":          {"-Xbatch -XX:TieredStopAtLevel=1", inlined},
		"c2":          {"-Xbatch -XX:-TieredCompilation -XX:CompileThreshold=500", inlined},
	} {
		t.Run(name, func(t *testing.T) {
			output, messages := traceJava(t, "traces.lua", append([]string{"--"}, j.command(c.flags, "Traces")...)...)
			lines := map[string]map[string]bool{"java": {}, "gtr": {}, "all": {}}
			for line := range strings.Lines(output) {
				source, stack, _ := strings.Cut(strings.TrimSpace(line), " ")
				lines[source][stack] = true
			}
			for source, other := range map[string]string{"java": "gtr", "gtr": "java"} {
				for stack := range lines[source] {
					if !lines[other][stack] {
						t.Errorf("only %s has %s", source, stack)
					}
				}
			}
			all := strings.Join(slices.Sorted(maps.Keys(lines["all"])), "\n")
			if len(lines["java"]) < 12 || strings.Contains(all, "[incomplete]") || !regexp.MustCompile(c.premise).MatchString(all) {
				t.Errorf("want at least 12 stacks, all whole, and one that matches %s:\n%s\n%s", c.premise, all, messages)
			}
		})
	}
}

// testVirtualThread checks that a stack is not taken for whole while its older frames are on the heap.
func (j jvm) testVirtualThread(t *testing.T) {
	output, _ := traceJava(t, "traces.lua", append([]string{"--"}, j.command("-Xint", "Parked")...)...)
	for _, want := range []string{
		`before .* Parked.open( Parked.descend){6} .*VirtualThread.run .*ForkJoinWorkerThread.run .*clone3?`,
		`after .* Parked.open( Parked.descend)+ StubRoutines \(continuation ?stubs\) \[incomplete\]`,
	} {
		if !regexp.MustCompile(`(?m)^all /missing/` + want + `$`).MatchString(output) {
			t.Errorf("no stack matches %s:\n%s", want, output)
		}
	}
}

// testOutputs checks that an inlined frame is in each output, and that the lambda's hidden one is in none.
func (j jvm) testOutputs(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "saved")
	pid := j.start(t, "-Xbatch -XX:TieredStopAtLevel=1 -XX:CompileCommand=inline,Sleeper::* -XX:CompileCommand=dontinline,Sleeper::lambda*", "Sleeper")
	printed, _ := traceJava(t, "asleep.lua", "-p", pid, "-d", "0.5", "--save", saved+".data", "--save", saved+".folded")
	replayed, err := exec.Command("gtr", "replay", saved+".data").Output()
	if err != nil {
		t.Fatal(err)
	}
	folded, _ := os.ReadFile(saved + ".folded")
	const lines = `JVM_Sleep\S*\s+java.lang.Thread.sleep \(Thread.java\)\s+Sleeper.nap \(Sleeper.java:5\)\s+Sleeper.rest \(Sleeper.java:9\)\s+` +
		`Sleeper.lambda\$main\$0 \(Sleeper.java:12\)\s+Sleeper.main \(Sleeper.java:15\)\s+call_stub`
	for text, want := range map[string]string{
		printed: lines, string(replayed): lines,
		string(folded): `;call_stub;Sleeper.main;Sleeper.lambda\$main\$0;Sleeper.rest;Sleeper.nap;java.lang.Thread.sleep;JVM_Sleep;`,
	} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("nothing matches %s:\n%s", want, text)
		}
	}
}

// A javaProfile counts samples by their stacks, in the form that samples.lua prints.
type javaProfile map[string]int

// start runs a program until the test ends. It returns the process's id once the program is warm.
func (j jvm) start(t *testing.T, flags, class string) (pid string) {
	t.Helper()
	words := j.command(flags, class)
	java := exec.CommandContext(t.Context(), words[0], words[1:]...)
	out, _ := java.StdoutPipe()
	if err := java.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = java.Wait() })
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "warm\n" {
		t.Fatalf("the program printed %q", line)
	}
	return strconv.Itoa(java.Process.Pid)
}

func (j jvm) profile(t *testing.T, flags, class string, samples int) (profile javaProfile, messages string) {
	t.Helper()
	output, messages := traceJava(t, "samples.lua", "-p", j.start(t, flags, class), "--samples", strconv.Itoa(samples))
	profile = javaProfile{}
	for line := range strings.Lines(output) {
		count, stack, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(count)
		profile[stack] += n
	}
	return profile, messages
}

// percent returns the share of the samples whose stacks match a pattern.
func (p javaProfile) percent(pattern string) float64 {
	matching, all, compiled := 0, 0, regexp.MustCompile(pattern)
	for stack, n := range p {
		if all += n; compiled.MatchString(stack) {
			matching += n
		}
	}
	return 100 * float64(matching) / float64(max(all, 1))
}

func (p javaProfile) String() (text string) {
	for _, stack := range slices.Sorted(maps.Keys(p)) {
		text += fmt.Sprintln(p[stack], stack)
	}
	return text
}

func (p javaProfile) checkWhole(t *testing.T) {
	t.Helper()
	whole := p.percent(`\.main:\d+;call_stub:0;.*;JavaMain;.*clone3?$`)
	if t.Logf("%.2f%% of the stacks are whole", whole); whole < 98 {
		t.Errorf("too few are:\n%s", p)
	}
}

func (j jvm) testSplit(t *testing.T) {
	source, err := os.ReadFile("testdata/java/Split.java")
	if err != nil {
		t.Fatal(err)
	}
	lineOf := func(comment string) int {
		before, _, _ := strings.Cut(string(source), "// "+comment)
		return strings.Count(before, "\n") + 1
	}
	const inline = "-Xbatch -XX:CompileCommand=inline,Split::heavy -XX:CompileCommand=inline,Split::light"
	for name, c := range map[string]struct{ flags, inlined string }{
		"interpreted": {"-Xint", ""},
		"serial":      {inline + " -XX:+UseSerialGC", "i"}, // Its loops have no safepoints.
		"c1":          {"-Xbatch -XX:TieredStopAtLevel=1", "i?"},
		"c2":          {"-Xbatch -XX:CompileCommand=dontinline,Split::*", ""},
		"inlined":     {inline + " -XX:+UseG1GC", "i"},
	} {
		t.Run(name, func(t *testing.T) {
			profile, _ := j.profile(t, c.flags, "Split", 2000)
			profile.checkWhole(t)
			for method, want := range map[string]float64{"heavy": 75, "light": 25} {
				got := profile.percent(fmt.Sprintf(`^Split.%s:%d%s;Split.round:%d\D`, method, lineOf(method+"'s loop"), c.inlined, lineOf(method+"'s call")))
				// The standard deviation of 2,000 samples is 1%.
				if t.Logf("%s has %.1f%%", method, got); got < want-5 || got > want+5 {
					t.Errorf("want %v%%:\n%s", want, profile)
				}
			}
		})
	}
}

// testLevels checks that a stack is either right or marked as incomplete, wherever a sample falls.
func (j jvm) testLevels(t *testing.T) {
	level := regexp.MustCompile(`\.level(\d):`)
	for name, flags := range map[string]string{
		"interpreted": "-Xint",
		"c1":          "-Xbatch -XX:TieredStopAtLevel=3 -XX:CompileCommand=dontinline,Levels::*",
		"c2":          "-Xbatch -XX:-TieredCompilation -XX:CompileThreshold=100 -XX:CompileCommand=dontinline,Levels::*",
		"alternating": "-Xbatch -XX:-TieredCompilation -XX:CompileThreshold=100 -XX:CompileCommand=exclude,Levels::level1 -XX:CompileCommand=exclude,Levels::level3",
	} {
		t.Run(name, func(t *testing.T) {
			profile, _ := j.profile(t, flags, "Levels", 3000)
			profile.checkWhole(t)
			for stack, n := range profile {
				levels := ""
				for _, match := range level.FindAllStringSubmatch(stack, -1) {
					levels += match[1]
				}
				if !strings.HasSuffix("543210", levels) && !strings.HasSuffix(stack, "[incomplete]") {
					t.Errorf("%d samples have a wrong stack: %s", n, stack)
				}
			}
			if profile.percent(`\.level5:`) < 10 {
				t.Errorf("too few samples are at the last level:\n%s", profile)
			}
		})
	}
}

func (j jvm) testUnknown(t *testing.T) {
	profile, messages := j.profile(t, "-Xint", "Split", 200)
	if strings.Count(messages, "gtr knows the HotSpot of Java 17, 21 and 25") != 1 {
		t.Errorf("want one notice:\n%s", messages)
	}
	if profile.percent(`Split`) > 0 || profile.percent(`;JavaMain;`) < 90 {
		t.Errorf("want only native frames:\n%s", profile)
	}
}
