package symbol

import (
	"debug/elf"

	"github.com/cilium/ebpf/btf"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
)

// VariableNames returns the names of the file's variables, to suggest spellings.
func (b *Binary) VariableNames() (names []string) {
	defer guard.Recover(nil)()
	for s := range b.symbols {
		if kind := elf.ST_TYPE(s.Info); kind == elf.STT_OBJECT || kind == elf.STT_TLS {
			names = append(names, symname.Demangle(s.Name))
		}
	}
	return names
}

// VariableType returns the type of one of the Variables with a name, or nil if no DWARF has it.
func (b *Binary) VariableType(name string, v Variable) btf.Type {
	if b.Debug() == nil {
		return nil
	}
	if typ := b.Debug().VariableType(symname.Demangle(name), v.Address); typ != nil {
		return typ
	}
	// The DWARF may know it only by another name, as it knows environ as __environ.
	defer guard.Recover(nil)()
	for s := range b.symbols {
		if s.Address == v.Address && s.Size == v.Size && s.Name != name && (elf.ST_TYPE(s.Info) == elf.STT_TLS) == v.ThreadLocal {
			if typ := b.Debug().VariableType(symname.Demangle(s.Name), v.Address); typ != nil {
				return typ
			}
		}
	}
	return nil
}
