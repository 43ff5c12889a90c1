package target

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// SymbolAddress returns the address of a kernel symbol. If there is none, it fails with a
// *diag.Error that has no span.
func (k *Kernel) SymbolAddress(name string) (uint64, error) {
	address, found, err := k.Symbols.Address(name)
	if err == nil && !found {
		err = &diag.Error{Message: fmt.Sprintf("the kernel has no symbol '%s'", name), Hint: diag.DidYouMean(name, k.Symbols.Names())}
	}
	return address, err
}

// VariableType returns the type of a kernel variable, and fails as SymbolAddress does. Most kernels'
// BTF describes only per-CPU variables, so the few from which all else can be reached are known here.
func (k *Kernel) VariableType(name string) (btf.Type, error) {
	candidates, err := k.Types.Named(name)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		if variable, ok := candidate.(*btf.Var); ok {
			return variable.Type, nil
		}
	}
	known := map[string]string{
		"init_task": "struct task_struct", "init_net": "struct net", "init_mm": "struct mm_struct", "init_uts_ns": "struct uts_namespace",
		"init_pid_ns": "struct pid_namespace", "modules": "struct list_head", "super_blocks": "struct list_head", "net_namespace_list": "struct list_head",
	}
	if known[name] != "" {
		return ParseType(k.Types, known[name])
	}
	return nil, &diag.Error{
		Message: fmt.Sprintf("the kernel's BTF does not have the type of '%s'", name),
		Hint:    fmt.Sprintf(`give its type, as in kvar("%s", "unsigned long")`, name),
	}
}

// PerCPUOffsets reports whether a kernel variable is a per-CPU one. If so, it returns the address
// of the array that has each CPU's offset.
func (k *Kernel) PerCPUOffsets(variable uint64) (offsets uint64, perCPU bool) {
	var addresses [3]uint64
	for i, name := range []string{"__per_cpu_start", "__per_cpu_end", "__per_cpu_offset"} {
		address, found, err := k.Symbols.Address(name)
		if addresses[i] = address; !found || err != nil {
			return 0, false
		}
	}
	return addresses[2], addresses[0] <= variable && variable < addresses[1]
}
