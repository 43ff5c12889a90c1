package site

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Complete returns the completions of a partly typed site. Each goes no further than the next colon, so that the
// user chooses one part at a time.
func (s *Sites) Complete(start string) []string {
	var names []string
	switch kind, rest, hasKind := strings.Cut(start, ":"); {
	case !hasKind:
		for _, k := range kinds() {
			names = append(names, k.name+":")
		}
	case slices.Contains([]string{"uprobe", "uretprobe", "usdt"}, kind) && !strings.Contains(rest, ":"):
		paths, _ := filepath.Glob(rest + "*") // A malformed pattern has no completions.
		for _, path := range paths {
			info, err := os.Stat(path)
			if strings.HasPrefix(rest, "./") {
				path = "./" + path
			}
			names = append(names, kind+":"+path+choose(err == nil && info.IsDir(), "/", ":"))
		}
	default:
		pattern := start + "*"
		if kind == "tracepoint" && !strings.Contains(rest, ":") || kind == "usdt" && strings.Count(rest, ":") == 1 {
			pattern += ":*"
		}
		sites, _ := s.List(pattern) // If listing fails, there is nothing to offer.
		for _, site := range sites {
			names = append(names, asTyped(site.Name, start))
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, start) })
	for i, name := range names {
		if colon := strings.IndexByte(name[len(start):], ':'); colon >= 0 {
			names[i] = name[:len(start)+colon+1]
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// asTyped replaces the file in a user site's name with the spelling that the user has typed. If that is "libc", for
// example, the completion must say "libc" and not the library's full path.
func asTyped(name, start string) string {
	named, typed := strings.SplitN(name, ":", 3), strings.SplitN(start, ":", 3)
	if strings.HasPrefix(name, "u") && len(named) == 3 && len(typed) == 3 {
		return typed[0] + ":" + typed[1] + ":" + named[2]
	}
	return name
}
