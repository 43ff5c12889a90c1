package builtin

import (
	"fmt"

	"gtr/compiler/types"
)

func syscalls() []Builtin {
	most, paths := size("max", types.MaxString).orElse(Int(types.MaxString)), optional("paths", boolean)
	bytes := optional("bytes", integer).orElse(Int(DefaultCallData))
	call, entry := required("call", text), optional("entry", text)
	return []Builtin{
		inProbes("syscall.capture", takes(most, bytes, paths).gives(text),
			fmt.Sprintf("At any system call, returns its arguments and the memory that they point to, packed in a string of at most `max` bytes, "+
				"which is %d by default. It keeps the first `bytes` of each buffer of data, %d by default. "+
				"With `paths`, it also keeps what each descriptor refers to.", types.MaxString, DefaultCallData)),
		onHost("syscall.format", takes(call, entry).gives(text),
			"Returns a captured call as a line in strace's notation. If `call` is from the return, `entry` may be the capture from the entry, "+
				"which has the inputs that the call has overwritten."),
		onHost("syscall.decode", takes(call, entry).gives(table),
			"Like `syscall.format`, but returns a table: `name`, `count`, the list `args` with each argument's value or the string that it points to, "+
				"the list `text` with each as it is shown, and `result` as it is shown."),
		onHost("syscall.print", takes(required("ev", "gtr.Event"), required("fn", function)),
			"Prints an event's fields `call`, `entry` and `ns` as a line of the tool `trace`, without entering Lua. "+
				"An event that lacks `ns`, or has a `stack`, goes to the handler `fn` instead."),
		onHost("syscall.in_progress", takes(bytes, paths).gives(table),
			"Under `-p` or `--cgroup`, returns a table that maps each traced thread's id to a capture of the call in which it sleeps, or to false."),
		onHost("syscall.signal", takes(required("number", integer)).gives(text), "Returns the name of a signal, also of a real-time one."),
		onHost("syscall.strerror", takes(required("number", integer)).gives(text+orNil), "Returns the C library's message for an error number, or nil if it has none."),
		onHost("syscall.strsignal", takes(required("number", integer)).gives(text+orNil), "Returns the C library's description of a standard signal, or nil for any other."),
		onHost("syscall.siginfo", takes(required("bytes", text)).gives(text), "Returns the bytes of a `siginfo_t` in strace's notation."),
	}
}
