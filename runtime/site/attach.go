package site

import (
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// A Point is a site, and what bpf_get_attach_cookie gives there. Syscall,
// RawTracepoint and Trampoline sites have no cookie.
type Point struct {
	Site   *target.Site
	Cookie uint64
}

// AttachOptions follow an Attach on its way. Each may be nil. The functions
// are called on the caller's goroutine.
type AttachOptions struct {
	// Progress is told how many of the points have been dealt with.
	Progress func(done, total int)
	// Skip is told of each point that the kernel refuses, and returns true to go
	// on without it.
	Skip func(*PointError) bool
	// Stop, once it is closed, makes Attach undo its work and fail with ErrStopped.
	Stop <-chan struct{}
}

// ErrStopped ends a long attach that the end of the run has overtaken.
var ErrStopped = errors.New("stopped before all probes were attached")

// Prepare sets a program's type, attach type and attach target for a site.
func (s *Sites) Prepare(spec *ebpf.ProgramSpec, site *target.Site) error {
	spec.AttachType, spec.AttachTo = ebpf.AttachNone, ""
	hook := site.Hook
	if hook == target.Syscall {
		hook = site.Call.Via.Hook
	}
	switch hook {
	case target.RawTracepoint:
		spec.Type = ebpf.RawTracepoint
		if site.Hook == target.Syscall && s.kernel.Target().KnowsTypes {
			spec.Type, spec.AttachType, spec.AttachTo = ebpf.Tracing, ebpf.AttachTraceRawTp, syscallTracepoint(site)
		}
	case target.Tracepoint:
		spec.Type = ebpf.TracePoint
	case target.Interval, target.PerfEvent:
		spec.Type = ebpf.PerfEvent
	case target.Kprobe, target.Uprobe:
		spec.Type = ebpf.Kprobe
	case target.MultiUprobe:
		spec.Type, spec.AttachType = ebpf.Kprobe, ebpf.AttachTraceUprobeMulti
	case target.MultiKprobe:
		spec.Type, spec.AttachType = ebpf.Kprobe, ebpf.AttachTraceKprobeMulti
		if site.Session && isReturn(site) {
			spec.AttachType = ebpf.AttachTraceKprobeSession
		}
	case target.Trampoline:
		spec.Type, spec.AttachType, spec.AttachTo = ebpf.Tracing, ebpf.AttachTraceFEntry, site.Attach.Symbol
		if isReturn(site) {
			spec.AttachType = ebpf.AttachTraceFExit
		}
	default:
		return &diag.InternalError{Problem: fmt.Sprintf("%s has the unknown hook %d", site.Name, site.Hook)}
	}
	if site.Hook.InUserCode() && maySleep(spec.Instructions) {
		spec.Flags |= unix.BPF_F_SLEEPABLE
	}
	return nil
}

func isReturn(site *target.Site) bool {
	return site.Entry != nil
}

// Attach attaches a prepared program to points of one hook and one direction.
// Syscall points share one link, on sys_enter or sys_exit: the program does its
// own dispatch. A session's program takes the return sites, and runs at their entries too.
// Interval, RawTracepoint and Trampoline programs take one point.
//
// If the kernel refuses a point, and options do not skip it, Attach undoes its
// work and fails with a *PointError.
func (s *Sites) Attach(prog *ebpf.Program, points []Point, options AttachOptions) (*Links, error) {
	if err := checkPoints(points); err != nil {
		return nil, err
	}
	a := &attacher{AttachOptions: options, prog: prog, total: len(points), links: &Links{}}
	var err error
	switch points[0].Site.Hook {
	case target.Syscall:
		err = a.attachSyscalls(points)
	case target.Uprobe, target.MultiUprobe:
		err = a.attachUser(s.user, points)
	case target.MultiKprobe:
		err = a.forceIterators(points)
		for _, distinct := range byAddress(points) {
			if err == nil {
				err = a.attachTogether(distinct)
			}
		}
	default:
		err = a.attachEach(points)
	}
	if err != nil {
		_ = a.links.Close() // the refusal is what the user needs to hear
		return nil, err
	}
	return a.links, nil
}

// AttachRaw attaches a program of type RawTracepoint to the tracepoint with a name.
func AttachRaw(prog *ebpf.Program, name string) (io.Closer, error) {
	l, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: name, Program: prog})
	if err != nil {
		return nil, refusal(&target.Site{Name: "rawtracepoint:" + name, Hook: target.RawTracepoint}, err)
	}
	return l, nil
}

func checkPoints(points []Point) error {
	if len(points) == 0 {
		return &diag.InternalError{Problem: "a program has no site to attach to"}
	}
	first := points[0].Site
	alone := first.Hook == target.Interval || first.Hook == target.RawTracepoint || first.Hook == target.Trampoline
	for _, point := range points[1:] {
		if alone || point.Site.Hook != first.Hook || isReturn(point.Site) != isReturn(first) {
			return &diag.InternalError{Problem: fmt.Sprintf("%s and %s cannot share a program", first.Name, point.Site.Name)}
		}
	}
	return nil
}

// An attacher is one Attach in progress.
type attacher struct {
	AttachOptions
	prog        *ebpf.Program
	links       *Links
	done, total int
}

// record takes the outcome of making one link for some points.
func (a *attacher) record(points []Point, made attachment, err error) error {
	if err == nil {
		a.links.attachments = append(a.links.attachments, made)
	} else if refused := refusal(points[0].Site, err); !refused.ownFault() || a.Skip == nil || !a.Skip(refused) {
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

func syscallTracepoint(site *target.Site) string {
	if isReturn(site) {
		return "sys_exit"
	}
	return "sys_enter"
}

func (a *attacher) attachSyscalls(points []Point) error {
	var made attachment
	var err error
	switch a.prog.Type() {
	case ebpf.Kprobe:
		tracepoint := syscallTracepoint(points[0].Site)
		iterator := []Point{{Site: &target.Site{
			Name: points[0].Site.Name, Func: tracepoint, Hook: target.MultiKprobe, Iterator: true,
			Attach: target.Attachment{Symbol: iteratorPrefix + tracepoint},
		}}}
		if err := a.forceIterators(iterator); err != nil {
			return err
		}
		return a.attachTogether(iterator)
	case ebpf.TracePoint:
		made, err = a.attachOne(points[0])
	case ebpf.Tracing:
		made, err = link.AttachTracing(link.TracingOptions{Program: a.prog})
	default:
		made, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: syscallTracepoint(points[0].Site), Program: a.prog})
	}
	if err != nil {
		return refusal(points[0].Site, err)
	}
	return a.record(points, made, nil)
}

// byAddress splits points so that no group has an address twice: a link finds
// its cookie by address, and two sites may be names for one function.
func byAddress(points []Point) (groups [][]Point) {
	seen := map[uint64]int{}
	for _, point := range points {
		address := point.Site.Attach.Address
		group := seen[address]
		if address != 0 {
			seen[address]++
		}
		if group == len(groups) {
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], point)
	}
	return groups
}

// attachTogether makes one multi-kprobe link. The kernel does not say which
// point it refuses, so that one is found by halving.
func (a *attacher) attachTogether(points []Point) error {
	var options link.KprobeMultiOptions
	for _, point := range points {
		options.Cookies = append(options.Cookies, point.Cookie)
		if at := point.Site.Attach; at.Address != 0 {
			options.Addresses = append(options.Addresses, uintptr(at.Address))
		} else {
			options.Symbols = append(options.Symbols, at.Symbol)
		}
	}
	attach := link.KprobeMulti
	if site := points[0].Site; isReturn(site) && site.Session {
		options.Session = true
	} else if isReturn(site) {
		attach = link.KretprobeMulti
	}
	made, err := attach(a.prog, options)
	if err == nil || len(points) == 1 {
		return a.record(points, made, err)
	}
	half := len(points) / 2
	if err := a.attachTogether(points[:half]); err != nil {
		return err
	}
	return a.attachTogether(points[half:])
}

func (a *attacher) attachEach(points []Point) error {
	for i, point := range points {
		made, err := a.attachOne(point)
		if err := a.record(points[i:i+1], made, err); err != nil {
			return err
		}
	}
	return nil
}

func (a *attacher) attachOne(point Point) (attachment, error) {
	site := point.Site
	switch site.Hook {
	case target.RawTracepoint:
		return link.AttachRawTracepoint(link.RawTracepointOptions{Name: site.Attach.Symbol, Program: a.prog})
	case target.Trampoline:
		return link.AttachTracing(link.TracingOptions{Program: a.prog})
	}
	event, err := openEvent(site)
	if err != nil {
		return nil, err
	}
	if err := event.Attach(a.prog, point.Cookie); err != nil {
		return nil, errors.Join(err, event.Close())
	}
	if site.Hook == target.Interval {
		a.links.timers = append(a.links.timers, event)
	}
	return event, nil
}

func openEvent(site *target.Site) (*perf.Event, error) {
	at := site.Attach
	switch site.Hook {
	case target.Tracepoint, target.Syscall:
		return perf.OpenTracepoint(at.ID)
	case target.Interval:
		return perf.OpenTimer(at.Period)
	}
	pmu, err := perf.FindKprobePMU()
	if err != nil {
		return nil, err
	}
	return pmu.Open(perf.Kprobe{
		Address: at.Address,
		Symbol:  qualified(at.Module, at.Symbol),
		Offset:  at.Offset,
		Return:  isReturn(site),
	})
}

// qualified returns [MODULE:]NAME.
func qualified(module, name string) string {
	if module == "" {
		return name
	}
	return module + ":" + name
}
