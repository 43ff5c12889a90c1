package capture

// A Container is what container() gives, once the host has named it. The zero Container stands
// for the tasks that are in none.
type Container struct {
	// Cgroup is the id of its outermost cgroup, which is how probes know it.
	Cgroup uint64 `json:",omitempty"`
	// Each of these is "" if it is not known. Only Kubernetes gives the last two.
	Name, ID, Image, Pod, Namespace string `json:",omitempty"`
}

// String returns the name that is shown. A name is unique only within its pod, so that comes before it.
func (c Container) String() string {
	switch {
	case c.Name == "":
		return "host"
	case c.Pod == "" && c.Name == "host": // Rows with one name are added up, so it must not share the host's.
		return "/host"
	case c.Pod == "":
		return c.Name
	}
	return c.Namespace + "/" + c.Pod + "/" + c.Name
}

func (Container) frozen() {}
