// Package compiler turns probe functions into BPF programs.
//
// It runs the stages in order: sema checks the functions, dispatch and lower build programs in the
// intermediate form, ssa optimises them, and bpf selects instructions. README.md follows one probe
// through these stages.
//
// The compiler is a pure function of its input. Nothing under this directory makes a system call or
// imports the runtime, and internal/layout tests that.
package compiler

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/internal/dispatch"
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A Batch is a set of probes that are attached together: either all of them or none.
type Batch struct {
	// Number distinguishes this batch's records from those of other batches.
	Number int
	Probes []*capture.Probe // at least one, in the script's order
	// Stored says what each state that the probes have captured holds now. A state
	// that is missing from it is empty, and new to the compiler.
	Stored map[*capture.State]capture.Stored
	// Walkers, if it is set, is called if a probe takes a user stack.
	Walkers func() []object.Walker
}

// Compile checks and compiles a batch. Its error is one of package diag's.
func Compile(setting object.Setting, batch Batch) (_ *object.Object, err error) {
	defer recoverAsError(&err)
	checked, err := sema.Analyze(setting.Kernel, batch.Probes, batch.Stored)
	if err != nil {
		return nil, err
	}
	if batch.Walkers != nil && takesUserStacks(checked) {
		setting.Walkers = batch.Walkers()
	}
	obj, err := generate(setting, batch, checked, true)
	// The walkers make a stack's code several times larger. A batch that is past a limit with them
	// gets only native frames, and the host says so if it meets a runtime.
	if _, pastLimit := errors.AsType[*diag.Error](err); pastLimit && setting.Walkers != nil {
		setting.Walkers = nil
		obj, err = generate(setting, batch, checked, true)
	}
	// Two more features cost code and maps that the script did not ask for: maps that grow, and the
	// second copy of a timer's probes. A batch that is past a limit gets another try without them.
	hasTimer := slices.ContainsFunc(batch.Probes, func(probe *capture.Probe) bool {
		return slices.ContainsFunc(probe.Sites, func(site *target.Site) bool { return site.Timer })
	})
	if _, pastLimit := errors.AsType[*diag.Error](err); pastLimit && (shrink(checked.States) || hasTimer) {
		return generate(setting, batch, checked, false)
	}
	return obj, err
}

func takesUserStacks(checked *sema.Result) bool {
	takes := func(body *sema.Body) bool {
		return body != nil && sema.Contains(body.Nodes, func(n *sema.Node) bool { return n.Op == sema.OpUserStack })
	}
	return slices.ContainsFunc(slices.Concat(checked.Probes...), func(c sema.Checked) bool { return takes(c.Enter) || takes(c.Func) })
}

func generate(setting object.Setting, batch Batch, checked *sema.Result, lateTimers bool) (_ *object.Object, err error) {
	defer recoverAsError(&err)
	unit := lower.NewUnit(setting, batch.Number, batch.Probes, checked.States)
	programs, last := dispatch.Build(unit, batch.Probes, checked, lateTimers), batch.Probes[len(batch.Probes)-1].At
	if err := checkMemory(unit.Object, setting.Kernel.CPUs, last); err != nil {
		return nil, err
	}
	obj, err := assemble(unit, programs)
	if err != nil {
		return nil, err
	}
	return obj, checkMemory(obj, setting.Kernel.CPUs, last) // now with their scratch memory
}

// CompileScope returns the programs that keep the ScopeBits up to date for a
// process's scope. They must run before the target can start a thread or process.
func CompileScope(setting object.Setting) (_ *object.Object, err error) {
	defer recoverAsError(&err)
	unit := lower.NewUnit(setting, 0, nil, nil)
	return assemble(unit, dispatch.FollowProcess(unit))
}

// CompileCgroups returns the programs that keep the Cgroups map up to date, and write the
// CgroupReports.
func CompileCgroups(setting object.Setting) (_ *object.Object, err error) {
	defer recoverAsError(&err)
	unit := lower.NewUnit(setting, 0, nil, nil)
	return assemble(unit, dispatch.FollowCgroups(unit))
}

// CompileIdentifier returns the program with which the host looks up or assigns the code number of
// a file. object.CodeKey describes it.
func CompileIdentifier(setting object.Setting) (_ *object.Object, err error) {
	defer recoverAsError(&err)
	unit := lower.NewUnit(setting, 0, nil, nil)
	return assemble(unit, []dispatch.Program{{Program: unit.Identifier().Program}})
}

// recoverAsError turns a panic into an error. That is an internal error, unless the
// panic came from a script that is past one of the limits.
func recoverAsError(err *error) {
	switch r := recover().(type) {
	case nil:
	case ssa.LimitExceeded:
		*err = r.Error
	default:
		*err = &diag.InternalError{Problem: fmt.Sprint("the compiler failed: ", r), Dump: string(debug.Stack())}
	}
}
