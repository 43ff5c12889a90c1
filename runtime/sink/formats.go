package sink

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/session"
	"gtr/runtime/sink/ctf"
	"gtr/runtime/sink/flame"
	"gtr/runtime/sink/folded"
	"gtr/runtime/sink/outfile"
	"gtr/runtime/sink/perfetto"
	"gtr/runtime/sink/pprof"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
)

// A format is what --save can write. It either streams records or draws profiles at the end.
type format struct {
	ending  string
	members []string // if it is a folder
	seeks   bool
	spans   bool
	stream  func(files []*outfile.File, scene Scene) stream
	draw    func(w io.Writer, scene Scene, end int64, profiles []*trace.Profile) error
}

// A stream takes records as they come. Its begin may be nil.
type stream struct {
	begin func(time int64, target int)
	write func(e *session.Event, flat *trace.Record) error
	flush func() error
	close func(end int64, losses []session.Loss) error
}

func formats() []format {
	return []format{
		{ending: ".data", seeks: true, stream: streamPerfData},
		{ending: ".ctf", members: []string{ctf.MetadataFile, ctf.StreamFile}, stream: streamCTF},
		{ending: ".pftrace", spans: true, stream: streamPerfetto},
		{ending: ".pprof", draw: func(w io.Writer, scene Scene, end int64, profiles []*trace.Profile) error {
			return pprof.Write(w, scene.Run, end, profiles)
		}},
		{ending: ".folded", draw: func(w io.Writer, _ Scene, _ int64, profiles []*trace.Profile) error {
			return folded.Write(w, profiles)
		}},
		{ending: ".svg", draw: func(w io.Writer, scene Scene, _ int64, profiles []*trace.Profile) error {
			return flame.Write(w, titleOf(scene.Run, profiles), profiles)
		}},
	}
}

func streamPerfData(files []*outfile.File, scene Scene) stream {
	r := recording.NewRecorder(files[0], scene.Run, scene.Machine)
	return stream{r.Begin, r.Record, r.Flush, r.Close}
}

func streamCTF(files []*outfile.File, scene Scene) stream {
	w := ctf.NewWriter(files[0], files[1], scene.Run)
	return stream{
		write: func(_ *session.Event, flat *trace.Record) error { return w.Write(flat) },
		flush: w.Flush,
		close: func(_ int64, losses []session.Loss) error { return w.Close(session.ByCause(losses)[object.Events]) },
	}
}

func streamPerfetto(files []*outfile.File, scene Scene) stream {
	w := perfetto.NewWriter(files[0], scene.Run)
	return stream{
		write: func(_ *session.Event, flat *trace.Record) error { return w.Write(flat) },
		flush: w.Flush,
		close: func(int64, []session.Loss) error { return w.Flush() },
	}
}

func titleOf(run trace.Run, profiles []*trace.Profile) string {
	if len(profiles) == 1 {
		return profiles[0].Name + " on " + run.Host
	}
	return "Stacks on " + run.Host
}

func formatOf(name string) (format, error) {
	var endings []string
	for _, f := range formats() {
		if endings = append(endings, f.ending); strings.HasSuffix(filepath.Clean(name), f.ending) {
			return f, nil
		}
	}
	return format{}, errors.New("a name that ends in " + diag.List(endings, "or"))
}

// CheckName returns nil for a name that can be saved to, and else what is wanted.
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
	to     stream
	failed bool // and that was reported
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

// once returns only a save's first error: a full disk fails every later write too.
func (s *save) once(err error) error {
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
