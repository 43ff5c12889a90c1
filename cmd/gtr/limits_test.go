package main

import (
	"cmp"
	"errors"
	testflag "flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gtr/internal/guest"
	"gtr/internal/need"
)

var nearLimits = testflag.Bool("near-limits", false, "also run the slow scripts that are just within a limit")

// A limitTrial tests one row of docs/limits.md, with a script just within the limit and one just past it.
type limitTrial struct {
	// script returns a script of size n, which prints "ok" if it works.
	script func(n int) string
	// within and past are the two values of n to try. They default to the row's number and one more, and are set
	// where n does not count the same thing as the row.
	within, past int
	// refusal is text that the error message must contain, in which # stands for the row's number.
	refusal string
	// checkOnly says to compile the script within the limit but not run it, because it would take too much memory.
	checkOnly bool
	// slow says that the script within the limit takes many seconds, and so runs only with -near-limits.
	slow bool
}

// numbered returns n copies of a line. In each, @ is replaced by the copy's number, starting from 1.
func numbered(n int, line string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(line, "@", strconv.Itoa(i+1)) + "\n")
	}
	return text.String()
}

const sayOK = "print('ok')\n"

// probing returns a script whose probe runs body once, with x set to 0, and then prints "ok" if condition holds.
func probing(before, body, condition string) string {
	return fmt.Sprintf("local m, c, s = map(), count(), shared{n = 0}\n%s\nprobe('syscall:lseek', function(args)\nlocal x = args.offset\n%s\nif %s then print('ok') end\nend)\n",
		before, body, condition)
}

// doubling defines f0 to fN, each of which calls the one before twice.
func doubling(n int, f0 string) string {
	text := "local function f0(a) " + f0 + " end\n"
	for i := range n {
		text += fmt.Sprintf("local function f%d(a) return f%d(f%[2]d(a)) end\n", i+1, i)
	}
	return text
}

// recordOf returns the fields of a record that takes size bytes, rounded up to a whole word.
func recordOf(size int) string {
	const each, tagAndLength = 2000, 16
	return numbered(size/each, fmt.Sprintf("f@ = str(x, %d),", each-tagAndLength)) + fmt.Sprintf("last = str(x, %d)", size%each-tagAndLength)
}

func fileLimits() map[string]limitTrial {
	return map[string]limitTrial{
		"size": {refusal: "larger than # MiB", script: func(n int) string { return sayOK + strings.Repeat("-", n-len(sayOK)) }},
		"tokens": {refusal: "more than # names", script: func(n int) string {
			return sayOK + strings.Repeat("x = 1\n", (n-4)/3) + strings.Repeat(";", (n-4)%3)
		}},
		"nesting": {refusal: "nested more than # deep", script: func(n int) string {
			return sayOK + strings.Repeat("do\n", n-1) + strings.Repeat("end\n", n-1)
		}},
		"links in a chain": {refusal: "more than # long", script: func(n int) string { return "x = 0" + numbered(n, "+ 1") + sayOK }},
		"locals": {refusal: "more than # local", script: func(n int) string {
			return sayOK + "function f()\n" + numbered(n, "local v@") + "end"
		}},
		"variables from outside": {refusal: "more than # variables from outside", script: func(n int) string {
			return sayOK + numbered(150, "local a@") + "function f()\n" + numbered(n-150, "local b@") +
				"return function()\n" + numbered(150, "f(a@)") + numbered(n-150, "f(b@)") + "end end"
		}},
		"values in a list": {refusal: "more than # values", script: func(n int) string {
			return sayOK + "type(1" + strings.Repeat(", 1", n-1) + ")"
		}},
	}
}

func functionLimits() map[string]limitTrial {
	return map[string]limitTrial{
		"depth of calls": {refusal: "at most # deep", script: func(n int) string {
			return probing(fmt.Sprintf("local function f(a) return a end\nfor i = 2, %d do local g = f; f = function(a) return g(a) + 1 end end", n),
				"", fmt.Sprint("f(x) == ", n-1))
		}},
		"steps": {refusal: "more than # statements", within: 15, past: 16, script: func(n int) string {
			return probing(doubling(n, "return a + 1"), "", fmt.Sprintf("f%d(0) == %d", n, 1<<n))
		}},
		"turns of a loop": {refusal: "at most # turns", script: func(n int) string {
			return probing("", fmt.Sprintf("for i = 1, %d do x = x + 1 end", n), fmt.Sprint("x == ", n))
		}},
		"unrolled turns": {refusal: "more than # turns are not unrolled", script: func(n int) string {
			return probing("", fmt.Sprintf("local r = {}\nfor i = 1, %d do r[i] = x + i end", n), "r[200] == 200")
		}},
		"depth of loops": {refusal: "at most # deep", script: func(n int) string {
			return probing("", numbered(n, "for i = 0, x do")+"s.n = 7\n"+numbered(n, "end"), "s.n == 7")
		}},
	}
}

func valueLimits() map[string]limitTrial {
	const bytes = "at most # KiB"
	return map[string]limitTrial{
		"string": {refusal: "limit of #", script: func(n int) string {
			return probing(fmt.Sprintf("local text = ('x'):rep(%d)", n), "m[x] = text", "m[x] == text")
		}},
		"frames of a kernel stack": {refusal: "to #", script: func(n int) string { return probing("", fmt.Sprintf("m[kstack(%d)] = 1", n), "true") }},
		"frames of a user stack":   {refusal: "to #", script: func(n int) string { return probing("", fmt.Sprintf("m[ustack(%d)] = 1", n), "true") }},
		"fields of a record": {refusal: "at most # fields", script: func(n int) string {
			return probing("", "m[x] = {\n"+numbered(n, "f@ = x + @,")+"}", "m[x].f1000 == 1000")
		}},
		"depth of records": {refusal: "more than # deep", script: func(n int) string {
			return probing("", "m[x] = "+strings.Repeat("{", n)+"7"+strings.Repeat("}", n), "m[x]"+strings.Repeat("[1]", n)+" == 7")
		}},
		"key": {refusal: bytes, script: func(n int) string {
			return probing("m = map{capacity = 4}", "local k = {"+recordOf(n)+"}\nm[k] = 7", "m[k] == 7")
		}},
		"stored value": {refusal: bytes, script: func(n int) string {
			return probing("m = map{capacity = 4}", "m[x] = {"+recordOf(n)+"}", "m[x]")
		}},
		"event or printed line": {refusal: bytes, script: func(n int) string {
			return probing("local e = event('e')\ne:on(function() print('ok') end)", "e:emit{"+recordOf(n)+"}", "false")
		}},
	}
}

func siteLimits() map[string]limitTrial {
	adding := func(n int) string { return probing("", numbered(n, "c[x + @]:add()"), "true") }
	return map[string]limitTrial{
		"operations":       {refusal: "more than # operations", within: 200, past: 10_000, script: adding},
		"length of a jump": {refusal: "limit of # instructions", within: 200, past: 250, script: adding},
		"branches on one path": {refusal: "more than # branches", within: 7900, past: 8100, script: func(n int) string {
			return probing("", numbered(n, "if x == @ then return end"), "true")
		}},
		"loops": {refusal: "more than the # loops", script: func(n int) string {
			return probing("", numbered(n, "for i = 0, x do s.n = @ end"), fmt.Sprint("s.n == ", n))
		}},
		"maps": {refusal: "more than the # maps", within: 56, past: 65, script: func(n int) string {
			return probing(numbered(n, "local m@ = map{capacity = 1}"), numbered(n, "m@[x] = @"), "m9[x] == 9")
		}},
		"strings and records": {refusal: "the limit is # KiB", within: 62, past: 66, script: func(n int) string {
			return probing("", numbered(n, "local a@ = str(x + @, 4096)")+numbered(n, "if a@ == comm() then s.n = 1 end"), "s.n == 0")
		}},
	}
}

func mapLimits() map[string]limitTrial {
	sized := func(options, value string) func(int) string {
		return func(n int) string {
			return probing(fmt.Sprintf("m = map{%s = %d}", options, n), "m[x] = "+value, "m[x]")
		}
	}
	const page = "{str(x, 4072)}" // 4096 bytes with its key
	return map[string]limitTrial{
		"capacity":         {refusal: "from 1 to #", script: sized("capacity", "1")},
		"memory when full": {refusal: "the limit is # GiB", within: 1 << 20, past: 1<<20 + 1, script: sized("capacity", page)},
		"map memory at the start": {
			refusal: "the limit is # GiB", within: 510_000, past: 520_000, script: sized("lru = true, capacity", page), checkOnly: true,
		},
		"even buckets": {refusal: "the most is #", script: func(n int) string {
			return probing(fmt.Sprintf("local h = hist{max = %d}", n), "h:add(x)", "true")
		}},
	}
}

func batchLimits(t *testing.T) map[string]limitTrial {
	t.Helper()
	program := withFunctions(t, 50)
	onEach := func(before, body string) func(int) string {
		return func(n int) string {
			return probing(fmt.Sprintf("%s\nfor i = 1, %d do probe('interval:s:' .. 1000 + i, function()\n%s\nend) end", before, n, body), "", "true")
		}
	}
	capturing := func(entry string) func(int) string {
		return func(n int) string {
			return probing(fmt.Sprintf("local t = {}\nfor i = 1, %d do t[i] = %s end", n, entry), "", "t[x + 7]")
		}
	}
	return map[string]limitTrial{
		"probes": {refusal: "at most # probes", slow: true, script: func(n int) string {
			return probing(fmt.Sprintf("for i = 2, %d do probe('uprobe:%s:f' .. i %% 50 + 1, function() s.n = i end) end", n, program), "", "true")
		}},
		"sites": {refusal: "at most # can attach", within: 199_999, past: 200_001, slow: true, script: func(n int) string {
			return probing(fmt.Sprintf("probe('uprobe:%s:f*', function() s.n = 1 end)", withFunctions(t, n)), "", "true")
		}},
		"steps in all": {refusal: "more than # statements", within: 5, past: 6, script: onEach(doubling(11, "return a"+strings.Repeat(" + 1", 40)), "s.n = f11(i)")},
		"operations in all": {
			refusal: "more than # operations", within: 100, past: 200, script: onEach("", numbered(200, "c[i + @]:add()")), checkOnly: true, slow: true,
		},
		"entries of captured tables": {refusal: "more than # entries", within: 499_900, past: 500_000, slow: true, script: capturing("i")},
		"tables indexed at run time": {refusal: "more than # MiB", within: 16_384, past: 16_385, script: capturing("('x'):rep(4080)")},
	}
}

// withFunctions returns a program that has the functions f1 to fN.
func withFunctions(t *testing.T, n int) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "many")
	gcc := exec.CommandContext(t.Context(), need.Tool(t, "gcc"), "-x", "assembler", "-g", "-nostdlib", "-static", "-o", program, "-")
	gcc.Stdin = strings.NewReader(".globl _start\n_start: ret\n" + numbered(n, ".type f@, %function\n.balign 16\nf@: ret\n.size f@, . - f@"))
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

// A statedLimit is the limit in a row of the manual's table. For "64 MiB", number is "64" and value is 64 << 20.
type statedLimit struct {
	number string
	value  int
}

func statedLimits(t *testing.T) map[string]statedLimit {
	t.Helper()
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	stated := map[string]statedLimit{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) == 6 && strings.ContainsAny(cells[3], "0123456789") {
			number, unit, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(cells[3]), ",", ""), " ")
			value, _ := strconv.Atoi(number)
			stated[strings.TrimSpace(cells[2])] = statedLimit{number, value << map[string]int{"KiB": 10, "MiB": 20, "GiB": 30}[unit]}
		}
	}
	return stated
}

// tryScript runs gtr on a script, after some shell commands.
func tryScript(t *testing.T, first, script string, args ...string) (output string, status int) {
	t.Helper()
	gtr := exec.CommandContext(t.Context(), "sh", append([]string{"-c", first + `exec gtr "$@"`, "sh", args[0], "big.lua"}, args[1:]...)...)
	gtr.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(gtr.Dir, "big.lua"), []byte(script), 0o644); err != nil {
		t.Fatal(err)
	}
	out, err := gtr.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return string(out), gtr.ProcessState.ExitCode()
}

// expectRefusal checks that gtr check rejects a script with a short message, using at most 1 GB of memory and 10 s
// of CPU time.
func expectRefusal(t *testing.T, script, message string) {
	t.Helper()
	output, status := tryScript(t, "ulimit -d 1000000 && ulimit -t 10 && ", script, "check")
	if status != 1 || !regexp.MustCompile(`^big.lua:\d+:\d+: `).MatchString(output) || !strings.Contains(output, message) || len(output) > 2000 {
		t.Errorf("want a short refusal with a line and %q; got status %d and\n%.2000s", message, status, output)
	}
}

func skipUnlessLimitsAreMeasurable(t *testing.T) {
	t.Helper()
	if testing.Short() || underRaceDetector || guest.Current() != "" {
		t.Skip("is for a full run on a real machine, without the race detector")
	}
	need.Root(t)
}

func TestLimits(t *testing.T) {
	skipUnlessLimitsAreMeasurable(t)
	stated := statedLimits(t)
	for _, trials := range []map[string]limitTrial{fileLimits(), functionLimits(), valueLimits(), siteLimits(), mapLimits(), batchLimits(t)} {
		for name, trial := range trials {
			limit, isStated := stated[name]
			if delete(stated, name); !isStated {
				t.Errorf("the manual has no row %q", name)
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				expectRefusal(t, trial.script(cmp.Or(trial.past, limit.value+1)), strings.ReplaceAll(trial.refusal, "#", limit.number))
				if trial.slow && !*nearLimits {
					return
				}
				args := []string{"run", "--buffer", "64K", "--", "workload", "calls=1"}
				if trial.checkOnly {
					args = []string{"check"}
				}
				output, status := tryScript(t, "", trial.script(cmp.Or(trial.within, limit.value)), args...)
				if status != 0 || !trial.checkOnly && !slices.Contains(strings.Split(output, "\n"), "ok") {
					t.Errorf("within the limit, got status %d and\n%.2000s", status, output)
				}
			})
		}
	}
	for name := range stated {
		t.Errorf("the row %q has no trial", name)
	}
}

// TestLimitsFarPast tries scripts that would never finish compiling, or would use up all memory, if a limit were
// checked too late.
func TestLimitsFarPast(t *testing.T) {
	skipUnlessLimitsAreMeasurable(t)
	const (
		hostTree = "local t = 1\nfor _ = 1, 7 do local u = {} for i = 1, 20 do u[i] = t end t = u end"
		fields   = "at most 1024 fields"
	)
	tree := "local r = x\n" + numbered(7, "r = {r, r, r, r, r, r, r, r, r, r}")
	for name, trial := range map[string][2]string{
		"brackets":            {"x = " + strings.Repeat("(", 1<<20), "nested"},
		"arguments":           {"x = 1\nprint(" + strings.Repeat("x, ", 300) + "x)", "big.lua:2:769: the list has more than"},
		"a table":             {"x = {" + strings.Repeat("{},", 5<<20), "names, numbers"},
		"inlining":            {probing(doubling(60, "if a > 5 then return a - 1 end return a * 3"), "", "f60(x) == 1"), "statements"},
		"inlining at sites":   {doubling(14, "return a") + "probe('syscall:*', function(args) f14(args[1]) end)", "statements"},
		"unrolling":           {probing("", numbered(40, "for i = 1, 2 do")+"s.n = x\n"+numbered(40, "end"), "true"), "deep"},
		"long lives":          {probing("", strings.Repeat(numbered(10_000, "s.n = x * @"), 2), "true"), "too large"},
		"a printed tree":      {probing("", tree+"print(r)", "true"), fields},
		"a tree or nil":       {probing("", tree+"if x > 0 then r = nil end print(r)", "true"), fields},
		"a captured tree":     {probing(hostTree, "m[x] = t", "true"), fields},
		"a stored tree":       {probing(hostTree+"\nm[1] = t", "", "m[x]"), fields},
		"a growing value":     {probing("", "m[1] = {m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9]}", "true"), fields},
		"a linked list":       {probing("local t = {}\nfor _ = 1, 510000 do t = {t} end", "", "t[1]"), "entries"},
		"probes without end":  {"while true do probe('syscall:read', function() count() end) end", "probes"},
		"all tracepoints":     {"for _ = 1, 30 do probe('tracepoint:*:*', function(args) print(args) end) end", "too large"},
		"probes on all calls": {"for _ = 1, 1000 do probe('syscall:*', function() end) end", "sites"},
		"copies for sites":    {"for _ = 1, 40 do probe('syscall:*', function(args) print(args, ustack(), comm() .. cpu()) end) end", "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectRefusal(t, trial[0], trial[1])
		})
	}
}
