package option

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ParseDuration parses a time as people type it: 1.5s, 2m, 1h30m, "10 min". bare is the unit of a
// number that has none.
func ParseDuration(text string, bare time.Duration) (time.Duration, bool) {
	ns, ok := sum(text, float64(bare), func(unit string) float64 { return float64(timeUnit(unit)) })
	return time.Duration(ns), ok
}

func timeUnit(name string) time.Duration {
	switch name {
	case "ns", "nsec", "nsecs":
		return time.Nanosecond
	case "us", "µs", "μs", "usec", "usecs":
		return time.Microsecond
	case "ms", "msec", "msecs":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}

// ParseSize reads a number of bytes as people type it: 4096, 64M, 64MiB, "1.5 GB".
// Every unit is a power of 1024.
func ParseSize(text string) (int64, bool) {
	return sum(text, 1, func(unit string) float64 {
		switch unit {
		case "b", "byte", "bytes":
			return 1
		}
		power := strings.IndexByte("kmgt", unit[0]) + 1
		if rest := unit[1:]; power == 0 || rest != "" && rest != "b" && rest != "i" && rest != "ib" {
			return 0
		}
		return math.Pow(1024, float64(power))
	})
}

// sum parses a sequence of numbers with units, as in "1h30m", and returns their total. A single
// number may have no unit, and is then multiplied by bare. unitValue returns 0 for an unknown
// unit.
func sum(text string, bare float64, unitValue func(unit string) float64) (int64, bool) {
	part := regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *(\pL*) *`)
	text = strings.ToLower(strings.TrimSpace(text))
	var total float64
	for first := true; first || text != ""; first = false {
		found := part.FindStringSubmatch(text)
		if found == nil {
			return 0, false
		}
		text = text[len(found[0]):]
		unit := bare
		if found[2] != "" {
			unit = unitValue(found[2])
		} else if !first || text != "" {
			return 0, false
		}
		n, err := strconv.ParseFloat(found[1], 64)
		if total += n * unit; err != nil || unit == 0 || total >= math.MaxInt64 {
			return 0, false
		}
	}
	return int64(math.Round(total)), true
}

// A Unit is the unit in which a script gets a number option. The user may type the value in any
// unit of the same kind, such as 2m for an option in seconds.
type Unit string

// Units lists the valid values of Unit.
func Units() []string { return []string{"s", "ms", "us", "ns", string(bytes)} }

const bytes Unit = "bytes"

func (u Unit) parse(text string) (float64, bool) {
	switch u {
	case "":
		return 0, false
	case bytes:
		n, ok := ParseSize(text)
		return float64(n), ok
	}
	own := timeUnit(string(u))
	d, ok := ParseDuration(text, own)
	return float64(d) / float64(own), ok
}

// words returns the placeholder that --help shows for a value, and a description of valid values
// for an error message.
func (u Unit) words() (operand, wanted string) {
	switch u {
	case "":
		return "N", "a number"
	case bytes:
		return "SIZE", "a size such as 512, 4K or 64MiB"
	}
	return "TIME", "a time such as 10s, 500ms or 1m30s"
}
