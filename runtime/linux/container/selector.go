package container

import (
	"path"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/internal/wildcard"
)

// A Selector has the patterns of --container, --pod and --unit. A cgroup is selected if it matches a pattern in
// each of the lists that have any.
type Selector struct{ Containers, Pods, Units []string }

// IsEmpty reports whether there is no pattern.
func (s Selector) IsEmpty() bool { return !s.NamesContainers() && s.Units == nil }

// NamesContainers reports whether it selects only containers.
func (s Selector) NamesContainers() bool { return s.Containers != nil || s.Pods != nil }

// needsNames reports whether a container's id alone cannot tell if it is selected.
func (s Selector) needsNames() bool {
	return s.Pods != nil || slices.ContainsFunc(s.Containers, func(p string) bool { return !isIDPrefix(p) })
}

func (s Selector) takesWholePods() bool {
	return s.Pods != nil && s.Containers == nil && s.Units == nil
}

// String gives the flags as they were typed.
func (s Selector) String() string {
	var words []string
	for i, patterns := range [][]string{s.Containers, s.Pods, s.Units} {
		for _, pattern := range patterns {
			words = append(words, []string{"--container", "--pod", "--unit"}[i], pattern)
		}
	}
	return strings.Join(words, " ")
}

func (s Selector) selects(c Cgroup) bool {
	passes := func(patterns []string, matches func(pattern string) bool) bool {
		return patterns == nil || slices.ContainsFunc(patterns, matches)
	}
	return !s.IsEmpty() &&
		passes(s.Containers, func(pattern string) bool { return matchesContainer(pattern, c.Container) }) &&
		passes(s.Pods, func(pattern string) bool { return matchesPod(pattern, c.Container) }) &&
		passes(s.unitFolders(), func(pattern string) bool {
			return slices.ContainsFunc(strings.Split(c.Path, "/"), func(name string) bool { return wildcard.Matches(pattern, name) })
		})
}

// isIDPrefix keeps a short name such as "db" from also selecting the container whose id starts with it.
func isIDPrefix(pattern string) bool { return len(pattern) >= 6 && isHex(pattern) }

func matchesContainer(pattern string, c capture.Container) bool {
	switch {
	case c.Cgroup == 0:
		return false
	case strings.Contains(pattern, "/"):
		return wildcard.Matches(pattern, c.String()) || wildcard.Matches(pattern, c.Pod+"/"+c.Name)
	}
	return wildcard.Matches(pattern, c.Name) || isIDPrefix(pattern) && isID(c.ID) && strings.HasPrefix(c.ID, pattern)
}

func matchesPod(pattern string, c capture.Container) bool {
	if strings.Contains(pattern, "/") {
		return c.Pod != "" && wildcard.Matches(pattern, c.Namespace+"/"+c.Pod)
	}
	return c.Pod != "" && wildcard.Matches(pattern, c.Pod)
}

// unitFolders returns patterns for the names of the units' cgroups. As for systemctl, a unit with no type is a service.
func (s Selector) unitFolders() (patterns []string) {
	for _, unit := range s.Units {
		if !slices.Contains([]string{".service", ".scope", ".slice", ".socket", ".mount", ".swap", ".*"}, path.Ext(unit)) {
			unit += ".service"
		}
		// systemd puts _ before a name that could be taken for one of a cgroup's own files, such as cpu.service.
		patterns = append(patterns, unit, "_"+unit)
	}
	return patterns
}

// InKernel returns the patterns by which the kernel can select a cgroup without waiting for the host. systemd and
// crun start a program too soon after its cgroup for that.
func (s Selector) InKernel() *object.Selection {
	selection := &object.Selection{}
	if !s.NamesContainers() {
		selection.Units = s.unitFolders()
	} else if s.Pods == nil && s.Units == nil {
		for _, pattern := range s.Containers {
			selection.Containers = append(selection.Containers, defaultFolders(pattern)...)
		}
	}
	return selection
}
