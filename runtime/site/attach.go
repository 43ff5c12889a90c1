package site

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// A mechanism says how the programs of one hook are loaded and attached.
type mechanism struct {
	programType ebpf.ProgramType
	// prepare sets whatever else the kernel must know when it loads the program. It may be nil.
	prepare func(*ebpf.ProgramSpec, *target.Site)
	attach  func(*attacher, []Point) error
}

func mechanismOf(hook target.Hook) mechanism {
	return [...]mechanism{
		target.Syscall:       {ebpf.UnspecifiedProgram, nil, (*attacher).attachSyscalls},
		target.Tracepoint:    {ebpf.TracePoint, nil, eachPoint((*attacher).openTracepoint)},
		target.RawTracepoint: {ebpf.RawTracepoint, nil, eachPoint((*attacher).linkRawTracepoint)},
		target.Interval:      {ebpf.PerfEvent, nil, eachPoint((*attacher).openTimer)},
		target.Kprobe:        {ebpf.Kprobe, nil, eachPoint((*attacher).openKprobe)},
		target.MultiKprobe:   {ebpf.Kprobe, prepareMultiKprobe, (*attacher).attachMultiKprobes},
		target.Trampoline:    {ebpf.Tracing, prepareTrampoline, eachPoint((*attacher).linkTracing)},
		target.Uprobe:        {ebpf.Kprobe, nil, (*attacher).attachUser},
		target.MultiUprobe:   {ebpf.Kprobe, prepareMultiUprobe, (*attacher).attachUser},
		target.PerfEvent:     {ebpf.PerfEvent, nil, (*attacher).attachSamplers},
		target.Iter:          {ebpf.Tracing, prepareIter, eachPoint((*attacher).linkIter)},
		target.Self:          {ebpf.RawTracepoint, nil, eachPoint((*attacher).prepareSelf)},
	}[hook]
}

// Prepare sets a program's type, attach type and attach target for a site.
func (s *Sites) Prepare(spec *ebpf.ProgramSpec, site *target.Site) error {
	hook := site.AttachHook()
	m := mechanismOf(hook)
	if spec.Type, spec.AttachType, spec.AttachTo = m.programType, ebpf.AttachNone, ""; m.prepare != nil {
		m.prepare(spec, site)
	}
	// A BTF tracepoint attaches at the same place as a raw one, but its arguments are typed. The program can then
	// load a call's arguments directly, without calling a helper.
	if site.Hook.IsSyscall() && spec.Type == ebpf.RawTracepoint && s.kernel.Target().KnowsTypes {
		spec.Type, spec.AttachType, spec.AttachTo = ebpf.Tracing, ebpf.AttachTraceRawTp, syscallTracepoint(site)
	}
	if (hook.InUserCode() || hook.Iterates()) && maySleep(spec.Instructions) {
		spec.Flags |= unix.BPF_F_SLEEPABLE
	}
	return nil
}

func isReturn(site *target.Site) bool {
	return site.Entry != nil
}

// A Point is a site, and the value that bpf_get_attach_cookie returns there.
// System calls, raw tracepoints and trampolines have no cookie.
type Point struct {
	Site   *target.Site
	Cookie uint64
}

// AttachOptions are optional. The functions are called on the goroutine that calls Attach.
type AttachOptions struct {
	// Progress is called after each attachment, with the number of points handled so far.
	Progress func(done, total int)
	// Skip is called for each point that the kernel refuses. If it returns true, Attach goes on without that point.
	Skip func(*PointError) bool
	// Stop, once it is closed, makes Attach undo its work and fail with ErrStopped.
	Stop <-chan struct{}
	// Declared returns the place in the script that asks for a sampling site, and whether
	// any probe there has the scope "system". Sampling sites need it.
	Declared func(*target.Site) (at diag.Span, system bool)
}

// ErrStopped says that the run ended while probes were still being attached.
var ErrStopped = errors.New("stopped before all probes were attached")

// Attach attaches a prepared program to points that all have the same hook, and are all
// entries or all returns. The program of a kprobe session takes the return sites, and
// runs at their entries too.
//
// If the kernel refuses a point, and options do not skip it, Attach undoes its
// work and fails with a *PointError.
func (s *Sites) Attach(prog *ebpf.Program, points []Point, options AttachOptions) (*Links, error) {
	if err := checkPoints(points); err != nil {
		return nil, err
	}
	a := &attacher{AttachOptions: options, sites: s, log: PerfLog(s.run.Log), prog: prog, total: len(points), links: &Links{}}
	a.links.RawTracepoint = prog.Type() == ebpf.RawTracepoint || prog.Type() == ebpf.Tracing && points[0].Site.Hook.IsSyscall()
	if points[0].Site.Overrides == target.BySeccomp { // They are all at one function, and the program tells them apart.
		a.done, points = len(points)-1, points[:1]
	}
	if err := mechanismOf(points[0].Site.Hook).attach(a, points); err != nil {
		_ = a.links.Close() // The refusal is the error that the user needs to see.
		return nil, err
	}
	return a.links, nil
}

// RawTracepoint returns the point for one of gtr's own programs, which has no site in a script.
func RawTracepoint(name string) Point {
	return Point{Site: &target.Site{Name: "rawtracepoint:" + name, Hook: target.RawTracepoint, Attach: target.Attachment{Symbol: name}}}
}

func checkPoints(points []Point) error {
	if len(points) == 0 {
		return &diag.InternalError{Problem: "a program has no site to attach to"}
	}
	first := points[0].Site
	for _, point := range points[1:] {
		if first.Hook.TakesOneSite() || point.Site.Hook != first.Hook || isReturn(point.Site) != isReturn(first) {
			return &diag.InternalError{Problem: fmt.Sprintf("%s and %s cannot share a program", first.Name, point.Site.Name)}
		}
	}
	return nil
}

// An attacher is one call of Attach in progress.
type attacher struct {
	AttachOptions
	sites       *Sites
	log         perf.Log
	prog        *ebpf.Program
	links       *Links
	done, total int
}

// eachPoint makes a mechanism's attach function from one that attaches a single point.
func eachPoint(attach func(*attacher, Point) (attachment, error)) func(*attacher, []Point) error {
	return func(a *attacher, points []Point) error {
		for i, point := range points {
			made, err := attach(a, point)
			if err := a.record(points[i:i+1], made, err); err != nil {
				return err
			}
		}
		return nil
	}
}

// record takes the outcome of making one attachment for some points. It returns an error
// if attaching must not go on.
func (a *attacher) record(points []Point, made attachment, err error) error {
	if err == nil {
		a.links.attachments = append(a.links.attachments, made)
	} else if refused := refusal(points[0].Site, err); !refused.isAboutSite() || a.Skip == nil || !a.Skip(refused) {
		return refused
	}
	a.done += len(points)
	if a.Progress != nil {
		a.Progress(a.done, a.total)
	}
	select {
	case <-a.Stop:
		return ErrStopped
	default:
		return nil
	}
}
