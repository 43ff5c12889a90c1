package sink

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/internal/loss"
	"gtr/runtime/sink/ctf"
	"gtr/runtime/sink/flame"
	"gtr/runtime/sink/folded"
	"gtr/runtime/sink/outfile"
	"gtr/runtime/sink/perfetto"
	"gtr/runtime/sink/pprof"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/event"
)

// A format is what --save can write. It has either newWriter or writeProfiles.
type format struct {
	extension string
	// members are the files in it, if it is a folder.
	members []string
	// seeks says that it cannot go to a pipe, and spans that it holds spans.
	seeks, spans  bool
	newWriter     func(files []*outfile.File, run Run) eventWriter
	writeProfiles func(w io.Writer, run Run, end int64, profiles []*trace.Profile) error
}

// An eventWriter takes events as they come. Its begin may be nil.
type eventWriter struct {
	begin func(time int64, target int)
	write func(e *event.Event, flat *trace.Record) error
	flush func() error
	close func(end int64, losses loss.List) error
	// timeline is nil unless the format is one that a script can fill.
	timeline *perfetto.Writer
}

func formats() []format {
	return []format{
		{extension: ".data", seeks: true, newWriter: newPerfDataWriter},
		{extension: ".ctf", members: []string{ctf.MetadataFile, ctf.StreamFile}, newWriter: newCTFWriter},
		{extension: ".pftrace", spans: true, newWriter: newPerfettoWriter},
		{extension: ".pprof", writeProfiles: func(w io.Writer, run Run, end int64, profiles []*trace.Profile) error {
			return pprof.Write(w, run.Info, end, profiles)
		}},
		{extension: ".folded", writeProfiles: func(w io.Writer, _ Run, _ int64, profiles []*trace.Profile) error {
			return folded.Write(w, profiles)
		}},
		{extension: ".svg", writeProfiles: func(w io.Writer, run Run, _ int64, profiles []*trace.Profile) error {
			return flame.Write(w, titleOf(run, profiles), profiles)
		}},
	}
}

func newPerfDataWriter(files []*outfile.File, run Run) eventWriter {
	r := recording.NewRecorder(files[0], run.Info, run.Machine)
	return eventWriter{begin: r.Begin, write: r.Record, flush: r.Flush, close: r.Close}
}

func newCTFWriter(files []*outfile.File, run Run) eventWriter {
	w := ctf.NewWriter(files[0], files[1], run.Info)
	return eventWriter{
		write: func(_ *event.Event, flat *trace.Record) error { return w.Write(flat) },
		flush: w.Flush,
		close: func(_ int64, losses loss.List) error { return w.Close(losses.ByCause()[object.Events]) },
	}
}

func newPerfettoWriter(files []*outfile.File, run Run) eventWriter {
	w := perfetto.NewWriter(files[0], run.Info)
	return eventWriter{
		write:    func(_ *event.Event, flat *trace.Record) error { return w.Write(flat) },
		flush:    w.Flush,
		close:    func(int64, loss.List) error { return w.Close() },
		timeline: w,
	}
}

// titleOf says what a flame graph shows, of which command or process, and on which machine.
func titleOf(run Run, profiles []*trace.Profile) string {
	title := "Stacks"
	if len(profiles) == 1 {
		title = profiles[0].Name
	}
	// The command follows "--" in the command line of gtr, or of perf for one of its recordings.
	if i := slices.Index(run.Info.Command, "--"); i >= 0 {
		title += fmt.Sprintf(" of %.100s", strings.Join(run.Info.Command[i+1:], " "))
	} else if run.TargetName != "" {
		title += fmt.Sprintf(" of %s (process %d)", run.TargetName, run.TargetPID)
	}
	return title + " on " + run.Info.Host
}

func formatOf(name string) (format, error) {
	var extensions []string
	for _, f := range formats() {
		if extensions = append(extensions, f.extension); strings.HasSuffix(filepath.Clean(name), f.extension) {
			return f, nil
		}
	}
	return format{}, errors.New("a name that ends in " + diag.List(extensions, "or"))
}

// CheckName returns nil if a name has the extension of a format. Otherwise the error says what is wanted.
func CheckName(name string) error {
	_, err := formatOf(name)
	return err
}

// A save is one file or folder being written.
type save struct {
	format
	name   string
	files  []*outfile.File
	folder *outfile.Folder
	writer eventWriter
	// failed says that a write has failed, and that the error has been reported.
	failed bool
	// hasRecords says that it has been given an event, a span or a sample.
	hasRecords bool
}

func create(name string) (s *save, err error) {
	s = &save{name: name}
	if s.format, err = formatOf(name); err != nil {
		return nil, err
	}
	if s.members != nil {
		if s.folder, err = outfile.CreateFolder(name, s.members...); err != nil {
			return nil, err
		}
		s.files = s.folder.Files
		return s, nil
	}
	file, err := outfile.Create(name)
	if err != nil {
		return nil, err
	}
	if s.files = []*outfile.File{file}; s.seeks && !file.Seekable() {
		file.Discard()
		return nil, fmt.Errorf("cannot write %s: a perf.data file cannot be a pipe or a device", name)
	}
	return s, nil
}

// firstError returns err only if it is the save's first. After a full disk, every later write fails too.
func (s *save) firstError(err error) error {
	if err == nil || s.failed {
		return nil
	}
	s.failed = true
	return err
}

func (s *save) discard() {
	if s.folder != nil {
		s.folder.Discard()
	} else {
		s.files[0].Discard()
	}
}

func (s *save) keep() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Keep())
	}
	return err
}
