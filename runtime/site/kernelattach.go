package site

import (
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"gtr/compiler/target"
	"gtr/runtime/linux/perf"
)

func prepareMultiKprobe(spec *ebpf.ProgramSpec, site *target.Site) {
	spec.AttachType = ebpf.AttachTraceKprobeMulti
	if site.Session && isReturn(site) {
		spec.AttachType = ebpf.AttachTraceKprobeSession
	}
}

func prepareTrampoline(spec *ebpf.ProgramSpec, site *target.Site) {
	spec.AttachType, spec.AttachTo = ebpf.AttachTraceFEntry, site.Attach.Symbol
	if isReturn(site) {
		spec.AttachType = ebpf.AttachTraceFExit
	} else if site.Overrides == target.ByResult {
		spec.AttachType = ebpf.AttachModifyReturn
	}
}

func syscallTracepoint(site *target.Site) string {
	return choose(isReturn(site), "sys_exit", "sys_enter")
}

// attachSyscalls makes one attachment for all the points, on sys_enter or sys_exit. The
// program finds the site from the call's number.
func (a *attacher) attachSyscalls(points []Point) error {
	site := points[0].Site
	tracepoint := syscallTracepoint(site)
	var made attachment
	var err error
	switch a.prog.Type() {
	case ebpf.Kprobe:
		return a.attachMultiKprobes([]Point{{Site: &target.Site{
			Name: site.Name, Func: tracepoint, Hook: site.AttachHook(), Iterator: true,
			Attach: target.Attachment{Symbol: iteratorPrefix + tracepoint},
		}}})
	case ebpf.TracePoint:
		made, err = a.openTracepoint(points[0])
	case ebpf.Tracing:
		made, err = a.linkTracing(points[0])
	default:
		made, err = a.linkRawTracepoint(RawTracepoint(tracepoint))
	}
	if err != nil {
		return refusal(site, err)
	}
	return a.record(points, made, nil)
}

func (a *attacher) linkRawTracepoint(point Point) (attachment, error) {
	made, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: point.Site.Attach.Symbol, Program: a.prog})
	return attachmentOf(made), err
}

// linkTracing ignores the point, because a tracing program is bound to its target when it is loaded.
func (a *attacher) linkTracing(Point) (attachment, error) {
	made, err := link.AttachTracing(link.TracingOptions{Program: a.prog})
	return attachmentOf(made), err
}

func (a *attacher) openTracepoint(point Point) (attachment, error) {
	event, err := perf.OpenTracepoint(point.Site.Attach.ID)
	if err != nil {
		return nil, err
	}
	return attachmentOf(event), a.attachToEvent(event, point)
}

func (a *attacher) openKprobe(point Point) (attachment, error) {
	pmu, err := perf.FindKprobePMU()
	if err != nil {
		return nil, err
	}
	at := point.Site.Attach
	event, err := pmu.Open(perf.Kprobe{Address: at.Address, Symbol: qualified(at.Module, at.Symbol), Offset: at.Offset, Return: isReturn(point.Site)})
	if err != nil {
		return nil, err
	}
	return attachmentOf(event), a.attachToEvent(event, point)
}

// attachToEvent attaches the program to a perf event. If that fails, it closes the event.
func (a *attacher) attachToEvent(event *perf.Event, point Point) error {
	if err := event.Attach(a.prog, point.Cookie); err != nil {
		return errors.Join(err, event.Close())
	}
	if a.log != nil {
		a.log(event.Opened)
	}
	return nil
}

func (a *attacher) attachMultiKprobes(points []Point) error {
	if err := a.forceIterators(points); err != nil {
		return err
	}
	for _, distinct := range byAddress(points) {
		if err := a.linkMultiKprobe(distinct); err != nil {
			return err
		}
	}
	return nil
}

// byAddress splits points so that no group has an address twice. A link finds its
// cookie by address, and two sites may be different names for one function.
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

// linkMultiKprobe makes one link for all the points. If the kernel refuses, it does not
// say which point is at fault, so this finds it by bisection.
func (a *attacher) linkMultiKprobe(points []Point) error {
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
		return a.record(points, attachmentOf(made), err)
	}
	half := len(points) / 2
	if err := a.linkMultiKprobe(points[:half]); err != nil {
		return err
	}
	return a.linkMultiKprobe(points[half:])
}

// qualified returns [MODULE:]NAME.
func qualified(module, name string) string {
	if module == "" {
		return name
	}
	return module + ":" + name
}
