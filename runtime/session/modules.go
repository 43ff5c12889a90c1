package session

import (
	"maps"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/site"
)

// probedModules has the kernel modules with probes in them, and which loading of
// each that was. The kernel drops such probes with their module, and does not tell.
type probedModules map[string]uint64

func (p probedModules) note(obj *object.Object) {
	for _, site := range obj.Sites {
		if name := site.Attach.Module; name != "" && p[name] == 0 {
			p[name] = kernel.ModuleInstance(name)
		}
	}
}

func (p probedModules) report(log *Log, sites *site.Sites) {
	if unseen := sites.Unseen(); unseen != "" {
		log.Printf("gtr: %s", unseen)
	}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if kernel.ModuleInstance(name) != p[name] {
			log.Printf("gtr: the module %s was unloaded during the run, and its probes have seen nothing since", name)
		}
	}
}
