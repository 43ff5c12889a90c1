package site

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A userFinder resolves one uprobe: or usdt: pattern in one file.
type userFinder struct {
	request
	*userSpace
	support *support
	program *program
	file    string // as the pattern spells it
	name    string // the rest of the pattern
	match   Match
	added   map[*target.Site]bool
}

// inEachFile resolves a pattern in each file that its FILE stands for, and joins the matches.
// If the pattern matches in one file, a file in which it does not is skipped.
func (s *Sites) inEachFile(r request, resolve func(*userFinder) (Match, error)) (Match, error) {
	pattern, programs, err := s.splitUserPattern(r)
	if err != nil {
		return Match{}, err
	}
	if r.listing { // the copies would only repeat the names
		programs = programs[:1]
	}
	var all Match
	var failure error
	for i, p := range programs {
		f := pattern
		f.program, f.added = p, map[*target.Site]bool{}
		if text := fmt.Sprintf("FILE %s is %s", f.file, p); !r.listing && !f.told[text] {
			f.told[text] = true
			s.run.Log.Detail("%s", text)
		}
		match, err := resolve(&f)
		if err != nil && i == 0 && !IsNoMatch(err) {
			return Match{}, err
		} else if err != nil {
			failure = cmp.Or(failure, err)
			if len(programs) > 1 {
				match.Skipped = []Skip{{Name: fmt.Sprintf("%s (%s)", r, p), Reason: messageOf(err)}}
			}
		}
		all.Sites, all.Named = append(all.Sites, match.Sites...), append(all.Named, match.Named...)
		all.Skipped, all.Notices = append(all.Skipped, match.Skipped...), append(all.Notices, match.Notices...)
	}
	if len(all.Sites) == 0 {
		return Match{}, failure
	}
	if isBareName(pattern.file) && !r.listing {
		s.user.unprobed.expect(pattern.file, programs)
	}
	all.Method = describeUserMeans(all.Sites, r.Span)
	return all, nil
}

// messageOf returns an error's text without its hint.
func messageOf(err error) string {
	if problem, is := errors.AsType[*diag.Error](err); is {
		return problem.Message
	}
	return err.Error()
}

// splitUserPattern finds where FILE ends. It returns a finder that has no program yet, and the
// programs that FILE stands for.
func (s *Sites) splitUserPattern(r request) (userFinder, []*program, error) {
	f := userFinder{request: r, userSpace: s.user, support: &s.support}
	// Both a path and a C++ name may contain colons, so each colon is tried in turn.
	var failure error
	for at, c := range r.rest {
		if c != ':' || at == 0 || at == len(r.rest)-1 {
			continue
		}
		f.file, f.name = r.rest[:at], r.rest[at+1:]
		programs, err := f.open(r, f.file)
		if err == nil {
			if _, lack := f.hook(); lack != nil && !r.listing {
				return f, nil, noMatchBecause(lack)
			}
			return f, programs, nil
		}
		if failure = cmp.Or(failure, err); !IsNoMatch(err) {
			return f, nil, err
		}
	}
	if failure == nil && r.listing && !strings.Contains(r.rest, ":") && r.rest != "*" {
		r.rest += ":*"
		return s.splitUserPattern(r)
	}
	if failure == nil {
		return f, nil, r.malformed()
	}
	return f, nil, failure
}

// intern returns the Site for a place, so that each place has only one. If the Site is new, it
// calls complete to fill it in.
func (f *userFinder) intern(key userKey, name string, complete func(*target.Site)) *target.Site {
	key.everywhere = f.System && f.family != nil
	site := f.program.sites[key]
	if site == nil {
		site = &target.Site{Name: f.siteName(f.kind.entry(), name), Types: programTypes{f.userSpace, f.program}}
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

// notice adds a notice to the match, unless the same text has been given before.
func (f *userFinder) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !f.told[text] && !f.listing {
		f.told[text], f.match.Notices = true, append(f.match.Notices, text)
	}
}

// finish returns the match, or fails if nothing in it can be probed. hint gives the
// advice for a pattern that matches nothing at all.
func (f *userFinder) finish(hint func() string) (Match, error) {
	switch {
	case len(f.match.Sites) > 0:
	case len(f.match.Skipped) > 0:
		first := f.match.Skipped[0]
		return Match{}, noMatchBecause(&diag.Error{Message: fmt.Sprintf("cannot probe %s: %s", first.Name, first.Reason)})
	default:
		return Match{}, noMatch(f.request, func() string {
			return cmp.Or(hint(), fmt.Sprintf("gtr list '%s' shows what there is", f.siteName(f.kind.entry(), "*")))
		})
	}
	if !f.System && !f.listing && f.program.IsLibrary() {
		const slow = "probes in %s slow every process that uses it"
		if f.isCommand {
			f.notice(slow+"; --no-inherit keeps them to the command", f.program.Path)
		} else if f.family != nil && f.family.forks != nil && f.family.forks.isLikely(f.program, false) {
			f.notice(slow+", since the target may fork; --no-inherit keeps them to the target", f.program.Path)
		}
	}
	return f.match, nil
}

// describeUserMeans says, for -v, how some sites are probed.
func describeUserMeans(sites []*target.Site, isSpan bool) string {
	means := choose(sites[0].Hook.IsMultiLink(), "multi-uprobes", "uprobes")
	atInstructions, replaced := 0, 0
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
			return means // the compiler has yet to choose, and logAttached will tell
		}
	}
	switch {
	case replaced > 0 && atInstructions > 0:
		return fmt.Sprintf("%s, at the return instructions of %d and with uretprobes for %d", means, atInstructions, replaced)
	case replaced > 0:
		return means + ", with uretprobes"
	case atInstructions > 0:
		return means + ", at return instructions"
	}
	return means
}
