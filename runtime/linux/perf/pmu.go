package perf

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/internal/shortage"
	"gtr/runtime/linux/kernel"
)

// Devices are the PMUs, as sysfs describes them.
type Devices struct{ fs.FS }

// ThisMachine returns the running kernel's PMUs.
func ThisMachine() Devices {
	return Devices{&sysfs{FS: os.DirFS("/sys/bus/event_source/devices")}}
}

// A sysfs remembers whether a file could not be opened for lack of descriptors or memory. Most
// of a PMU's files are optional, so their readers cannot treat each failure as an error.
type sysfs struct {
	fs.FS
	shortage error
}

func (s *sysfs) Open(name string) (fs.File, error) {
	file, err := s.FS.Open(name)
	s.shortage = cmp.Or(s.shortage, shortage.Only(err))
	return file, err
}

// Err returns an error if an earlier answer may be incomplete, because gtr had run out of
// descriptors or memory. A Devices is therefore not safe for concurrent use.
func (d Devices) Err() error {
	if s, is := d.FS.(*sysfs); is && s.shortage != nil {
		return kernel.Shortage("read the list of PMUs", s.shortage, "")
	}
	return nil
}

// read returns the text of a file, or "" if it is not there.
func (d Devices) read(parts ...string) string {
	text, _ := fs.ReadFile(d, path.Join(parts...))
	return strings.TrimSpace(string(text))
}

func (d Devices) list(parts ...string) (names []string) {
	entries, _ := fs.ReadDir(d, path.Join(parts...))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Names returns the names of the PMUs, except those for which gtr has a separate kind of site.
func (d Devices) Names() []string {
	return slices.DeleteFunc(d.list("."), func(name string) bool {
		return slices.Contains([]string{"tracepoint", "breakpoint", "kprobe", "uprobe"}, name)
	})
}

// Events returns the events of a PMU that have names.
func (d Devices) Events(pmu string) []string {
	// A file with a dot in its name gives the unit or the scale of another event.
	return slices.DeleteFunc(d.list(pmu, "events"), func(name string) bool { return strings.Contains(name, ".") })
}

func (d Devices) unit(pmu string) Unit {
	kind, _ := strconv.ParseUint(d.read(pmu, "type"), 10, 32)
	return Unit{Type: uint32(kind), CPUs: parseRanges(cmp.Or(d.read(pmu, "cpumask"), d.read(pmu, "cpus")))}
}

// cores returns the PMUs that list which CPUs they belong to. A hybrid processor has one for
// each kind of core.
func (d Devices) cores() (units []Unit) {
	for _, pmu := range d.Names() {
		if d.read(pmu, "cpus") != "" {
			units = append(units, d.unit(pmu))
		}
	}
	return units
}

// parseRanges returns the numbers in text such as 0-3,8.
func parseRanges(text string) (numbers []int) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		for n := first; err == nil && n <= last; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// Event returns the event that some terms describe, such as event=0x3c,edge, for one of the
// PMUs in Names. An error in the terms is a *diag.Error without a span.
func (d Devices) Event(pmu, terms string) (Spec, error) {
	spec := Spec{Units: []Unit{d.unit(pmu)}, Uncore: d.read(pmu, "cpumask") != ""}
	values := map[string]string{}
	var order []string // a later term overrides the bits of an earlier one
	for _, term := range d.expand(pmu, terms) {
		name, value, hasValue := strings.Cut(strings.TrimSpace(term), "=")
		if !hasValue {
			value = "1"
		}
		values[name], order = value, append(order, name)
	}
	for _, name := range order {
		if err := d.set(&spec, pmu, name, values[name]); err != nil {
			return Spec{}, cmp.Or(d.Err(), err)
		}
	}
	return spec, d.Err()
}

// expand replaces each event name among the terms by the terms that define it. Those come
// first, so that explicit terms override them.
func (d Devices) expand(pmu, terms string) []string {
	var named, given []string
	events := d.Events(pmu)
	for term := range strings.SplitSeq(terms, ",") {
		if name := strings.TrimPrefix(term, "event="); slices.Contains(events, name) {
			named = append(named, strings.Split(d.read(pmu, "events", name), ",")...)
		} else if term != "" {
			given = append(given, term)
		}
	}
	return append(named, given...)
}

// set stores one term's value in the bits that the PMU's format file assigns to it.
func (d Devices) set(spec *Spec, pmu, name, text string) error {
	words := map[string]*uint64{
		"config": &spec.Units[0].Config, "config1": &spec.Config1, "config2": &spec.Config2,
		"period": &spec.Period, "freq": &spec.Frequency,
	}
	terms := append(d.list(pmu, "format"), "config", "config1", "config2", "period", "freq")
	if !slices.Contains(terms, name) {
		hint := cmp.Or(diag.DidYouMean(name, append(d.Events(pmu), terms...)), "its terms are "+diag.List(terms, "and"))
		return &diag.Error{Message: fmt.Sprintf("the PMU %s has no event or term '%s'", pmu, name), Hint: hint}
	}
	value, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return &diag.Error{Message: fmt.Sprintf("the term '%s' needs a number, as in %[1]s=1", name)}
	}
	if word := words[name]; word != nil {
		*word = value
		return nil
	}
	place, ranges, _ := strings.Cut(d.read(pmu, "format", name), ":")
	word, bits := words[place], parseRanges(ranges)
	switch {
	case word == nil:
		return &diag.Error{Message: fmt.Sprintf("the term '%s' lies in %s, which gtr cannot set", name, place)}
	case value>>len(bits) != 0:
		return &diag.Error{Message: fmt.Sprintf("%s is too large for the term '%s', whose most is %#x", text, name, uint64(1)<<len(bits)-1)}
	}
	for i, bit := range bits {
		*word = *word&^(1<<bit) | value>>i&1<<bit
	}
	return nil
}
