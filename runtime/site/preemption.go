package site

import (
	"errors"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"gtr/compiler/target"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
)

// On each CPU, the kernel lets only one firing at a time run the program of a raw tracepoint or of fentry, and
// skips any firing that overlaps. If the kernel preempts a task inside such a program, that CPU skips every firing
// until the task runs again. Classic tracepoints and kprobes run with preemption off, so on kernels that preempt,
// gtr uses them in place of the cheaper hooks.
//
// A raw tracepoint is replaced by a multi-kprobe on its iterator: the kernel function __traceiter_NAME, which calls
// each callback that is registered on the tracepoint and has the same arguments.

// A syscallMethod says how system calls are probed on this kernel.
type syscallMethod struct {
	target.SyscallHook
	enterID, exitID uint64 // the ids of the classic tracepoints, if those are used
	text            string
}

func (s *Sites) chooseSyscalls() syscallMethod {
	const raw, since = "the raw sys_enter and sys_exit tracepoints", ", since this kernel preempts the raw ones"
	if !s.kernel.Target().MayPreemptRawTracepoints() {
		return syscallMethod{SyscallHook: target.RawSyscalls(), text: raw}
	}
	if opensPerfEvents() {
		enterID, number := s.syscallField("sys_enter", "id")
		exitID, result := s.syscallField("sys_exit", "ret")
		if number != 0 && result != 0 {
			hook := target.SyscallHook{Hook: target.Tracepoint, NumberOffset: number, ResultOffset: result}
			return syscallMethod{hook, enterID, exitID, "the classic sys_enter and sys_exit tracepoints" + since}
		}
	}
	if s.support.multiKprobes() {
		// An iterator's first argument is the tracepoint's private data and its second is the registers. The third
		// is the call's number at the entry, and its result at the exit.
		third := s.kernel.Target().Arch.CallArgs[2]
		hook := target.SyscallHook{Hook: target.MultiKprobe, NumberOffset: third, ResultOffset: third}
		return syscallMethod{SyscallHook: hook, text: "multi-kprobes at the iterators of the sys_enter and sys_exit tracepoints" + since}
	}
	return syscallMethod{
		SyscallHook: target.RawSyscalls(),
		text:        raw + ", which miss calls when a task is preempted in them; exact counts need tracefs and perf events, or multi-kprobes",
	}
}

// syscallField returns the id of a classic tracepoint in raw_syscalls, and the offset of a field in its record. It
// returns zeros if tracefs does not have them.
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

// opensPerfEvents reports whether gtr may open perf events. It tries a timer and not a tracepoint, because closing
// a tracepoint's event waits for an RCU grace period.
func opensPerfEvents() bool {
	event, err := perf.OpenTimer(0)
	return err == nil && event.Close() == nil
}

// neverPreempted are the tracepoints that fire in interrupts or under a spinlock. No task can be preempted in their
// programs, so they stay raw tracepoints.
//
// block_rq_complete is listed although some drivers complete requests in a task. A kprobe would lose more there,
// because the kernel skips a kprobe's program in an interrupt that arrives during another's.
const neverPreempted = `sched_switch sched_waking sched_wakeup sched_wakeup_new sched_migrate_task sched_stat_* signal_generate
	signal_deliver irq_handler_* softirq_* tasklet_* nmi_handler *_timer_entry *_timer_exit call_function_* reschedule_* irq_work_*
	ipi_* hrtimer_* timer_* tick_stop cpu_idle* napi_poll workqueue_queue_work workqueue_activate_work block_rq_complete
	tlb_flush rcu_* lock_* contention_* preempt_* irq_enable irq_disable`

// iterators returns the iterator functions to probe in place of the named raw tracepoints, keyed by tracepoint. It
// returns nil if this kernel does not need the replacement, or cannot make it.
func (s *Sites) iterators(r request, names []string) map[string]function {
	preemptible := func(name string) bool { return !wildcard.MatchesAny(neverPreempted, name) }
	if r.listing || !slices.ContainsFunc(names, preemptible) || !s.kernel.Target().MayPreemptRawTracepoints() || !s.support.multiKprobes() {
		return nil
	}
	s.kernel.PreloadFunctions(true)
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return nil
	}
	found := map[string]function{}
	for _, fn := range findFunctions(table, query{name: iteratorPrefix + r.rest}) {
		if name := fn.Name[len(iteratorPrefix):]; preemptible(name) && s.kernel.Traceable(fn.Symbol) {
			found[name] = fn
		}
	}
	return found
}

// idleUsers are two links that attach an empty program to a tracepoint. When a tracepoint has only one callback,
// the kernel calls it directly and bypasses the iterator, so it takes two to make the iterator run.
type idleUsers struct {
	basicAttachment
	links []link.Link
}

// Close detaches the later link first, because in the other order the kernel waits for an RCU grace period.
func (users idleUsers) Close() (err error) {
	for _, user := range slices.Backward(users.links) {
		err = errors.Join(err, user.Close())
	}
	return err
}

// forceIterators makes the kernel call each iterator that is among the points, by giving its tracepoint idleUsers.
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

// trySessions reports whether kprobe sessions work, in which one multi-kprobe link serves both entries and returns.
// They are used only if the kernel builds them on the function graph tracer. That keeps pending returns in each
// task, and so has no limit on the number of calls in progress.
func (s *Sites) trySessions() bool {
	if !s.support.multiKprobes() || s.declaration("", "fprobe_fgraph_entry") == nil {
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
	switch site.Hook.Context() {
	case target.SyscallContext:
		return site.AttachHook().Context() == target.ArgumentsContext && s.kernel.Target().MayPreemptRawTracepoints()
	case target.ArgumentsContext:
		return !wildcard.MatchesAny(neverPreempted, site.Func) && s.kernel.Target().MayPreemptRawTracepoints()
	}
	return site.Hook.Context() == target.TrampolineContext && kernel.Preempts()
}
