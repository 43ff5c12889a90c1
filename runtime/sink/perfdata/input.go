package perfdata

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// An Input is the files of a recording. Most recordings are one file, but perf record --threads
// and --kcore write a folder.
type Input struct {
	Main *io.SectionReader
	// Parts has the samples of --threads, in one file for each of the kernel's buffers.
	Parts []*io.SectionReader
	// Kallsyms is the copy of /proc/kallsyms that --kcore makes.
	Kallsyms string

	opened []*os.File
}

// OpenInput returns the recording in a file, a folder or a pipe, which the caller still has to close.
// A recording is read twice, so a pipe is first copied to a temporary file, by spool.
func OpenInput(file *os.File, spool func(to io.Writer, pipe *os.File) error) (in Input, err error) {
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		in.Main = io.NewSectionReader(file, 0, info.Size())
	case info.IsDir():
		err = in.openFolder(file.Name())
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0:
		err = errors.New("it is a terminal or another device")
	default:
		err = in.copyPipe(file, spool)
	}
	if err != nil {
		in.Close()
	}
	return in, err
}

func (in *Input) copyPipe(pipe *os.File, spool func(io.Writer, *os.File) error) error {
	file, err := os.CreateTemp("", "gtr-replay")
	if err != nil {
		return err
	}
	in.opened = append(in.opened, file)
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	if err := spool(file, pipe); err != nil {
		return fmt.Errorf("copying it to %s: %w", os.TempDir(), err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	in.Main = io.NewSectionReader(file, 0, size)
	return err
}

func (in *Input) openFolder(path string) (err error) {
	if in.Main, err = in.open(filepath.Join(path, "data")); errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is a folder that perf record did not write, since it has no file named data")
	} else if err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(path), "data.[0-9]*") // The pattern is valid.
	for i := range names {
		part, err := in.open(filepath.Join(path, fmt.Sprint("data.", i)))
		if err != nil {
			return err
		}
		in.Parts = append(in.Parts, part)
	}
	symbols, err := in.open(filepath.Join(path, "kcore_dir", "kallsyms"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(symbols, maxSection))
	in.Kallsyms = string(text)
	return err
}

func (in *Input) open(path string) (*io.SectionReader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in.opened = append(in.opened, file)
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// Close closes the files that OpenInput opened.
func (in *Input) Close() {
	for _, file := range in.opened {
		_ = file.Close() // They were only read.
	}
}
