package site

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/binary/usdt"
	"gtr/runtime/internal/wildcard"
)

// usdtProbes resolves usdt:FILE:PROVIDER:NAME. The provider may be left out.
func (s *Sites) usdtProbes(r request) (Match, error) {
	return s.inMatchingFiles(r, (*userFinder).findUSDT)
}

func (f *userFinder) findUSDT() (Match, error) {
	provider, name, hasProvider := strings.Cut(f.name, ":")
	if !hasProvider {
		provider, name = "*", provider
	}
	probes, err := usdt.Probes(f.program.Binary)
	if err != nil {
		return Match{}, &diag.Error{Message: fmt.Sprintf("%s: cannot use %s: %v", f.request, f.program.Path, err)}
	}
	// DTrace's manuals write gc-start for a probe that the ELF notes call gc__start.
	dashed := strings.NewReplacer("__", "-")
	var names, bare []string
	for _, p := range probes {
		names, bare = append(names, p.Provider+":"+p.Name), append(bare, p.Name)
		if wildcard.Matches(provider, p.Provider) && (wildcard.Matches(name, p.Name) || wildcard.Matches(name, dashed.Replace(p.Name))) {
			f.addUSDT(p)
		}
	}
	if !wildcard.In(f.name) {
		f.match.Named = f.match.Sites
	}
	return f.finish(func() string {
		if len(probes) == 0 {
			return f.program.Path + " has no USDT probes"
		}
		prefix := f.siteName("usdt", "")
		if !hasProvider {
			return cmp.Or(suggest(prefix, name, bare), suggest(prefix, name, names))
		}
		return cmp.Or(suggest(prefix, f.name, names), suggest(prefix, name, names))
	})
}

func (f *userFinder) addUSDT(p usdt.Probe) {
	b, name := f.program.Binary, p.Provider+":"+p.Name
	semaphore, inFile := b.Offset(p.Semaphore)
	switch {
	case !probepoint.IsNop(b, p.Address):
		f.skip(name, "its note does not lead to a no-op in the code")
		return
	case p.Semaphore == 0:
		semaphore = 0
	case !inFile || semaphore%2 != 0:
		f.skip(name, "its semaphore is not in the file's data, where the kernel could raise it")
		return
	}
	if usdt.SharesPage(b, p) {
		f.notice("the kernel cannot raise the semaphores of %s in a process that starts from now on, so probes that test one will not fire there; "+
			"start it first and use -p, or link it with -z separate-loadable-segments", b.Path)
	}
	f.add(f.intern(userKey{what: "usdt:" + name, address: p.Address}, name, func(site *target.Site) {
		around, _ := b.Extent(p.Address)
		site.Code.AtEntry = around.Address == p.Address && !b.HasFrame(p.Address)
		if !f.listing && probepoint.HasLongNopAfter(b, p.Address) && f.support.uprobeCalls() {
			p.Address++
		}
		site.Func, site.Attach.Offsets, site.Attach.Semaphore = p.Name, f.offsets(p.Address), semaphore
		site.Args = sync.OnceValue(func() []target.Arg { return p.Args(b.Arch, b) })
	}))
}
