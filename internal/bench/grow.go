package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gtr/runtime/linux/kernel"
)

// A growth is a job whose size can vary, to show how gtr's time and memory scale.
type growth struct {
	name string
	size int
	job  func(size int) (contender, workload, error)
}

func (b bench) growths() []growth {
	return []growth{
		{"keys, counted and printed", 100_000, func(n int) (contender, workload, error) {
			return gtr(total, fmt.Sprintf(countKeys, n)), workload{"seek", n}, nil
		}},
		{"events, printed", 1_000_000, func(n int) (contender, workload, error) {
			return gtr(printed, printSeeks), workload{"seek", n}, nil
		}},
		{"processes, each profiled for 2 ms", 50, func(n int) (contender, workload, error) {
			return gtr(byName, countSeeks+`probe("profile:hz:999", function() count(kstack(), ustack()) end)`), workload{"crowd", n}, nil
		}},
		{"series, counted and scraped", 1000, scrape},
		savedStacks("out.folded", countStacks, check{pattern: `outer.*work.* (\d+)$`}, "cat", "out.folded"),
		savedStacks("out.svg", countStacks, check{pattern: `>all \((\d+)`}, "sed", "s/,//g", "out.svg"),
		savedStacks("out.pprof", countStacks, check{pattern: `of (\d+) total`}, "go", "tool", "pprof", "-top", "-symbolize=none", "out.pprof"),
		savedStacks("out.data", sampleStacks, check{pattern: ` outer$`}, "perf", "script", "-i", "out.data", "-F", "ip,sym"),
		// These two formats have no reader at hand, so only the probe's own count is checked.
		savedStacks("out.ctf", sampleStacks+countCalls, total),
		savedStacks("out.pftrace", sampleStacks+countCalls, total),
		{"sites, by a wildcard on user functions", 1000, func(n int) (contender, workload, error) {
			script := countSeeks + `probe("uprobe:./sites:f*", function() count(func()) end)`
			return gtr(byName, script), workload{"seek", 1}, b.buildFunctions("sites", n)
		}},
		{"lines of script, each a probe on one of 50 sites", 200, func(n int) (contender, workload, error) {
			var script strings.Builder
			script.WriteString("local c = count()\n")
			const sites = 50
			for i := range n {
				call := kernel.Syscalls("amd64")[i%sites].Name // lseek is among these
				fmt.Fprintf(&script, "probe('syscall:%s', function() if reg('si') == %d then c[func()]:add() end end)\n", call, i/sites+1)
			}
			return before("gtr", seeksByName, "./gtr", "run", "-q", "long.lua", "--"), workload{"seek", n / sites}, os.WriteFile(b.path("long.lua"), []byte(script.String()), 0o600)
		}},
	}
}

const (
	sampleStacks = `sample("uprobe:./loop:work", {stacks = true}) `
	countCalls   = `local n = count() probe("uprobe:./loop:work", function() n:add() end) on_exit(function() print(value(n)) end)`
)

// savedStacks is the growth for one format of --save. reader, if there is one, prints the file for the check.
func savedStacks(file, script string, c check, reader ...string) growth {
	return growth{"stacks, saved as `" + filepath.Ext(file) + "`", 10_000, func(n int) (contender, workload, error) {
		saver := gtr(c, script, "--save", file)
		saver.then = reader
		return saver, workload{"tree", n}, nil
	}}
}

// scrape is the job in which the traced command asks gtr for its metrics after the loop.
func scrape(series int) (contender, workload, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return contender{}, workload{}, err
	}
	address := free.Addr().String()
	const script = `local seeks = count() probe("syscall:lseek", function(args) if args.fd == -1 then seeks[args.offset]:add() end end)`
	return before("gtr", check{pattern: `^\w*seeks\w*\{.*\} (\d+)$`}, "./gtr", "run", "-q", "-e", script, "--metrics", address, "--",
		"sh", "-c", `"$@" && curl -sS --noproxy '*' "http://$0/metrics"`, address), workload{"seek", series}, free.Close()
}

func (b bench) buildFunctions(name string, count int) error {
	var source strings.Builder
	for i := range count {
		fmt.Fprintf(&source, "int f%d(int n) { return n + %[1]d; }\n", i)
	}
	gcc := exec.Command("gcc", "-x", "c", "-o", b.path(name), "-")
	gcc.Stdin = strings.NewReader(source.String() + "int main(void) { return 0; }\n")
	return gcc.Run()
}

// grow prints a table of each growth at its size and at ten times that.
func (b bench) grow() error {
	const heading = "\n| Work | Size | ms | MB | Ten times: ms | MB |\n|---|---|---|---|---|---|\n"
	unprinted := heading
	for _, g := range b.growths() {
		if !b.wanted.MatchString(g.name) {
			continue
		}
		text := fmt.Sprintf("| %s | %d |", g.name, g.size)
		for _, size := range []int{g.size, 10 * g.size} {
			c, w, err := g.job(size)
			if err != nil {
				return err
			}
			clear(b.earlier) // some jobs have the same command line at each size
			runs, err := b.takeTurns(row{lines: []line{{g.name, wall}}, workload: w, gtr: c.times(3)})
			if err != nil {
				return fmt.Errorf("%d %s: %w", size, g.name, err)
			}
			text += fmt.Sprintf(" %.0f | %.0f |", wall.of(runs[0]), memory.of(runs[0]))
		}
		fmt.Println(unprinted + text)
		unprinted = ""
	}
	return nil
}
