package tracee

import "strconv"

// StartOfCodeAndStack takes a process as listed, and returns the start_code and start_stack of its
// address space. The first is 0 until an exec has loaded the whole program, and both are for a process
// that has ended.
func StartOfCodeAndStack(listed int) (code, stack uint64) {
	const startCode, startStack = 23, 25
	if fields := new(procfs).stat(listed); len(fields) > startStack {
		code, _ = strconv.ParseUint(fields[startCode], 10, 64)
		stack, _ = strconv.ParseUint(fields[startStack], 10, 64)
	}
	return code, stack
}
