package vm

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"
	"syscall"
)

// A file is an open stream with buffers, like C's FILE.
type file struct {
	name    string
	source  io.Reader // nil unless it is open for reading
	sink    io.Writer // likewise for writing
	seeker  io.Seeker // nil if it has no position
	handle  *os.File  // nil for a standard stream, which stays open
	command *command  // for io.popen, the process at the other end

	closed    bool
	buffering string // "full", "line" or "no"
	reader    *bufio.Reader
	writer    *bufio.Writer
}

// openFlags returns the flags for one of fopen's modes.
func openFlags(mode string) (flags int, ok bool) {
	flags, ok = map[string]int{
		"r": os.O_RDONLY, "w": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, "a": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
		"r+": os.O_RDWR, "w+": os.O_RDWR | os.O_CREATE | os.O_TRUNC, "a+": os.O_RDWR | os.O_CREATE | os.O_APPEND,
	}[strings.TrimRight(mode, "b")]
	return flags, ok
}

func (v *VM) newFile(handle *os.File, flags int) *file {
	f := &file{name: handle.Name(), handle: handle, seeker: handle, buffering: "full"}
	if flags&os.O_WRONLY == 0 {
		f.source = &interruptibleReader{vm: v, from: handle}
	}
	if flags&(os.O_WRONLY|os.O_RDWR) != 0 {
		f.sink = interruptibleWriter{v, handle}
	}
	return f
}

// input returns the file's reader, after writing out what is buffered.
func (f *file) input() (*bufio.Reader, error) {
	if f.source == nil {
		return nil, syscall.EBADF
	}
	if f.reader == nil {
		f.reader = bufio.NewReader(f.source)
	}
	return f.reader, f.flush()
}

func (f *file) write(text string) error {
	if f.sink == nil {
		return syscall.EBADF
	}
	// Move the file's position back over the bytes that were buffered but not yet read, so that
	// the write goes where the script expects.
	if f.reader != nil && f.reader.Buffered() > 0 {
		if _, err := f.seek(0, io.SeekCurrent); err != nil {
			return err
		}
	}
	if f.writer == nil {
		f.writer = bufio.NewWriter(f.sink)
	}
	_, err := f.writer.WriteString(text)
	if err != nil || f.buffering == "no" || f.buffering == "line" && strings.Contains(text, "\n") {
		return f.flush()
	}
	return nil
}

// flush reports a failed write once, and drops what could not be written, as C does.
func (f *file) flush() error {
	if f.writer == nil {
		return nil
	}
	defer f.writer.Reset(f.sink)
	return f.writer.Flush()
}

func (f *file) seek(offset int64, whence int) (int64, error) {
	if f.seeker == nil {
		return 0, syscall.ESPIPE
	}
	if err := f.flush(); err != nil {
		return 0, err
	}
	if f.reader != nil && whence == io.SeekCurrent {
		offset -= int64(f.reader.Buffered())
	}
	position, err := f.seeker.Seek(offset, whence)
	if err == nil && f.reader != nil {
		f.reader.Reset(f.source)
	}
	return position, err
}

// close closes the file. If it came from io.popen, close also waits for the command.
func (f *file) close() error {
	f.closed = true
	err := cmp.Or(f.flush(), f.handle.Close())
	if f.command != nil {
		return cmp.Or(err, f.command.wait())
	}
	return err
}

// readNumeral reads the longest text that could start a Lua numeral, for file:read("n").
func readNumeral(reader *bufio.Reader) string {
	const longest, decimal = 200, "0123456789"
	var text []byte
	accept := func(set string) bool {
		next, err := reader.Peek(1)
		if err != nil || len(text) > longest || strings.IndexByte(set, next[0]) < 0 {
			return false
		}
		text = append(text, next[0])
		_, _ = reader.Discard(1)
		return true
	}
	run := func(set string) (found bool) {
		for accept(set) {
			found = true
		}
		return found
	}
	for accept(" \t\n\v\f\r") {
		text = text[:0]
	}
	accept("+-")
	digits, exponent := decimal, "eE"
	found := accept("0")
	if found && accept("xX") {
		digits, exponent, found = decimal+"abcdefABCDEF", "pP", false
	}
	found = run(digits) || found
	found = accept(".") && run(digits) || found
	if found && accept(exponent) {
		accept("+-")
		run(decimal)
	}
	if len(text) > longest {
		return ""
	}
	return string(text)
}
