// Package probename parses bpftrace's attach points, and maps between their names and gtr's sites. It works on text
// alone, and imports nothing of gtr.
package probename

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Probe is one attach point. Its names may have wildcards.
type Probe struct {
	// Kind is the provider's long name, such as "kprobe" or "begin".
	Kind string
	// Label is the name that the script gives the probe, as in label=kprobe:f.
	Label string
	// Target is the part after the kind: a module, a file, a tracepoint's group, a unit of time, an event, a test's
	// name, or "signal". It is empty for a user probe that leaves the file to -p.
	Target string
	// Namespace is a USDT probe's provider, or "cpp" for a C++ function.
	Namespace string
	// Func is the function, tracepoint, iterator or signal. For a probe on a source line it is FILE:LINE.
	Func string
	// Offset is the offset in Func. If Func is empty, it is an address.
	Offset uint64
	// Count is the number of units or events between two firings, or a watchpoint's length. It is 0 if not given.
	Count uint64
	// Mode is the kinds of access that a watchpoint sees.
	Mode string
}

// Kind returns the long name of a provider, or "" if there is none of that name.
func Kind(name string) string {
	for _, names := range [][]string{
		{"kprobe", "k"}, {"kretprobe", "kr"}, {"uprobe", "u"}, {"uretprobe", "ur"}, {"usdt", "U"},
		{"fentry", "f", "kfunc"}, {"fexit", "fr", "kretfunc"}, {"tracepoint", "t"}, {"rawtracepoint", "rt"},
		{"profile", "p"}, {"interval", "i"}, {"software", "s"}, {"hardware", "h"}, {"watchpoint", "w"}, {"iter", "it"},
		{"begin"}, {"end"}, {"self"}, {"test"}, {"bench"},
	} {
		if slices.Contains(names, name) || names[0] == strings.ToLower(name) {
			return names[0]
		}
	}
	return ""
}

// Parse reads an attach point. params are the script's positional parameters, which replace $1 and the like.
func Parse(text string, params ...string) (Probe, error) {
	parts, err := split(text, params)
	if err != nil {
		return Probe{}, err
	}
	var p Probe
	if label, kind, hasLabel := strings.Cut(parts[0], "="); hasLabel {
		p.Label, parts[0] = label, kind
	}
	switch p.Kind = Kind(parts[0]); {
	case IsWild(parts[0]):
		return p, fmt.Errorf("the probe type %q has a wildcard; name each type", parts[0])
	case p.Kind == "":
		return p, fmt.Errorf("unknown probe type %q", parts[0])
	}
	form, err := p.read(parts[1:])
	if errors.Is(err, errForm) {
		err = fmt.Errorf("malformed probe %q: the form is %s%s", text, p.Kind, form)
	}
	return p, err
}

// IsWild reports whether a name has a wildcard.
func IsWild(name string) bool { return strings.Contains(name, "*") }

var errForm = errors.New("wrong form")

// A piece is a quoted text, a parameter, or any other character.
var (
	piece   = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|\$\d*|.`)
	escaped = regexp.MustCompile(`(?s)\\(.)|"`)
)

// split cuts an attach point at each colon and @ that is not quoted. An @ becomes a part of its own.
func split(text string, params []string) ([]string, error) {
	var expanded strings.Builder
	for _, s := range piece.FindAllString(text, -1) {
		if s[0] == '$' {
			n, err := strconv.Atoi(s[1:])
			if err != nil || s[1] == '0' {
				return nil, errors.New("a $ in a probe's name starts a positional parameter, such as $1; quote the part to keep it")
			}
			if s = ""; n <= len(params) {
				s = params[n-1]
			}
		}
		expanded.WriteString(s)
	}
	var parts []string
	var part strings.Builder
	for _, s := range append(piece.FindAllString(expanded.String(), -1), ":") {
		switch s[0] {
		case ':', '@':
			if parts = append(parts, part.String()); s == "@" {
				parts = append(parts, s)
			}
			part.Reset()
		case '"':
			part.WriteString(escaped.ReplaceAllString(s, "$1"))
		default:
			part.WriteString(s)
		}
	}
	return parts, nil
}

// read takes the parts after the kind. It also returns their form, for a message.
func (p *Probe) read(parts []string) (form string, err error) {
	var count, address string
	switch p.Kind {
	case "begin", "end":
		return "", assign(parts)
	case "test", "bench":
		return ":NAME", assign(parts, &p.Target)
	case "self":
		if err = assign(parts, &p.Target, &p.Func); p.Target != "signal" {
			err = errForm
		}
		return ":signal:NAME", err
	case "kprobe", "kretprobe":
		if err = assignLast(parts, &p.Target, &p.Func); err == nil {
			err = p.readPlace()
		}
		return ":[MODULE:]FUNCTION", err
	case "fentry", "fexit", "rawtracepoint":
		if len(parts) == 3 && parts[0] == "bpf" {
			parts = slices.Delete(parts, 1, 2)
		}
		return ":[MODULE:]NAME", assignLast(parts, &p.Target, &p.Func)
	case "uprobe", "uretprobe":
		return ":FILE:FUNCTION, or uprobe:FILE@SOURCE:LINE", p.readUprobe(parts)
	case "usdt":
		if len(parts) == 3 {
			p.Namespace, parts = parts[1], []string{parts[0], parts[2]}
		}
		return ":FILE:[PROVIDER:]NAME", assignLast(parts, &p.Target, &p.Func)
	case "tracepoint":
		if len(parts) == 1 && IsWild(parts[0]) {
			parts = []string{"*", parts[0]}
		}
		return ":GROUP:NAME", assign(parts, &p.Target, &p.Func)
	case "iter":
		if len(parts) == 2 {
			return "", errors.New("gtr does not pin iterators, since it leaves nothing behind; drop the part after the iterator's name")
		}
		return ":NAME", assign(parts, &p.Func)
	case "profile", "interval":
		return ":UNIT:N with a UNIT of hz, s, ms or us, or a time such as 100ms", p.readRate(parts)
	case "watchpoint":
		if err = assign(parts, &address, &count, &p.Mode); err == nil {
			p.Mode, err = strings.Replace(p.Mode, "wr", "rw", 1), errors.Join(readNumber(address, &p.Offset), readNumber(count, &p.Count))
		}
		return ":ADDRESS:LENGTH:MODE", err
	}
	if len(parts) == 2 && parts[1] != "" && parts[1] != "*" {
		err = readNumber(parts[1], &p.Count)
	}
	if len(parts) == 2 {
		parts = parts[:1]
	}
	return ":EVENT[:COUNT]", errors.Join(err, assign(parts, &p.Target))
}

// assign gives each field its part, which must not be empty.
func assign(parts []string, fields ...*string) error {
	if len(parts) != len(fields) || slices.Contains(parts, "") {
		return errForm
	}
	for i, part := range parts {
		*fields[i] = part
	}
	return nil
}

// assignLast is assign for two fields, of which the first may be empty or left out.
func assignLast(parts []string, optional, needed *string) error {
	if len(parts) == 2 {
		*optional, parts = parts[0], parts[1:]
	}
	return assign(parts, needed)
}

func (p *Probe) readUprobe(parts []string) error {
	switch {
	case len(parts) == 5 && parts[1] == "@":
		return errors.New("gtr probes a source line as a whole; drop the column")
	case len(parts) == 4 && parts[1] == "@" && p.Kind == "uprobe":
		p.Target, p.Func = parts[0], parts[2]+":"+parts[3]
		return readNumber(parts[3], new(uint64))
	case len(parts) >= 2 && parts[len(parts)-2] == "cpp":
		p.Namespace, parts = "cpp", slices.Delete(parts, len(parts)-2, len(parts)-1)
	}
	if err := assignLast(parts, &p.Target, &p.Func); err != nil {
		return err
	}
	return p.readPlace()
}

// readPlace takes an address, or an offset, out of Func.
func (p *Probe) readPlace() error {
	name, offset, hasOffset := strings.Cut(p.Func, "+")
	switch {
	case hasOffset && strings.Contains(p.Kind, "ret"):
		return fmt.Errorf("a %s takes no offset", p.Kind)
	case hasOffset:
		p.Func = name
		return readNumber(offset, &p.Offset)
	case readNumber(p.Func, &p.Offset) == nil:
		p.Func = ""
	}
	return nil
}

func (p *Probe) readRate(parts []string) error {
	const microsecond = 1000
	var count string
	if len(parts) == 1 {
		err := readNumber(parts[0], &p.Count)
		if p.Target, p.Count = "us", p.Count/microsecond; err == nil && p.Count == 0 {
			return fmt.Errorf("the period %s is below 1us; a number with no unit is in nanoseconds", parts[0])
		}
		return err
	}
	if assign(parts, &p.Target, &count) != nil || readNumber(count, &p.Count) != nil || p.Count == 0 || !slices.Contains([]string{"hz", "s", "ms", "us"}, p.Target) {
		return errForm
	}
	return nil
}

var numberForm = regexp.MustCompile(`^(0[xX][[:xdigit:]]+|0[bB][01]+|\d+)(?:[eE](\d\d?))?(ns|us|ms|s|m|h|d)?$`)

// readNumber reads an integer, which may have an exponent and a unit of time. A time is in nanoseconds.
func readNumber(text string, to *uint64) error {
	parts := numberForm.FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	if parts == nil || text[0] == '_' {
		return errForm
	}
	n, err := strconv.ParseUint(parts[1], 0, 64)
	exponent, _ := strconv.Atoi(parts[2])
	unit := map[string]uint64{"": 1, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9, "d": 86400e9}[parts[3]]
	for _, factor := range append(slices.Repeat([]uint64{10}, exponent), unit) {
		var overflow uint64
		if overflow, n = bits.Mul64(n, factor); overflow != 0 || err != nil {
			return fmt.Errorf("%s is not a number that fits in 64 bits", text)
		}
	}
	*to = n
	return nil
}
