package live

import (
	"maps"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/linux/kernel"
)

// probedModules has the kernel modules with probes in them. The kernel silently drops such
// probes when their module is unloaded. The value identifies one loading of the module, so that
// a module which was unloaded and loaded again is noticed too.
type probedModules map[string]uint64

func (p probedModules) add(obj *object.Object) {
	for _, site := range obj.Sites {
		if name := site.Attach.Module; name != "" && p[name] == 0 {
			p[name] = kernel.ModuleInstance(name)
		}
	}
}

func (p probedModules) unloaded() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool { return kernel.ModuleInstance(name) == p[name] })
}
