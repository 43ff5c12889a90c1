package loader

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// resourceError explains a failure that is due to missing privileges, descriptors or memory.
// It returns nil for any other.
func resourceError(doing string, err error, lessMemory string) error {
	if errors.Is(err, ebpf.ErrNotSupported) {
		// The ebpf library probes for features, and reports any failure of a probe as a
		// missing feature. Creating the simplest possible map shows the real cause.
		m, plain := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1})
		if err = plain; plain == nil {
			_ = m.Close()
		}
	}
	if short := kernel.Shortage(doing, err, lessMemory); short != nil {
		return short
	}
	if !errors.Is(err, unix.EPERM) {
		return nil
	}
	why := kernel.WhyForbidden()
	return &diag.MachineError{Problem: fmt.Sprintf("cannot %s: %s", doing, why.Problem), Remedy: why.Remedy}
}

func mapError(spec *object.Map, err error) error {
	what, lessMemory := "a BPF map", ""
	switch spec.Role {
	case object.Rings:
		what, lessMemory = "the event buffers", "ask for less with --buffer"
	case object.Overflowed, object.Overflow, object.Reserve, object.ShortOverflow, object.ShortReserve, object.KeyCache, object.ShortKeys, object.StateMap:
		what, lessMemory = fmt.Sprintf("%s '%s'", spec.State.Kind, spec.State.Name), "give it a smaller capacity"
		if errors.Is(err, unix.E2BIG) {
			return diag.Errorf(spec.State.At, "%s is larger than the kernel allows", what).
				WithHint("give it a smaller capacity, or smaller keys and values")
		}
	}
	if short := resourceError("make "+what, err, lessMemory); short != nil {
		return short
	}
	return &diag.InternalError{Problem: fmt.Sprintf("the kernel refused map %s: %v", spec.Name, err), Dump: fmt.Sprintf("%+v", *spec)}
}

// A Refusal says that the kernel does not accept an fentry or fexit program for a function. It
// unwraps to a *diag.MachineError.
type Refusal struct {
	Site   *target.Site
	Detail string // in the kernel's words
}

// RefusalReason describes a Refusal without its details.
const RefusalReason = "the kernel takes no fentry program for it"

func (r *Refusal) Error() string { return r.Unwrap().Error() }

func (r *Refusal) Unwrap() error {
	switch module := r.Site.Attach.Module; {
	case module == "":
	case kernel.ModuleInstance(module) == 0:
		return &diag.MachineError{Problem: fmt.Sprintf("cannot attach to %s: its module has been unloaded", r.Site.Name)}
	case kernel.Capabilities()&(1<<unix.CAP_SYS_ADMIN) == 0: // which opening a module's BTF requires
		why := kernel.WhyForbidden()
		return &diag.MachineError{Problem: fmt.Sprintf("cannot attach to %s: %s", r.Site.Name, why.Problem), Remedy: why.Remedy}
	}
	return &diag.MachineError{
		Problem: fmt.Sprintf("cannot attach to %s: %s (%s)", r.Site.Name, RefusalReason, r.Detail),
		Remedy:  "try kprobe:" + r.Site.Func,
	}
}

func programError(program *object.Program, err error) error {
	what := "gtr's program " + program.Name
	if len(program.Points) > 0 {
		what = "the program for " + program.Points[0].Site.Name
	}
	if short := resourceError("load "+what, err, "free some memory, or probe fewer sites"); short != nil {
		return short
	}
	log := err.Error()
	rejection, verified := errors.AsType[*ebpf.VerifierError](err)
	if verified {
		log = strings.Join(append(rejection.Log, rejection.Cause.Error()), "\n")
	}
	if len(program.Points) > 0 && program.Points[0].Site.Hook.Context() == target.TrampolineContext {
		// The kernel checks the target function before it verifies any instruction. So if no
		// instruction was verified, the function is at fault and not the program.
		if !verified || len(rejection.Log) == 0 || strings.Contains(log, "processed 0 insns") {
			reason, _, _ := strings.Cut(log, "\n")
			return &Refusal{Site: program.Points[0].Site, Detail: reason}
		}
	}
	if errors.Is(err, unix.E2BIG) || strings.Contains(log, "is too complex") {
		return diag.Errorf(firstSource(program), "%s has more paths than the kernel will check", what).
			WithHint("give its loops smaller bounds, or split it into probes on fewer sites")
	}
	return &diag.InternalError{Problem: "the kernel rejected " + what, Dump: log}
}

func firstSource(program *object.Program) diag.Span {
	for _, span := range program.Sources {
		if span.File != nil {
			return span
		}
	}
	return diag.Span{}
}
