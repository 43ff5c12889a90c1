package site

import (
	"errors"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"gtr/compiler/target"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
)

// The kernel runs one firing at a time of a raw tracepoint's or an fentry program on each CPU,
// and skips the others. Where a task can be preempted inside such a program, the CPU then goes
// unprobed until that task runs again. Classic tracepoints and kprobes run with preemption off,
// so on those kernels they take the place of the cheaper attachments.

// syscallMeans is how system calls are probed.
type syscallMeans struct {
	target.SyscallHook
	enterID, exitID uint64 // of the classic tracepoints
	text            string
}

func (s *Sites) chooseSyscalls() syscallMeans {
	const raw, since = "the raw sys_enter and sys_exit tracepoints", ", since this kernel preempts the raw ones"
	if !s.kernel.Target().MayPreemptRawTracepoints() {
		return syscallMeans{SyscallHook: target.RawSyscalls(), text: raw}
	}
	if opensPerfEvents() {
		enterID, number := s.syscallField("sys_enter", "id")
		exitID, result := s.syscallField("sys_exit", "ret")
		if number != 0 && result != 0 {
			hook := target.SyscallHook{Hook: target.Tracepoint, NumberOffset: number, ResultOffset: result}
			return syscallMeans{hook, enterID, exitID, "the classic sys_enter and sys_exit tracepoints" + since}
		}
	}
	if s.means.multiKprobes() {
		// An iterator's arguments are the tracepoint's own data, the registers, and the number or the result.
		third := s.kernel.Target().Arch.CallArgs[2]
		hook := target.SyscallHook{Hook: target.MultiKprobe, NumberOffset: third, ResultOffset: third}
		return syscallMeans{SyscallHook: hook, text: "multi-kprobes at the iterators of the sys_enter and sys_exit tracepoints" + since}
	}
	return syscallMeans{
		SyscallHook: target.RawSyscalls(),
		text:        raw + ", which miss calls when a task is preempted in them; exact counts need tracefs and perf events, or multi-kprobes",
	}
}

// syscallField returns a classic tracepoint's number and the offset of a field in its record, or zeros.
func (s *Sites) syscallField(tracepoint, name string) (id uint64, offset int64) {
	if format, err := s.kernel.Format("raw_syscalls", tracepoint); err == nil {
		for _, field := range format.Fields {
			if field.Name == name {
				return format.ID, int64(field.Offset)
			}
		}
	}
	return 0, 0
}

// opensPerfEvents tries a timer, since closing a tracepoint's event waits out a grace period.
func opensPerfEvents() bool {
	event, err := perf.OpenTimer(0)
	return err == nil && event.Close() == nil
}

// unpreempted are the tracepoints that fire in interrupts or under a spinlock, and so keep their raw
// programs. An interrupt gets no kprobe's program if it arrives during another's, so block_rq_complete
// is better off here too, though some drivers complete their requests in a task.
const unpreempted = `sched_switch sched_waking sched_wakeup sched_wakeup_new sched_migrate_task sched_stat_* signal_generate
	signal_deliver irq_handler_* softirq_* tasklet_* nmi_handler *_timer_entry *_timer_exit call_function_* reschedule_* irq_work_*
	ipi_* hrtimer_* timer_* tick_stop cpu_idle* napi_poll workqueue_queue_work workqueue_activate_work block_rq_complete
	tlb_flush rcu_* lock_* contention_* preempt_* irq_enable irq_disable`

// iterators returns, by tracepoint, the functions to probe in place of the raw tracepoints that a pattern matches.
func (s *Sites) iterators(r request, names []string) map[string]function {
	exposed := func(name string) bool { return !matchesAny(unpreempted, name) }
	if r.listing || !slices.ContainsFunc(names, exposed) || !s.kernel.Target().MayPreemptRawTracepoints() || !s.means.multiKprobes() {
		return nil
	}
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return nil
	}
	found := map[string]function{}
	for _, fn := range findFunctions(table, query{name: iteratorPrefix + r.rest}) {
		if name := fn.Name[len(iteratorPrefix):]; exposed(name) && s.kernel.Traceable(fn.Symbol) {
			found[name] = fn
		}
	}
	return found
}

// idleUsers are the links that give a tracepoint two users, since the kernel calls a lone one directly.
type idleUsers struct {
	basicAttachment
	links []link.Link
}

// Close takes the later user away first. The other order waits out a grace period.
func (users idleUsers) Close() (err error) {
	for _, user := range slices.Backward(users.links) {
		err = errors.Join(err, user.Close())
	}
	return err
}

// forceIterators has the kernel call the iterators that are among some points.
func (a *attacher) forceIterators(points []Point) error {
	points = slices.DeleteFunc(slices.Clone(points), func(point Point) bool { return !point.Site.Iterator })
	if len(points) == 0 {
		return nil
	}
	idle, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "gtr_idle", Type: ebpf.RawTracepoint, License: "GPL", Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return refusal(points[0].Site, err)
	}
	defer func() { _ = idle.Close() }()
	for _, point := range points {
		var users idleUsers
		for range 2 {
			user, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: point.Site.Func, Program: idle})
			if err != nil {
				return errors.Join(refusal(point.Site, err), users.Close())
			}
			users.links = append(users.links, user)
		}
		a.links.attachments = append(a.links.attachments, users)
	}
	return nil
}

// trySessions reports whether one multi-kprobe link can serve entries and returns, with no limit on
// the calls under way. That takes the function graph tracer, which keeps them in each task.
func (s *Sites) trySessions() bool {
	if !s.means.multiKprobes() || s.declaration("", "fprobe_fgraph_entry") == nil {
		return false
	}
	calls := asm.Instructions{asm.Mov.Reg(asm.R6, asm.R1)}
	for _, name := range []string{target.SessionIsReturn, target.SessionCookie} {
		calls = append(calls, asm.Mov.Reg(asm.R1, asm.R6), target.CallKfunc(s.kernel.Target().Kfunc(name)))
	}
	trial, err := ebpf.NewProgramWithOptions(&ebpf.ProgramSpec{
		Name: "gtr_trial", Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceKprobeSession, License: "GPL",
		Instructions: append(calls, asm.LoadMem(asm.R0, asm.R0, 0, asm.DWord), asm.Mov.Imm(asm.R0, 0), asm.Return()),
	}, ebpf.ProgramOptions{LogDisabled: true})
	return err == nil && trial.Close() == nil
}

// MayBePreempted reports whether the kernel skips a site's firings while a task is preempted in its program.
func (s *Sites) MayBePreempted(site *target.Site) bool {
	switch site.Hook {
	case target.Syscall:
		return site.Call.Via.Hook == target.RawTracepoint && s.kernel.Target().MayPreemptRawTracepoints()
	case target.RawTracepoint:
		return !matchesAny(unpreempted, site.Func) && s.kernel.Target().MayPreemptRawTracepoints()
	}
	return site.Hook == target.Trampoline && kernel.Preempts()
}
