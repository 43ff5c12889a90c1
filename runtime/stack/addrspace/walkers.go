package addrspace

import (
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/stack/language"
)

// Walkers returns what the compiler must add to the walks of user stacks. They slow the start, and
// cannot be added to a BPF program that is attached. So they are left out only for a target that has no
// runtime and no way to get one, and only if no probe fires beyond that target.
func (s *Space) Walkers(beyondTarget bool) (walkers []object.Walker) {
	if !beyondTarget && !s.mayRunRuntime() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.runtimes.unexpected = true
		return nil
	}
	for _, r := range s.config.Runtimes {
		walkers = append(walkers, walkerOf(r))
	}
	return walkers
}

func walkerOf(r language.Runtime) object.Walker {
	return object.Walker{Language: r.Name, Source: r.Walker}
}

// loadingFunctions are those with which a process starts another program or loads a library.
const loadingFunctions = `execl execle execlp execv execve execveat execvp execvpe fexecve system popen posix_spawn posix_spawnp
	dlopen dlmopen syscall.forkExec syscall.Exec`

func (s *Space) mayRunRuntime() bool {
	if s.config.Command == nil && (s.config.Process == nil || s.config.Process.HasHadChildren()) {
		return true
	}
	bringsRuntime := func(file *locate.File, err error) bool {
		if err != nil {
			return true
		}
		defer func() { _ = file.Close() }()
		return file.MayCall(strings.Fields(loadingFunctions)...) || slices.ContainsFunc(s.config.Runtimes, func(r language.Runtime) bool {
			found, _ := r.Recognize(file.Binary)
			return found != nil
		})
	}
	view, program := s.targetView()
	defer func() { _ = view.Close() }()
	if mappings := view.Mappings(); mappings != nil {
		return slices.ContainsFunc(mappings, func(m locate.Mapping) bool { return bringsRuntime(view.OpenMapped(m)) })
	}
	return program == "" || bringsRuntime(view.Find(program)) ||
		slices.ContainsFunc(view.Libraries(), func(path string) bool { return bringsRuntime(view.Find(path)) })
}
