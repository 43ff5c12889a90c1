package probegen_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/internal/probegen"
	"gtr/runtime/lua/vm"
)

// Each way to run a program gives a transcript: for each firing its number, what
// it printed and the line of its fault, and at the end the contents of each state.
const (
	firingLine = "firing %d\n"
	faultLine  = "fault on line %d\n"
)

func runInLua54(binary string, p probegen.Program) (string, error) {
	var input, problem strings.Builder
	fmt.Fprintf(&input, "return %s, {", probegen.Quote(p.PlainLua()))
	for _, f := range p.Firings {
		fmt.Fprintf(&input, "{%s, %s", probegen.Quote(f.Bytes), probegen.Quote(f.Text))
		for _, n := range f.Integers {
			fmt.Fprintf(&input, ", %#x", uint64(n))
		}
		input.WriteString("},")
	}
	command := exec.Command(binary, "testdata/lua54.lua")
	command.Stdin, command.Stderr = strings.NewReader(input.String()+"}"), &problem
	transcript, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &problem)
	}
	return string(transcript), nil
}

// evaluate returns the function that a script returns.
func evaluate(v *vm.VM, name, text string) (*lua.LFunction, error) {
	chunk, err := v.Load(diag.NewFile(name, text))
	if err != nil {
		return nil, err
	}
	return functionIn(v.Call(chunk))
}

func functionIn(results []lua.LValue, err error) (*lua.LFunction, error) {
	if err == nil && len(results) > 0 {
		if function, ok := results[0].(*lua.LFunction); ok {
			return function, nil
		}
	}
	return nil, errors.Join(err, errors.New("no function was returned"))
}

func runOnHost(p probegen.Program) (string, error) {
	var transcript strings.Builder
	v := vm.New(vm.Options{Stdout: &transcript})
	defer func() { _ = v.Close() }() // it has no files
	model, err := os.ReadFile("testdata/model.lua")
	if err != nil {
		return "", err
	}
	drive, err := evaluate(v, "model.lua", string(model))
	if err != nil {
		return "", err
	}
	probe, err := evaluate(v, "program", p.Script())
	if err != nil {
		return "", err
	}
	fire, err := functionIn(v.Call(drive, probe))
	if err != nil {
		return "", err
	}
	fire = vm.Freeze(fire)
	for i, f := range p.Firings {
		fmt.Fprintf(&transcript, firingLine, i+1)
		args := []lua.LValue{lua.LString(f.Bytes), lua.LString(f.Text)}
		for _, n := range f.Integers {
			args = append(args, vm.Int(n))
		}
		_, err := v.CallProbe(fire, args...)
		if fault, ok := errors.AsType[*vm.Fault](err); ok {
			fmt.Fprintf(&transcript, faultLine, fault.At.Line())
		} else if err != nil {
			return "", err
		}
	}
	_, err = v.CallProbe(fire)
	return transcript.String(), err
}
