package main

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// A check says how to count the calls that a tracer's output accounts for. It reads the output one line at a time
// to keep this process small, because a child's peak memory starts at that of its parent.
type check struct {
	// Each line that matches pattern counts as the number that it captures, or as one call if it captures nothing.
	pattern string
	// rising says that the pattern captures a call's sequence number instead, and that these must increase.
	rising bool
	// repeats allows the same sequence number twice in a row. It then counts once.
	repeats bool
	// silent says that the output must account for no call at all.
	silent bool
}

const lastNumber = `(?:^|\s)(\d+)$`

var (
	total       = check{pattern: lastNumber}
	nothing     = check{pattern: lastNumber, silent: true}
	byName      = check{pattern: `loop\W+(\d+)$`}
	seeksByName = check{pattern: `lseek\W+(\d+)$`}
	printed     = check{pattern: `^\d+ (\d+)$`, rising: true}
	// named counts the stacks whose second frame has its name.
	named   = check{pattern: `^\s+outer\b`}
	samples = check{pattern: `^\s*loop .*offset=(\d+)`, rising: true}
	// Under heavy load, perf record writes some samples twice.
	peerSamples = check{pattern: `^\s*loop .*offset: (0x\w+)`, rising: true, repeats: true}
)

// missed returns how many of the calls the output file does not account for. The result is negative if it has too
// many.
func (c check) missed(path string, calls int) (int, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	pattern, lines, found, last := regexp.MustCompile(c.pattern), bufio.NewScanner(file), 0, -1
	for lines.Scan() {
		match := pattern.FindSubmatch(lines.Bytes())
		if len(match) < 2 {
			found += len(match)
			continue
		}
		number, _ := strconv.ParseInt(string(match[1]), 0, 0)
		switch n := int(number); {
		case !c.rising:
			found += n
		case n == last && c.repeats:
		case n <= last:
			return 0, fmt.Errorf("call %d comes after call %d", n, last)
		default:
			found, last = found+1, n
		}
	}
	if c.silent {
		return -found, lines.Err()
	}
	return calls - found, lines.Err()
}
