package site

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/mapwatch"
)

// inMatchingFiles is inEachFile for a FILE that may be left out or have a wildcard. The sites are named by the paths
// that it stands for.
func (s *Sites) inMatchingFiles(r request, resolve func(*userFinder) (Match, error)) (Match, error) {
	file, name, hasName := strings.Cut(r.rest, ":")
	if !hasName || file != "" && !wildcard.In(file) {
		return s.inEachFile(r, resolve)
	}
	if file == "" {
		if s.user.target.Program() == "" {
			return Match{}, r.malformed().WithHint("FILE may be left out only if there is a command or -p")
		}
		r.rest = s.user.target.Program() + ":" + name
		return s.inEachFile(r, resolve)
	}
	var all Match
	added := map[*target.Site]bool{}
	for _, path := range s.user.pathsMatching(file) {
		inFile := r
		inFile.rest = path + ":" + name
		// Most files lack the name, and some are not programs at all.
		match, _ := s.inEachFile(inFile, resolve)
		for _, site := range match.Sites {
			if !added[site] { // Several paths may lead to one file.
				added[site], all.Sites = true, append(all.Sites, site)
			}
		}
		all.Skipped, all.Notices = append(all.Skipped, match.Skipped...), append(all.Notices, match.Notices...)
		all.Method = cmp.Or(all.Method, match.Method)
	}
	if len(all.Sites) == 0 {
		return Match{}, noMatchBecause(&diag.Error{
			Message: fmt.Sprintf("no site matches %q", r),
			Hint:    "a FILE with a wildcard stands for the paths that it matches, or with no slash for the files that are in use",
		})
	}
	return all, nil
}

// pathsMatching returns the files that a pattern with a slash matches. For one with none, it returns those with a
// matching name that a process in scope has mapped, or that the command will load.
func (u *userSpace) pathsMatching(pattern string) (paths []string) {
	if !isBareName(pattern) {
		paths, _ = filepath.Glob(pattern) // A bad pattern matches nothing.
		for i, path := range paths {
			if strings.HasPrefix(pattern, "./") && !strings.HasPrefix(path, "./") {
				paths[i] = "./" + path
			}
		}
		return paths
	}
	if u.target.IsHeld() {
		paths = append([]string{u.target.Program()}, u.view().Libraries()...)
	} else {
		paths = u.mappedPaths()
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !wildcard.Matches(pattern, filepath.Base(path)) })
}

// mappedPaths returns a path in the target's view for each file that a process in scope has mapped.
func (u *userSpace) mappedPaths() (paths []string) {
	seen := map[locate.ID]bool{}
	for _, pid := range mapwatch.Tasks(u.target) {
		view, listed := mapwatch.ViewOf(pid)
		if view == nil {
			continue
		}
		for _, m := range view.Mappings() {
			switch {
			case seen[m.ID]:
			case pid == u.target.PID() || u.inodeAt(m.Path) == m.ID.Inode:
				paths = append(paths, m.Path)
			default:
				paths = append(paths, fmt.Sprintf("/proc/%d/root%s", listed, m.Path))
			}
			seen[m.ID] = true
		}
		_ = view.Close()
	}
	return paths
}
