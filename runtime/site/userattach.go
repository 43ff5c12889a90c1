package site

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// maySleep reports whether a program reads user memory in a way that waits for page faults.
func maySleep(instructions asm.Instructions) bool {
	return slices.ContainsFunc(instructions, func(i asm.Instruction) bool {
		return i.IsBuiltinCall() && (i.Constant == int64(asm.FnCopyFromUser) || i.Constant == int64(asm.FnCopyFromUserTask))
	})
}

func prepareMultiUprobe(spec *ebpf.ProgramSpec, _ *target.Site) {
	spec.AttachType = ebpf.AttachTraceUprobeMulti
}

func isUretprobe(site *target.Site) bool {
	return isReturn(site) && !site.Code.BeforeReturn
}

// attachUser puts a program's probes into every process, or into the target alone.
func (a *attacher) attachUser(points []Point) error {
	u := a.sites.user
	u.unprobed.watch(a.sites.run, a.sites.kernel.Target().CPUs)
	type key struct {
		path                  string
		everywhere, uretprobe bool
	}
	var keys []key
	groups := map[key][]Point{}
	for _, point := range points {
		k := key{point.Site.Attach.Path, point.Site.Attach.Everywhere || u.family == nil, isUretprobe(point.Site)}
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], point)
	}
	for _, k := range keys {
		var err error
		where := "in every process that uses " + u.programAt(k.path).String()
		switch {
		case k.everywhere:
			err = a.attachInto(0, groups[k])
		case u.family.targetPID() == 0:
			continue // the target has ended, so the run is about to
		case u.family.canConfine(u.programAt(k.path)):
			where = "in the target alone"
			if u.family.forks != nil {
				where += ", until it forks"
			}
			err = u.family.follow(a, groups[k])
		default:
			u.family.catchUp()
			err = a.attachInto(0, groups[k])
		}
		if err != nil {
			return err
		}
		a.logAttached(groups[k], where)
	}
	return nil
}

// logAttached tells, under -v, which processes have some probes, and how returns are probed.
// The points are all entries, all return instructions or all uretprobes.
func (a *attacher) logAttached(points []Point, where string) {
	log := a.sites.run.Log
	if log.Verbosity == 0 {
		return
	}
	if site := points[0].Site; isUretprobe(site) {
		where = "as a uretprobe, " + where
	} else if site.Code.EmulateReturn {
		where = "at return instructions, which the probe emulates, " + where
	} else if isReturn(site) {
		where = "at return instructions, " + where
	}
	var names []string
	for _, point := range points {
		names = append(names, point.Site.Name)
	}
	slices.Sort(names)
	const maxNamed = 8
	if names = slices.Compact(names); len(names) > maxNamed {
		names = []string{fmt.Sprintf("%s and %d more", names[0], len(names)-1)}
	}
	for _, name := range names {
		log.Detail("%s: attached %s", name, where)
	}
}

// attachInto attaches points, which are all in one file, for one process. A pid of 0 means all
// processes.
func (a *attacher) attachInto(pid int, points []Point) error {
	if !points[0].Site.Hook.IsMultiLink() && len(points) > 1 {
		for i := range points {
			if err := a.attachInto(pid, points[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	made, err := linkUser(a.prog, pid, points)
	if hasEnded(pid, err) {
		return nil
	}
	// The kernel does not say which point it refuses, so that point is found by bisection.
	if half := len(points) / 2; err != nil && half > 0 {
		if err := a.attachInto(pid, points[:half]); err != nil {
			return err
		}
		return a.attachInto(pid, points[half:])
	}
	if err != nil {
		return a.record(points, nil, err)
	}
	a.links.attachments = append(a.links.attachments, made[1:]...)
	return a.record(points, made[0], nil)
}

func hasEnded(pid int, err error) bool {
	return pid != 0 && (errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrNotExist))
}

// linkUser makes all the links for some points, or none.
func linkUser(prog *ebpf.Program, pid int, points []Point) (made []attachment, _ error) {
	first := points[0].Site
	file, err := link.OpenExecutable(first.Attach.Path)
	if err != nil {
		return nil, err
	}
	all := link.UprobeMultiOptions{PID: uint32(pid)}
	for _, point := range points {
		for _, offset := range point.Site.Attach.Offsets {
			all.Addresses, all.Cookies = append(all.Addresses, offset), append(all.Cookies, point.Cookie)
			all.RefCtrOffsets = append(all.RefCtrOffsets, point.Site.Attach.Semaphore)
		}
	}
	together, alone := file.UprobeMulti, file.Uprobe
	if isUretprobe(first) {
		together, alone = file.UretprobeMulti, file.Uretprobe
	}
	if first.Hook.IsMultiLink() {
		l, err := together(nil, prog, &all)
		return []attachment{attachmentOf(l)}, err
	}
	for i, offset := range all.Addresses {
		l, err := alone("gtr", prog, &link.UprobeOptions{Address: offset, PID: pid, RefCtrOffset: all.RefCtrOffsets[i], Cookie: all.Cookies[i]})
		if err != nil {
			return nil, errors.Join(err, (&Links{attachments: made}).Close())
		}
		made = append(made, attachmentOf(l))
	}
	return made, nil
}
