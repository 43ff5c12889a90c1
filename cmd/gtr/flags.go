package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gtr/runtime/cli/option"
	"gtr/runtime/linux/container"
	"gtr/runtime/session/live"
)

// settings are the values of gtr's own flags.
type settings struct {
	outputSettings
	code           *string
	isBpftrace     bool // the script is in bpftrace's language, whatever its name
	bt             btSettings
	pid            int
	all, noInherit bool
	cgroup, user   string
	selector       container.Selector
	byContainer    bool
	duration       time.Duration
	buffer         int
	vmlinux, btf   string
	timestamps     bool
	stats, unsafe  bool
	to             string
	maxOverhead    float64
	passes         bool
	quiet          bool
	verbosity      int
	help           bool
}

// A flag is one of gtr's own flags, as opposed to a script's option. A flag with no operand is an on/off switch.
type flag struct {
	long, short string
	operand     string
	help        string
	set         func(value string) error
}

func (s *settings) allFlags() []flag {
	return slices.Concat([]flag{
		{"eval", "e", "CODE", "run this code as the script", s.setCode},
		{"bt", "", "", "the script is in bpftrace's language, as one named *.bt always is; with --help, show the flags for those", setSwitch(&s.isBpftrace)},
		{"pid", "p", "PID", "trace a running process and its descendants", s.setPID},
		{"all", "a", "", "trace the whole system; a command or -p then only sets when to stop", setSwitch(&s.all)},
		{"cgroup", "", "PATH", "trace a cgroup and the cgroups below it", setText(&s.cgroup)},
		{"container", "", "NAME|ID", "trace the containers with this name, also those that start later; * and ? are wildcards", addName(&s.selector.Containers)},
		{"pod", "", "[NAMESPACE/]NAME", "trace the containers of these Kubernetes pods, in the same way", addName(&s.selector.Pods)},
		{"unit", "", "NAME", "trace these systemd units, in the same way", addName(&s.selector.Units)},
		{"by-container", "", "", "add the container to each event, and to the key of each aggregation", setSwitch(&s.byContainer)},
		{"no-inherit", "", "", "do not trace the descendants of the command or process", setSwitch(&s.noInherit)},
		{"user", "", "NAME", "run the command as this user; also accepts NAME:GROUP and numeric ids", s.setUser},
		{"duration", "d", "TIME", "stop after this time, such as 10 (seconds), 2.5s, 500ms or 1m30s", s.setDuration},
		{"buffer", "", "SIZE", "set the size of each event buffer, such as 512K or 16M (default 4M)", s.setBuffer},
		{"vmlinux", "", "FILE", "read the kernel's DWARF from this image, for source lines and local variables", setText(&s.vmlinux)},
		{"btf", "", "FILE", "read the kernel's types from this file, if the kernel has no BTF of its own", setText(&s.btf)},
	}, s.outputFlags(), []flag{
		{"timestamps", "T", "", "start each line that an event prints with the event's time", setSwitch(&s.timestamps)},
		{"stats", "", "", "at the end, show each probe's hits, mean cost and losses", setSwitch(&s.stats)},
		{"max-overhead", "", "PCT", "stop if the probes use more than this percentage of any CPU", s.setMaxOverhead},
		{"unsafe", "", "", "let probes call signal() and override(), which change what they trace", setSwitch(&s.unsafe)},
		{"to", "", "SITE", "time from the site to this one in the same thread, instead of to its return", s.setTo},
		{"passes", "", "", "also show the intermediate form after each compiler pass", setSwitch(&s.passes)},
		{"quiet", "q", "", "show only results, errors and losses", setSwitch(&s.quiet)},
		{"verbose", "v", "", "show how each site is probed (in list, its arguments); -vv adds perf_event_open calls", s.addVerbosity},
		{"help", "h", "", "show this help; after a script's name, show that script's help", setSwitch(&s.help)},
	})
}

func setSwitch(on *bool) func(string) error {
	return func(string) error {
		*on = true
		return nil
	}
}

func setText(text *string) func(string) error {
	return func(value string) error {
		if *text = value; value == "" {
			return errors.New("a path")
		}
		return nil
	}
}

func addName(names *[]string) func(string) error {
	return func(value string) error {
		if *names = append(*names, value); value == "" {
			return errors.New("a name")
		}
		return nil
	}
}

// The error that a flag's set function returns describes a valid value. It is shown after the words "--name takes".

func (s *settings) setCode(value string) error {
	s.code = &value
	return nil
}

func (s *settings) setTo(value string) error {
	if s.to = value; value == "" {
		return errors.New("a site")
	}
	return nil
}

func (s *settings) setUser(value string) error {
	if s.user = value; value == "" || value[0] == ':' {
		return errors.New("a user's name or number")
	}
	return nil
}

func (s *settings) addVerbosity(string) error {
	s.verbosity++
	return nil
}

func (s *settings) setMaxOverhead(value string) (err error) {
	s.maxOverhead, err = strconv.ParseFloat(strings.TrimSuffix(value, "%"), 64)
	if inRange := s.maxOverhead > 0 && s.maxOverhead <= 100; err != nil || !inRange {
		return errors.New("a percentage above 0, such as 5 or 0.5")
	}
	return nil
}

func (s *settings) setPID(value string) error {
	pid, err := strconv.ParseInt(value, 10, 32)
	if err != nil || pid <= 0 || s.pid != 0 && s.pid != int(pid) {
		return errors.New("the id of one process")
	}
	s.pid = int(pid)
	return nil
}

func (s *settings) setDuration(value string) error {
	var ok bool
	if s.duration, ok = option.ParseDuration(value, time.Second); !ok || s.duration == 0 {
		return errors.New("a time such as 10s, 500ms or 1m30s")
	}
	return nil
}

func (s *settings) setBuffer(value string) error {
	size, ok := option.ParseSize(value)
	if !ok || size < live.MinBuffer || size > live.MaxBuffer {
		return fmt.Errorf("a size from %dK to %dG", live.MinBuffer>>10, live.MaxBuffer>>30)
	}
	s.buffer = int(size)
	return nil
}
