package main

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// A check says how output accounts for calls. It reads a line at a time, since a
// child's peak memory starts from its parent's.
type check struct {
	// A line that matches stands for the number that the pattern captures, or for one call.
	pattern string
	// rising says that it captures the call's own number instead, and that these are in order.
	rising bool
	// repeats says that a call may then stand twice in a row, and counts once.
	repeats bool
	// silent says that no call may be accounted for.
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
	// In a flood, perf record's files have some samples twice.
	peerSamples = check{pattern: `^\s*loop .*offset: (0x\w+)`, rising: true, repeats: true}
)

// missed returns how many of some calls a file does not account for.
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
