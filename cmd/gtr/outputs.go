package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gtr/runtime/cli/option"
	"gtr/runtime/sink"
	"gtr/runtime/sink/metrics"
	"gtr/runtime/sink/outfile"
)

// outputSettings say where the results go.
type outputSettings struct{ outputs sink.Config }

func (s *outputSettings) outputFlags() []flag {
	return []flag{
		{"output", "o", "FILE", "write the results to a file", setText(&s.outputs.Results)},
		{"format", "f", "text|json", "set the format of the results; json writes one object per line", s.setFormat},
		{"save", "", "FILE", "also write a .data, .ctf, .pftrace, .pprof, .folded or .svg file; may be repeated", s.addSave},
		{"metrics", "", "[IP]:PORT", "serve the aggregations to Prometheus; without an IP, listen on loopback only", s.setMetrics},
	}
}

func outputFlagNames() (names []string) {
	for _, f := range new(outputSettings).outputFlags() {
		names = append(names, f.long)
	}
	return names
}

func (s *outputSettings) setFormat(value string) error {
	if s.outputs.JSON = value == "json"; value != "json" && value != "text" {
		return errors.New("text or json")
	}
	return nil
}

func (s *outputSettings) addSave(name string) error {
	s.outputs.Saves = append(s.outputs.Saves, name)
	return sink.CheckName(name)
}

func (s *outputSettings) setMetrics(value string) (err error) {
	if s.outputs.Metrics, err = metrics.ParseAddress(value); err != nil {
		return errors.New("an address such as :9435, 0.0.0.0:9435 or [::]:9435")
	}
	return nil
}

// checkDistinct fails if two outputs are the same file, or if an output is a file that the run reads.
func (call *invocation) checkDistinct() error {
	written := slices.DeleteFunc(append([]string{call.outputs.Results}, call.outputs.Saves...), func(name string) bool { return name == "" })
	others := slices.Clone(call.operands)
	if call.script != nil && call.script.folder != "" {
		others = append(others, call.script.name)
	}
	for _, name := range written {
		if slices.ContainsFunc(others, func(other string) bool { return isSameFile(name, other) }) {
			return &option.UsageError{Problem: fmt.Sprintf("%s is given twice, and would be written over", name)}
		}
		others = append(others, name)
	}
	return nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	a, b = outfile.Resolve(a), outfile.Resolve(b)
	return filepath.Base(a) == filepath.Base(b) && a != filepath.Dir(a) && isSameFile(filepath.Dir(a), filepath.Dir(b))
}
