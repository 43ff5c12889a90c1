package site

import (
	"cmp"
	"fmt"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A userFinder is one pattern for a user program being resolved.
type userFinder struct {
	request
	*userSpace
	program *program
	file    string // as the pattern spells it
	name    string // the rest of the pattern
	match   Match
	added   map[*target.Site]bool
}

func (s *Sites) newUserFinder(r request) (*userFinder, error) {
	f := &userFinder{request: r, userSpace: s.user, added: map[*target.Site]bool{}}
	// A path may have colons in it, and a name of C++ mostly has.
	var failure error
	for at, c := range r.rest {
		if c != ':' || at == 0 || at == len(r.rest)-1 {
			continue
		}
		var err error
		f.file, f.name = r.rest[:at], r.rest[at+1:]
		if f.program, err = f.open(r, f.file); err == nil {
			if _, lack := f.hook(); lack != nil && !r.listing {
				return nil, noMatchError{lack}
			}
			return f, nil
		}
		if failure = cmp.Or(failure, err); !IsNoMatch(err) {
			return nil, err
		}
	}
	if failure == nil && r.listing && !strings.Contains(r.rest, ":") && r.rest != "*" {
		r.rest += ":*"
		return s.newUserFinder(r)
	}
	if failure == nil {
		return nil, r.malformed()
	}
	return nil, failure
}

// intern returns the one Site for a place. complete fills in a new one.
func (f *userFinder) intern(key userKey, name string, complete func(*target.Site)) *target.Site {
	key.everywhere = f.System && f.family != nil
	site := f.program.sites[key]
	if site == nil {
		site = &target.Site{Name: f.siteName(f.kind.entry(), name), Types: f.program.types}
		if !f.listing {
			site.Hook, _ = f.hook()
			f.program.sites[key] = site
		}
		site.Attach = target.Attachment{Path: f.program.KernelPath(), Everywhere: key.everywhere}
		complete(site)
	}
	return site
}

func (f *userFinder) siteName(kind, name string) string {
	return kind + ":" + f.file + ":" + name
}

func (f *userFinder) offsets(addresses ...uint64) (offsets []uint64) {
	for _, address := range addresses {
		offset, _ := f.program.Offset(address)
		offsets = append(offsets, offset)
	}
	return offsets
}

func (f *userFinder) add(site *target.Site) {
	if !f.added[site] {
		f.added[site], f.match.Sites = true, append(f.match.Sites, site)
	}
}

func (f *userFinder) skip(name, reason string) {
	f.match.Skipped = append(f.match.Skipped, Skip{Name: f.siteName(f.kind.name, name), Reason: reason})
}

// notice tells the user something once.
func (f *userFinder) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !f.told[text] && !f.listing {
		f.told[text], f.match.Notices = true, append(f.match.Notices, text)
	}
}

// finish returns the match, or fails if nothing in it can be probed. hint is for
// a pattern that names nothing.
func (f *userFinder) finish(hint func() string) (Match, error) {
	switch {
	case len(f.match.Sites) > 0:
	case len(f.match.Skipped) > 0:
		first := f.match.Skipped[0]
		return Match{}, noMatchError{&diag.Error{Message: fmt.Sprintf("cannot probe %s: %s", first.Name, first.Reason)}}
	default:
		return Match{}, noMatch(f.request, cmp.Or(hint(), fmt.Sprintf("gtr list '%s' shows what there is", f.siteName(f.kind.entry(), "*"))))
	}
	if !f.System && !f.listing && f.program.IsLibrary() {
		const slow = "probes in %s slow every process that uses it"
		if f.isCommand {
			f.notice(slow+"; --no-inherit keeps them to the command", f.program.Path)
		} else if f.family != nil && f.family.forks != nil && f.family.forks.isLikely(f.program, false) {
			f.notice(slow+", since the target may fork; --no-inherit keeps them to the target", f.program.Path)
		}
	}
	f.match.Means = describeUserMeans(f.match.Sites, f.Span)
	return f.match, nil
}

func describeUserMeans(sites []*target.Site, isSpan bool) string {
	means := choose(sites[0].Hook.IsMultiLink(), "multi-uprobes", "uprobes")
	atInstructions, replaced, quicker := 0, 0, ""
	for _, site := range sites {
		if isSpan {
			site = site.Return
		}
		if isUretprobe(site) || site.ExtraUretprobe != nil {
			replaced++
		}
		if site.Code.BeforeReturn {
			atInstructions++
		}
		if site.FasterUretprobe != nil && isSpan {
			quicker = ", or with uretprobes where those can do no harm"
		}
	}
	switch {
	case replaced > 0 && atInstructions > 0:
		return fmt.Sprintf("%s, at the return instructions of %d and with uretprobes for %d", means, atInstructions, replaced) + quicker
	case replaced > 0:
		return means + ", with uretprobes"
	case atInstructions > 0:
		return means + ", at return instructions" + quicker
	}
	return means
}
