package site

import (
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// self resolves self:begin, self:end and self:signal:NAME.
func (s *Sites) self(r request) (Match, error) {
	site := &target.Site{Name: r.String(), Func: r.rest, Hook: target.Self, Args: noArgs}
	switch name, isSignal := strings.CutPrefix(r.rest, "signal:"); {
	case r.rest == "begin":
		site.Moment = target.AtBegin
	case r.rest == "end":
		site.Moment = target.AtEnd
	case !isSignal:
		return Match{}, r.malformed()
	default:
		name = "SIG" + strings.TrimPrefix(name, "SIG")
		if name != "SIGUSR1" && name != "SIGUSR2" {
			return Match{}, &diag.Error{Message: fmt.Sprintf("%s: gtr keeps that signal for itself", r), Hint: "a probe can take SIGUSR1 and SIGUSR2"}
		}
		site.Name, site.Func, site.Attach.Symbol = "self:signal:"+name, "signal", name
	}
	site = s.intern(siteKey{name: site.Name}, func() *target.Site { return site })
	return Match{Sites: []*target.Site{site}, Method: "a run of the program in gtr's own thread"}, nil
}

// A selfRun is the attachment of a program that the kernel runs only when gtr asks it to.
type selfRun struct {
	basicAttachment
	prog    *ebpf.Program
	moment  target.Moment
	signals chan os.Signal
	// served is closed when no signal is being served any more.
	served chan struct{}
}

func (a *attacher) prepareSelf(point Point) (attachment, error) {
	made := selfRun{prog: a.prog, moment: point.Site.Moment, signals: make(chan os.Signal, 1), served: make(chan struct{})}
	if name := point.Site.Attach.Symbol; name != "" {
		signal.Notify(made.signals, unix.SignalNum(name))
	}
	log := a.sites.run.Log.Background()
	go func() {
		defer close(made.served)
		for range made.signals {
			if err := made.run(); err != nil {
				log.Printf("gtr: cannot run %s: %v", point.Site.Name, err)
			}
		}
	}()
	return made, nil
}

func (r selfRun) run() error {
	_, err := r.prog.Run(&ebpf.RunOptions{})
	return err
}

func (r selfRun) Close() error {
	signal.Stop(r.signals)
	close(r.signals)
	<-r.served
	return nil
}

// Fire runs the program once, if its site is that moment of the run.
func (l *Links) Fire(moment target.Moment) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, a := range l.attachments {
		if own, isSelf := a.(selfRun); isSelf && own.moment == moment {
			if err := own.run(); err != nil {
				return fmt.Errorf("cannot run a probe on a self: site: %w", err)
			}
		}
	}
	return nil
}
