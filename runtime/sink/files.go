// Package sink sends a run's results where the command line says.
//
// JSON is the session's Printer under -f json. Exporter is the sink for --save: it flattens
// each event once, and hands it to the writers of the file formats. It also serves --metrics.
// The subpackages have the text printer, and one file format each.
//
// The package may import its subpackages, value and everything below value. It must not import
// session, whose interfaces it implements.
package sink

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"

	"gtr/runtime/sink/outfile"
)

// A Config says where results go. The zero Config is text on standard output.
type Config struct {
	// Stdout is nil for the process's own.
	Stdout io.Writer
	// Results names a file to write in place of Stdout.
	Results string
	JSON    bool
	Saves   []string
	Metrics netip.AddrPort
}

// Files are the files and the port that a run's results go to.
type Files struct {
	stdout  io.Writer
	results *outfile.File
	saves   []*save
	metrics *metricsServer
	// finished says that the run has written all that it has, so the files are worth keeping.
	finished bool
}

// Open creates the files and binds the port, so that no run starts whose results would have
// nowhere to go. It does not touch the contents of older files. Close must follow.
func Open(config Config) (f *Files, err error) {
	f = &Files{stdout: config.Stdout}
	if config.Results != "" {
		f.results, err = outfile.Create(config.Results)
	}
	for i := 0; i < len(config.Saves) && err == nil; i++ {
		var s *save
		if s, err = create(config.Saves[i]); err == nil {
			f.saves = append(f.saves, s)
		}
	}
	if config.Metrics.IsValid() && err == nil {
		f.metrics, err = listenForScrapes(config.Metrics)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Results returns where text or JSON is to be written.
func (f *Files) Results() io.Writer {
	switch {
	case f.results != nil:
		return f.results
	case f.stdout != nil:
		return f.stdout
	}
	return os.Stdout
}

// SaveAnything reports whether there is any file to save to.
func (f *Files) SaveAnything() bool { return len(f.saves) > 0 }

// SaveEvents reports whether any of the files holds individual events.
func (f *Files) SaveEvents() bool {
	return slices.ContainsFunc(f.saves, func(s *save) bool { return s.newWriter != nil })
}

// SaveSpans reports whether any of the files is a timeline that gets a slice for each span. None is
// once the script has called output.timeline().
func (f *Files) SaveSpans() bool {
	return slices.ContainsFunc(f.saves, func(s *save) bool { return s.spans })
}

// StacksInPlaceOfText returns the name of the first file that gets the stacks of aggregations, or "" if there is
// none. It also returns "" if the user has asked for the text in a file as well.
func (f *Files) StacksInPlaceOfText() string {
	if i := slices.IndexFunc(f.saves, func(s *save) bool { return s.writeProfiles != nil }); i >= 0 && f.results == nil {
		return f.saves[i].name
	}
	return ""
}

// Close keeps the files that were finished, removes the others, and releases the port.
func (f *Files) Close() (err error) {
	if f.metrics != nil {
		f.metrics.Close()
	}
	saves := f.saves
	if f.results != nil {
		saves = append(saves, &save{files: []*outfile.File{f.results}})
	}
	for _, s := range saves {
		if f.finished && !s.failed {
			err = errors.Join(err, s.keep())
			for _, file := range s.files {
				err = errors.Join(err, file.Close())
			}
		}
		s.discard()
	}
	return err
}
