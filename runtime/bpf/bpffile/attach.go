package bpffile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"gtr/runtime/binary/locate"
	"gtr/runtime/internal/shortage"
	"gtr/runtime/linux/perf"
)

// errNoPlace says that a section's name does not tell where to attach its programs.
var errNoPlace = errors.New("no place to attach")

// Attach attaches each program where its section's name says. If one fails, none stays
// attached. It returns the programs that it left alone because their sections name no place
// that gtr knows.
func (f *File) Attach(log perf.Log) (left []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.spec.Programs)) {
		section := f.spec.Programs[name].SectionName
		switch made, err := f.attach(f.loaded.Programs[name], section, log); {
		case errors.Is(err, errNoPlace):
			left = append(left, fmt.Sprintf("%s (%s)", name, section))
		case err != nil:
			f.Detach()
			return nil, fmt.Errorf("%s: cannot attach %s to %s: %w", f.Path, name, section, err)
		default:
			f.links = append(f.links, made)
		}
	}
	if f.links == nil {
		return nil, fmt.Errorf("%s: no program's section names a place to trace: %s", f.Path, strings.Join(left, ", "))
	}
	return left, nil
}

func (f *File) attach(program *ebpf.Program, section string, log perf.Log) (io.Closer, error) {
	kind, place, _ := strings.Cut(section, "/")
	if place == "" {
		return nil, errNoPlace
	}
	switch kind = strings.TrimSuffix(kind, ".s"); kind {
	case "tracepoint", "tp":
		return f.attachTracepoint(program, place, log)
	case "raw_tracepoint", "raw_tp":
		return link.AttachRawTracepoint(link.RawTracepointOptions{Name: place, Program: program})
	case "tp_btf", "fentry", "fexit":
		return link.AttachTracing(link.TracingOptions{Program: program})
	case "kprobe", "kretprobe":
		return attachKprobe(program, place, kind == "kretprobe")
	case "ksyscall", "kretsyscall": // the library adds the architecture's prefix
		return attachKprobe(program, "sys_"+place, kind == "kretsyscall")
	case "uprobe", "uretprobe":
		return attachUprobe(program, place, kind == "uretprobe")
	}
	return nil, errNoPlace
}

// attachTracepoint opens the perf event itself, because the ebpf library's way needs a mounted
// tracefs.
func (f *File) attachTracepoint(program *ebpf.Program, place string, log perf.Log) (io.Closer, error) {
	group, name, _ := strings.Cut(place, "/")
	format, err := f.kernel.Format(group, name)
	if err != nil {
		return nil, err
	}
	event, err := perf.OpenTracepoint(format.ID)
	if err != nil {
		return nil, err
	}
	if log != nil {
		log(event.Opened)
	}
	if err := event.Attach(program, 0); err != nil {
		return nil, errors.Join(err, event.Close())
	}
	return event, nil
}

// splitOffset parses FUNC or FUNC+OFFSET.
func splitOffset(place string) (function string, offset uint64) {
	function, digits, _ := strings.Cut(place, "+")
	offset, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return place, 0
	}
	return function, offset
}

func attachKprobe(program *ebpf.Program, place string, atReturn bool) (io.Closer, error) {
	// Without the kprobe PMU, the library would create the probe through tracefs, where it
	// stays behind if gtr is killed.
	if _, err := perf.FindKprobePMU(); shortage.Is(err) {
		return nil, err
	} else if err != nil {
		return nil, errors.New("this kernel has no kprobes")
	}
	function, offset := splitOffset(place)
	if atReturn {
		return link.Kretprobe(function, program, nil)
	}
	return link.Kprobe(function, program, &link.KprobeOptions{Offset: offset})
}

func attachUprobe(program *ebpf.Program, place string, atReturn bool) (io.Closer, error) {
	name, place, hasFunction := strings.Cut(place, ":")
	if !hasFunction {
		return nil, errNoPlace
	}
	file, err := locate.Own().Find(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	function, offset := splitOffset(place)
	found := file.Linked(function)
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no function %s", file.Path, function)
	}
	start, _ := file.Offset(found[0].Address)
	executable, err := link.OpenExecutable(file.KernelPath())
	if err != nil {
		return nil, err
	}
	options := &link.UprobeOptions{Address: start, Offset: offset}
	if atReturn {
		return executable.Uretprobe(function, program, options)
	}
	return executable.Uprobe(function, program, options)
}
