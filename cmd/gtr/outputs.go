package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/cli/option"
	"gtr/runtime/session"
	"gtr/runtime/sink"
	"gtr/runtime/sink/metrics"
	"gtr/runtime/sink/outfile"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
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

// checkDistinct refuses to write a file twice, or over one that the run reads.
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

// withOutputs is withHost with the results sent where the flags say.
func withOutputs(call *invocation, run func(*host) (int, error)) (int, error) {
	return withOutputsOf(call, (*host).liveScene, run)
}

func withOutputsOf(call *invocation, sceneOf func(*host) (sink.Scene, error), run func(*host) (int, error)) (status int, err error) {
	if err := call.checkDistinct(); err != nil {
		return 0, err
	}
	outputs, err := sink.Open(call.outputs)
	if err != nil {
		return 0, err
	}
	var used *session.Session
	err = withHost(call, outputs.Results(), func(h *host) error {
		used = h.session
		scene, err := sceneOf(h)
		if err != nil {
			return err
		}
		outputs.Attach(h.session, scene)
		h.tracer.DefinePrinting(outputs.JSON)
		status, err = run(h)
		return errors.Join(err, outputs.Finish(err != nil))
	})
	if err = errors.Join(err, outputs.Close()); err != nil && used != nil {
		return report(used.Log, err), nil // which after a signal does not wait for good
	}
	return status, err
}

func (h *host) liveScene() (sink.Scene, error) {
	s := h.session
	machine := recording.ThisMachine(s.Codec.Names, s.Kernel)
	if len(h.call.outputs.Saves) > 0 {
		go machine.KernelMapping("") // or the first kernel frame would hold up the events behind it
	}
	var names unix.Utsname
	err := unix.Uname(&names)
	return sink.Scene{
		Run: trace.Run{
			Host: unix.ByteSliceToString(names.Nodename[:]), Release: unix.ByteSliceToString(names.Release[:]),
			Machine: unix.ByteSliceToString(names.Machine[:]), CPUs: s.Kernel.Target().CPUs, Command: os.Args,
			Start: s.Clock.Now(), WallStart: time.Now().UnixNano(),
		},
		Machine: machine, Target: s.TargetPID(), Now: s.Clock.Now, Losses: s.Losses,
	}, err
}
