package compiler

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gtr/compiler/internal/bpf"
	"gtr/compiler/internal/dispatch"
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
)

// assemble optimises and assembles a unit's programs, and returns the finished object. The programs
// are independent of each other by now, so it works on several at once.
func assemble(unit *lower.Unit, programs []dispatch.Program) (*object.Object, error) {
	obj, err := unit.Finish()
	if err != nil {
		return nil, err
	}
	// Compile the largest programs first, so that one which is too large is reported without
	// waiting for the rest.
	order := make([]int, len(programs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return programs[j].NumValues() - programs[i].NumValues() })
	obj.Programs = make([]*object.Program, len(programs))
	shared, codes := bpf.NewSharedScratch(unit.Kernel.CPUs), make([]*bpf.Code, len(programs))
	err = untilFailure(len(order), func(turn int) (err error) {
		defer recoverAsError(&err)
		i := order[turn]
		obj.Programs[i], codes[turn], err = assembleProgram(unit.Setting, programs[i], fmt.Sprint("gtr_", i), shared)
		programs[i].Program = nil // lets its memory be collected
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, code := range codes {
		if code.Scratch == nil {
			continue
		}
		if code.Scratch.ValueSize = max(code.Scratch.ValueSize, code.ScratchSize); !slices.Contains(obj.Maps, code.Scratch) {
			obj.Maps = append(obj.Maps, code.Scratch)
		}
	}
	return obj, nil
}

func assembleProgram(setting object.Setting, program dispatch.Program, name string, shared *object.Map) (*object.Program, *bpf.Code, error) {
	stages, err := optimize(program.Program, setting.KeepStages)
	if err != nil {
		return nil, nil, err
	}
	options := bpf.Options{Name: name, CPUs: setting.Kernel.CPUs, Result: program.Result}
	if len(program.Points) > 0 && program.Points[0].Site.Hook.InUserCode() {
		options.Shared = shared
	}
	code, err := bpf.Assemble(program.Program, options)
	if err != nil {
		return nil, nil, err
	}
	return &object.Program{
		Name: name, Instructions: code.Instructions, Sources: code.Sources,
		Points: program.Points, RawTracepoint: program.RawTracepoint, Paired: program.Paired, Redundant: program.Redundant,
		Probe: program.Probe, Stages: stages,
	}, code, nil
}

// optimize runs the passes over a program. If keep is set, it returns the program's
// text as it was before them and after each one.
func optimize(program *ssa.Program, keep bool) (stages []object.Stage, err error) {
	note := func(after string) {
		if keep {
			stages = append(stages, object.Stage{After: after, Text: program.String()})
		}
	}
	note("lowering")
	err = ssa.OptimizeObserved(program, note)
	return stages, err
}

// untilFailure starts the jobs from 0 to n-1 in order, one on each CPU, and starts no more once one
// has failed. It returns the error of the lowest-numbered job, which is the one that a plain loop
// would have met.
func untilFailure(n int, job func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				if errs[i] = job(i); errs[i] != nil {
					next.Store(int64(n))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}
