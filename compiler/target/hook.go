package target

// A Hook is the mechanism by which the kernel runs a site's program.
//
// Code that depends on a hook should ask for the property that it depends on,
// and not compare the hook with constants. A new hook then needs only a row in
// the table below and the code that attaches it.
type Hook uint8

// The hooks.
const (
	Syscall       Hook = iota // sys_enter or sys_exit, through the hook in SyscallInfo.Via
	Tracepoint                // a classic tracepoint
	RawTracepoint             // a raw tracepoint
	Interval                  // a perf timer on one CPU
	Kprobe                    // one kprobe or kretprobe, opened as a perf event
	MultiKprobe               // a multi-kprobe link
	Trampoline                // fentry or fexit
	Uprobe                    // one uprobe or uretprobe, opened as a perf event
	MultiUprobe               // a multi-uprobe link
	PerfEvent                 // a sampling perf event
	Iter                      // a BPF iterator over the kernel's live objects
	Self                      // a program that gtr runs itself, at a moment of the run or at a signal
	numHooks
)

// A ContextKind says what the kernel passes to a hook's program as its argument.
type ContextKind uint8

// The kinds of context.
const (
	// SyscallContext depends on SyscallInfo.Via. Programs take only the call's number or
	// its result from it, and read the arguments from the calling thread's registers.
	SyscallContext ContextKind = iota + 1
	// RecordContext is a classic tracepoint's record.
	RecordContext
	// ArgumentsContext is an array that holds each argument as a 64-bit word.
	ArgumentsContext
	// TrampolineContext is such an array too, but lies in the trampoline's stack frame.
	// The verifier lets a program load only some types from it, so helpers read it.
	TrampolineContext
	// RegistersContext is a struct pt_regs, saved at the probed instruction.
	RegistersContext
	// SampleContext is a struct bpf_perf_event_data, which starts with the registers of
	// the code that was interrupted.
	SampleContext
	// IterContext is a struct bpf_iter__NAME, which has the object at IterObject. The
	// verifier gives its pointers types, so a helper reads it.
	IterContext
)

// IterObject is the offset in an IterContext of the pointer to the task or socket. That is NULL
// in one more call after the last object.
const IterObject = 8

// A hookTraits is a set of the yes-or-no properties of a hook. The method that
// tests each one explains it.
type hookTraits uint16

const (
	inUserCode hookTraits = 1 << iota
	inKernelCode
	mayBeInInterrupt
	tellsSitesApart
	oneSitePerProgram
	multiLink
	trapsOrInterrupts
	unrelatedToTask
	samples
	droppedInOtherProbes
)

type hookProperties struct {
	context ContextKind
	traits  hookTraits
}

func (h Hook) properties() hookProperties {
	const (
		kprobe = inKernelCode | mayBeInInterrupt | tellsSitesApart | droppedInOtherProbes
		uprobe = inUserCode | trapsOrInterrupts | tellsSitesApart | droppedInOtherProbes
	)
	return [numHooks]hookProperties{
		Syscall:       {SyscallContext, tellsSitesApart},
		Tracepoint:    {RecordContext, inKernelCode | mayBeInInterrupt | tellsSitesApart | droppedInOtherProbes},
		RawTracepoint: {ArgumentsContext, inKernelCode | mayBeInInterrupt | oneSitePerProgram},
		Interval:      {SampleContext, trapsOrInterrupts | oneSitePerProgram | unrelatedToTask},
		Kprobe:        {RegistersContext, kprobe},
		MultiKprobe:   {RegistersContext, kprobe | multiLink},
		Trampoline:    {TrampolineContext, inKernelCode | mayBeInInterrupt | oneSitePerProgram},
		Uprobe:        {RegistersContext, uprobe},
		MultiUprobe:   {RegistersContext, uprobe | multiLink},
		PerfEvent:     {SampleContext, trapsOrInterrupts | samples},
		Iter:          {IterContext, oneSitePerProgram},
		Self:          {ArgumentsContext, oneSitePerProgram | unrelatedToTask},
	}[h]
}

func (h Hook) has(trait hookTraits) bool { return h.properties().traits&trait != 0 }

// Context returns the kind of context that the hook's programs get.
func (h Hook) Context() ContextKind { return h.properties().context }

// IsSyscall reports whether the hook's sites are system calls.
func (h Hook) IsSyscall() bool { return h.Context() == SyscallContext }

// IsBreakpoint reports whether the hook stops at an instruction and passes the
// registers as they are there. Kprobes and uprobes do.
func (h Hook) IsBreakpoint() bool { return h.Context() == RegistersContext }

// Iterates reports whether the hook fires once for each live object when gtr asks for that.
// Its programs run in one of gtr's own threads, and are about the object's task.
func (h Hook) Iterates() bool { return h.Context() == IterContext }

// IsKprobe reports whether the hook is a breakpoint in the kernel's code.
func (h Hook) IsKprobe() bool { return h.IsBreakpoint() && h.InKernelCode() }

// ProbesFunctions reports whether the hook's sites are functions, or instructions in them.
func (h Hook) ProbesFunctions() bool { return h.IsBreakpoint() || h.Context() == TrampolineContext }

// InUserCode reports whether the hook always fires at an instruction of a process.
func (h Hook) InUserCode() bool { return h.has(inUserCode) }

// InKernelCode reports whether the hook always fires at an instruction of the kernel.
// A system call's site counts as the place in the process that made the call, and a
// perf event may interrupt either kind of code.
func (h Hook) InKernelCode() bool { return h.has(inKernelCode) }

// MayBeInInterrupt reports whether a firing may come from an interrupt handler, and
// so have nothing to do with the current task. A perf event arrives by an interrupt
// too, but it is about the task that it interrupts.
func (h Hook) MayBeInInterrupt() bool { return h.has(mayBeInInterrupt) }

// TellsSitesApart reports whether a program can find out which of several sites has
// fired, by its attach cookie or by the system call's number. Such sites can share a program.
func (h Hook) TellsSitesApart() bool { return h.has(tellsSitesApart) }

// TakesOneSite reports whether a loaded program can be attached to only one site.
func (h Hook) TakesOneSite() bool { return h.has(oneSitePerProgram) }

// IsMultiLink reports whether one link attaches a program to many sites at once.
func (h Hook) IsMultiLink() bool { return h.has(multiLink) }

// TrapsOrInterrupts reports whether each firing takes a trap from user code or an
// interrupt, which costs about ten times as much as a firing of another hook.
func (h Hook) TrapsOrInterrupts() bool { return h.has(trapsOrInterrupts) }

// IsAboutTask reports whether a firing says something about the current task. If it
// does not, probes run whether or not that task is in the session's scope.
func (h Hook) IsAboutTask() bool { return !h.has(unrelatedToTask) }

// Samples reports whether the hook fires once for every so many occurrences of a
// perf event, and passes the sample's address, period and raw data.
func (h Hook) Samples() bool { return h.has(samples) }

// IsDroppedInOtherProbes reports whether the kernel may drop a firing that comes
// while another probe's program is running on the same CPU. Before Linux 6.7 it
// keeps no count of those.
func (h Hook) IsDroppedInOtherProbes() bool { return h.has(droppedInOtherProbes) }
