package site

// This file finds a uprobe's FILE in the containers or units that are chosen by name.

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/tracee"
)

// viewsOf returns the view of one process in each of the selected subtrees that has any.
func viewsOf(selection *tracee.Cgroup) (views []*locate.View) {
	for _, threads := range selection.ThreadsOfEach() {
		for _, tid := range threads {
			if view, _ := mapwatch.ViewOf(tid); view != nil {
				views = append(views, view)
				break
			}
		}
	}
	return views
}

// checkSomeContainerRuns keeps a bare name from being taken for the host's file, which no container would use.
func (u *userSpace) checkSomeContainerRuns(r request, name string) error {
	selection := u.target.Cgroup.Selection()
	if u.view(); selection == nil || u.selected != nil || !selection.Selector.NamesContainers() || strings.Contains(name, "/") {
		return nil
	}
	return &diag.Error{
		Message: fmt.Sprintf("%s: nothing matches %s now, so there is nowhere to look for %s", r, selection.Selector, name),
		Hint:    "start one such container first, and later ones from the same image are traced too; or give the file's path on the host",
	}
}

// addSelectedCopies adds the file that a name stands for in each selected subtree after the first.
func (u *userSpace) addSelectedCopies(programs []*program, name string) []*program {
	for _, view := range u.selected[min(1, len(u.selected)):] {
		file, err := view.Find(name)
		if err != nil {
			continue
		}
		if file.Arch == nil || file.Arch.Name != runtime.GOARCH {
			_ = file.Close()
		} else if p := u.adopt(file); !slices.Contains(programs, p) {
			programs = append(programs, p)
		}
	}
	return programs
}
