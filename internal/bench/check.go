package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// A check says how to count the calls that a tracer's output accounts for. It has a pattern or a label. It reads the
// output one line at a time to keep this process small, because a child's peak memory starts at that of its parent.
type check struct {
	// Each line that matches pattern counts as the number that it captures, or as one call if it captures nothing.
	pattern string
	// Each line that has a number after label is one call. The numbers are the calls' own, and must increase.
	label string
	// repeats allows the same number after a label twice in a row. It then counts once.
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
	printed     = check{label: " "}
	// named counts the stacks whose second frame has its name.
	named   = check{pattern: `^\s+outer\b`}
	samples = check{label: "offset="}
	// Under heavy load, perf record writes some samples twice.
	peerSamples = check{label: "offset: ", repeats: true}
	// bars adds up the buckets of bpftrace's histogram, and stars those of libbpf-tools'.
	bars  = check{pattern: `^\[.*[)\]] +(\d+) \|`}
	stars = check{pattern: `-> \d+ +: (\d+) +\|`}
)

// missed returns how many of the calls the output file does not account for. The result is negative if it has too
// many.
func (c check) missed(path string, calls int) (int, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	count, lines := c.countMatches, bufio.NewScanner(file)
	if c.label != "" {
		count = c.countLabels
	}
	found, err := count(lines)
	if c.silent {
		return -found, err
	}
	return calls - found, err
}

func (c check) countMatches(lines *bufio.Scanner) (found int, _ error) {
	for pattern := regexp.MustCompile(c.pattern); lines.Scan(); {
		if match := pattern.FindSubmatch(lines.Bytes()); len(match) < 2 {
			found += len(match)
		} else {
			number, _ := strconv.Atoi(string(match[1]))
			found += number
		}
	}
	return found, lines.Err()
}

// countLabels uses no regular expression, which would take longer over millions of lines than the run itself.
func (c check) countLabels(lines *bufio.Scanner) (found int, _ error) {
	for label, last := []byte(c.label), int64(0); lines.Scan(); {
		_, rest, _ := bytes.Cut(lines.Bytes(), label)
		digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789abcdefx"))]
		switch n, err := strconv.ParseInt(string(digits), 0, 64); {
		case err != nil, n == last && c.repeats:
		case n <= last:
			return 0, fmt.Errorf("call %d comes after call %d", n, last)
		default:
			found, last = found+1, n
		}
	}
	return found, lines.Err()
}
