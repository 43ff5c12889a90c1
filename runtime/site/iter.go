package site

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/netns"
)

// IterNames returns what may follow "iter:".
func IterNames() []string { return []string{"task", "task_file", "task_vma", "tcp", "udp", "unix"} }

func iteratesSockets(name string) bool { return !strings.HasPrefix(name, "task") }

// iterContext returns the struct that the kernel passes to an iterator's programs, or nil.
func (s *Sites) iterContext(name string) btf.Type {
	context, _ := target.ParseType(withoutSuggestions{s.kernel.Target().Types}, "struct bpf_iter__"+name)
	return context
}

func (s *Sites) presentIters() []string {
	return slices.DeleteFunc(IterNames(), func(name string) bool { return s.iterContext(name) == nil })
}

// iters resolves iter:OBJECT.
func (s *Sites) iters(r request) (Match, error) {
	if err := s.kernel.CheckTypes(); err != nil {
		return Match{}, err
	}
	match, names := Match{Method: "BPF iterators"}, s.presentIters()
	for _, name := range names {
		if wildcard.Matches(r.rest, name) {
			match.Sites = append(match.Sites, s.iterSite(name))
		}
	}
	if len(match.Sites) == 0 {
		return Match{}, noMatch(r, func() string {
			return cmp.Or(suggest("iter:", r.rest, names), "this kernel has "+strings.Join(names, ", "))
		})
	}
	return match, nil
}

func (s *Sites) iterSite(name string) *target.Site {
	return s.intern(siteKey{name: "iter:" + name}, func() *target.Site {
		site := &target.Site{Name: "iter:" + name, Func: name, Hook: target.Iter, Args: sync.OnceValue(func() []target.Arg { return s.iterArgs(name) })}
		if iteratesSockets(name) {
			site.Owners = s.iterSite("task_file")
		}
		return site
	})
}

// iterArgs returns the members of an iterator's context from its object on. Each kind of socket has
// its own name and type there, so sk is added as one name for all of them.
func (s *Sites) iterArgs(name string) (args []target.Arg) {
	for _, m := range types.Members(s.iterContext(name)) {
		if offset := int64(m.Offset.Bytes()); offset >= target.IterObject {
			args = append(args, target.Arg{Name: m.Name, Type: m.Type, Loc: target.Context(offset)})
		}
	}
	if sock, err := target.ParseType(s.kernel.Target().Types, "struct sock *"); err == nil && iteratesSockets(name) {
		args = slices.Insert(args, 0, target.Arg{Name: "sk", Type: sock, Loc: target.Context(target.IterObject)})
	}
	return args
}

func prepareIter(spec *ebpf.ProgramSpec, site *target.Site) {
	spec.AttachType, spec.AttachTo = ebpf.AttachTraceIter, site.Func
}

// An iterLink is the attachment of an iterator. Its program runs only while gtr reads from it.
type iterLink struct {
	basicAttachment
	*link.Iter
	site *target.Site
}

func (a *attacher) linkIter(point Point) (attachment, error) {
	made, err := link.AttachIter(link.IterOptions{Program: a.prog})
	return iterLink{Iter: made, site: point.Site}, err
}

// Iterate runs an iterator's program for each of the objects. It calls wait whenever the program
// asks for time to have its records read.
func (l *Links) Iterate(wait func()) (err error) {
	l.mutex.Lock()
	attachments := slices.Clone(l.attachments)
	l.mutex.Unlock()
	for _, a := range attachments {
		iter, isIter := a.(iterLink)
		if !isIter {
			continue
		}
		run := func() error { return iter.run(wait) }
		// The kernel gives only the sockets of the reader's network namespace.
		if iter.site.Owners != nil {
			err = netns.Each(run)
		} else {
			err = run()
		}
		if err != nil {
			return fmt.Errorf("cannot run %s: %w", iter.site.Name, err)
		}
	}
	return nil
}

func (l iterLink) run(wait func()) error {
	objects, err := l.Open()
	if err != nil {
		return err
	}
	defer func() { _ = objects.Close() }()
	// The programs write nothing, so one read goes through all objects, unless a program asks to wait.
	for {
		if _, err = io.ReadAll(objects); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		wait()
	}
}
