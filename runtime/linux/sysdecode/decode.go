// Package sysdecode describes the arguments of system calls, and shows them in strace's notation.
//
// Each argument has a kind, which says both what to read of the caller's memory and how to show that. Most kinds follow
// from the C types in the kernel's source, and calls.go lists the others. The reading is done in the kernel, by
// syscall.capture(), which follows the table that Reads returns and makes a snapshot. A Decoder later shows the call from
// its snapshots alone, so it works for a recording too.
package sysdecode

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
)

// A Decoder shows system calls. It is not safe for concurrent use.
type Decoder struct{ w writer }

// A Call is a decoded system call.
type Call struct {
	Name string
	// Arguments has all that the kernel declares.
	Arguments []Argument
	// Result is "" for a call that has not returned.
	Result string
}

// An Argument is one argument of a Call.
type Argument struct {
	// Text is "" if the call ignores the argument, as open does its mode unless it creates a file.
	Text      string
	Word      int64
	IsPointer bool
	// Content is the string or the bytes that the argument points to. It is nil for other arguments.
	Content *string
}

// Append appends a call as one line. The snapshot last is from the call's entry or its return. In the second case, entry
// is the snapshot from the entry, or "". An entry that is of another call is ignored.
func (d *Decoder) Append(dst []byte, last, entry string) ([]byte, error) {
	w := &d.w
	if err := w.start(last, entry); err != nil {
		return dst, err
	}
	w.text(w.call.name)
	w.text("(")
	first := len(w.out)
	for _, param := range w.call.params {
		before := len(w.out)
		if before > first {
			w.text(", ")
		}
		if start := len(w.out); w.argument(param) == start {
			w.out = w.out[:before]
		}
	}
	if w.text(")"); w.exit.exists() {
		w.text(" = ")
		w.showResult()
	}
	return append(dst, w.out...), nil
}

// Decode is like Append, but returns the parts of the call.
func (d *Decoder) Decode(last, entry string) (Call, error) {
	w := &d.w
	if err := w.start(last, entry); err != nil {
		return Call{}, err
	}
	decoded := Call{Name: w.call.name}
	for _, param := range w.call.params {
		w.out = w.out[:0]
		w.argument(param)
		one := Argument{Text: string(w.out), Word: param.declared.word(w.bytesOf(param)), IsPointer: param.declared.isPointer}
		if w.hasContent {
			one.Content = new(w.content)
		}
		decoded.Arguments = append(decoded.Arguments, one)
	}
	if w.out = w.out[:0]; w.exit.exists() {
		w.showResult()
	}
	decoded.Result = string(w.out)
	return decoded, nil
}

// A writer holds the state of showing one call.
type writer struct {
	out         []byte
	entry, exit snapshot
	call        *call
	abi         *abi
	// registers has the call's arguments, and then its result.
	registers string

	// output says that memory is wanted as the call left it, and not as the call found it.
	output bool
	// record is the innermost struct that is being shown.
	record string
	// received is how many of the bytes that the call has received are still to be shown.
	received int
	// content is the Content of the argument that has just been shown.
	content    string
	hasContent bool
}

func (w *writer) start(last, entry string) error {
	if w.exit.parse(last) != nil || last == "" {
		return ErrNotSnapshot
	}
	if err := w.entry.parse(entry); err != nil {
		return err
	}
	switch {
	case !w.exit.returned():
		w.entry, w.exit = w.exit, snapshot{pieces: w.entry.pieces[:0]}
	case w.entry.exists() && !w.isPair():
		w.entry = snapshot{pieces: w.entry.pieces[:0]}
	}
	first := &w.entry
	if !first.exists() {
		first = &w.exit
	}
	w.out, w.abi, w.registers = w.out[:0], first.abi(), first.registers()
	if w.call = w.abi.call(first.number()); first == &w.exit && first.number() == afterSigreturn {
		w.call = &call{name: "rt_sigreturn", result: w.call.result}
	}
	return nil
}

// afterSigreturn is the number under which a sigreturn returns.
const afterSigreturn = -1

// isPair reports whether the entry and the return can be those of one call. An exec and a sigreturn replace all
// registers, and other calls keep them.
func (w *writer) isPair() bool {
	entered := w.entry.abi().call(w.entry.number())
	switch {
	case w.hasReplacedProgram():
		return entered.isExec()
	case w.exit.number() == afterSigreturn && strings.HasSuffix(entered.name, "sigreturn"):
		return true
	}
	const arguments = target.SnapshotResult - target.SnapshotArguments
	return w.entry.number() == w.exit.number() && w.entry.registers()[:arguments] == w.exit.registers()[:arguments]
}

func (w *writer) hasReplacedProgram() bool {
	if !w.exit.exists() || w.exit.result() != 0 {
		return false
	}
	// An exec clears the registers. An execveat that only checks whether the program may run still has its flag.
	const flags, onlyChecks = 4 * 8, 0x10000
	return w.exit.abi().call(w.exit.number()).isExec() && integer(w.exit.registers()[flags:], 4)&onlyChecks == 0
}

// bytesOf returns the register of a parameter. A 32-bit program passes 64 bits in two.
func (w *writer) bytesOf(param param) string {
	b := w.registers[8*int(param.register):]
	if param.declared.size > w.abi.word {
		return b[:4] + b[8:12]
	}
	return b
}

// word returns the value of the parameter with a name.
func (w *writer) word(name string) uint64 {
	param := w.call.param(name)
	return uint64(param.declared.word(w.bytesOf(param)))
}

// argument shows a parameter, and returns the length of the output.
func (w *writer) argument(param param) int {
	w.output, w.hasContent, w.received = false, false, math.MaxInt
	param.kind.show(w, w.bytesOf(param))
	return len(w.out)
}

// maxErrno is the greatest error number. Other negative results are no errors.
const maxErrno = 4095

func (w *writer) succeeded() bool {
	return w.exit.exists() && (w.exit.result() >= 0 || w.exit.result() < -maxErrno)
}

// restart names an error that never reaches the program, because the kernel repeats the call or makes the error EINTR.
func restart(errno int64) string {
	switch errno {
	case 512:
		return "ERESTARTSYS"
	case 513:
		return "ERESTARTNOINTR"
	case 514:
		return "ERESTARTNOHAND"
	case 516:
		return "ERESTART_RESTARTBLOCK"
	}
	return ""
}

func errorName(errno int64) string {
	if errno == int64(unix.EOPNOTSUPP) { // unix gives it the name that only libc has
		return "EOPNOTSUPP"
	}
	return unix.ErrnoName(syscall.Errno(errno))
}

func (w *writer) showResult() {
	errno := -w.exit.result()
	switch {
	case w.succeeded():
		w.output = true
		w.call.result.kind.show(w, w.exit.header[target.SnapshotResult:])
	case restart(errno) != "":
		w.text("? " + restart(errno) + " (Interrupted by a signal)")
	case errorName(errno) == "":
		w.out = fmt.Appendf(w.out, "-1 (errno %d)", errno)
	default:
		message := syscall.Errno(errno).Error()
		w.text("-1 " + errorName(errno) + " (" + strings.ToUpper(message[:1]) + message[1:] + ")")
	}
}

// find returns a piece of the snapshots, or nil. An input comes from the entry, since the call may have overwritten it.
// But at the entry it is unreadable if the program has not touched its page yet, and then it comes from the return.
func (w *writer) find(tag target.PieceTag, address uint64) *piece {
	late := w.exit.find(tag, address)
	if w.output {
		return late
	}
	if early := w.entry.find(tag, address); early != nil && (late == nil || !early.isShortOf(late)) {
		return early
	}
	return late
}

// isShortOf reports whether p is only the start of another piece, as it is if its snapshot had less room.
func (p *piece) isShortOf(other *piece) bool {
	return len(p.bytes) < len(other.bytes) && strings.HasPrefix(other.bytes, p.bytes) && (p.truncated || p.tag == target.PieceOfMemory)
}

// memory returns the bytes at an address, if at least least of them were read.
func (w *writer) memory(address uint64, least int) (string, bool) {
	if p := w.find(target.PieceOfMemory, address); p != nil && len(p.bytes) >= least {
		return p.bytes, true
	}
	return "", false
}

func (w *writer) text(s string)     { w.out = append(w.out, s...) }
func (w *writer) decimal(v int64)   { w.out = strconv.AppendInt(w.out, v, 10) }
func (w *writer) unsigned(v uint64) { w.out = strconv.AppendUint(w.out, v, 10) }

func (w *writer) hex(v uint64) {
	if v != 0 {
		w.text("0x")
	}
	w.out = strconv.AppendUint(w.out, v, 16)
}

func (w *writer) address(v uint64) {
	if v == 0 {
		w.text("NULL")
		return
	}
	w.hex(v)
}

func (w *writer) octal(v uint64) { w.out = fmt.Appendf(w.out, "0%02o", v) }

// quoted writes a string as C would, and marks it if it is only the start of a longer one.
func (w *writer) quoted(s string, truncated bool) {
	w.text(`"`)
	w.escaped(s)
	if w.text(`"`); truncated {
		w.text("...")
	}
}

func (w *writer) escaped(s string) { w.escapedWith(s, "") }

// escapedWith is like escaped, and also writes the characters of delimiters in octal.
func (w *writer) escapedWith(s, delimiters string) {
	const plain, letters = "\t\n\v\f\r\"\\", `tnvfr"\`
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c <= '~' && c != '"' && c != '\\' && (delimiters == "" || strings.IndexByte(delimiters, c) < 0) {
			w.out = append(w.out, c)
		} else if at := strings.IndexByte(plain, c); at >= 0 {
			w.out = append(w.out, '\\', letters[at])
		} else if i+1 < len(s) && s[i+1] >= '0' && s[i+1] <= '7' { // with fewer than three digits, the next would belong to it
			w.out = append(w.out, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		} else {
			w.out = strconv.AppendUint(append(w.out, '\\'), uint64(c), 8)
		}
	}
}

// A list writes the separators between items.
type list struct {
	w         *writer
	separator string
	items     int
}

// next comes before each item.
func (l *list) next() {
	if l.items++; l.items > 1 {
		l.w.text(l.separator)
	}
}
