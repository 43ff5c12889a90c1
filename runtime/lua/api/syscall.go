package api

import (
	"encoding/binary"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gtr/compiler/builtin"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/linux/sysdecode"
	"gtr/runtime/lua/vm"
)

// syscallFunctions returns the builtins that show what syscall.capture() has captured.
func (t *Tracer) syscallFunctions() functions {
	var decoder sysdecode.Decoder
	return functions{
		"syscall.format": func(L *lua.LState) int {
			last, entry := t.checkSnapshots(L)
			line, err := decoder.Append(nil, last, entry)
			refuseSnapshot(L, err)
			return push(L, lua.LString(line))
		},
		"syscall.decode": func(L *lua.LState) int {
			call, err := decoder.Decode(t.checkSnapshots(L))
			refuseSnapshot(L, err)
			return push(L, tableOfCall(call))
		},
		"syscall.siginfo": func(L *lua.LState) int {
			info := vm.CheckString(L, 1)
			info += strings.Repeat("\x00", max(sysdecode.SignalInfoSize-len(info), 0))
			return push(L, lua.LString(decoder.SignalInfo(t.kernel.Target().Arch.ABI(), info)))
		},
		"syscall.print":  t.printCalls,
		"syscall.signal": func(L *lua.LState) int { return push(L, lua.LString(sysdecode.SignalName(int(vm.CheckInt(L, 1))))) },
		"syscall.strerror": func(L *lua.LState) int {
			number := unix.Errno(vm.CheckInt(L, 1))
			return pushMessage(L, unix.ErrnoName(number) != "", number.Error())
		},
		"syscall.strsignal": func(L *lua.LState) int {
			number := unix.Signal(vm.CheckInt(L, 1))
			return pushMessage(L, unix.SignalName(number) != "", number.String())
		},
		// The live backend replaces this one.
		"syscall.in_progress": func(L *lua.LState) int { return push(L, vm.NewTable(0, 0)) },
	}
}

// pushMessage returns one of Go's messages as the C library has it, which is with a capital letter.
func pushMessage(L *lua.LState, known bool, message string) int {
	if !known {
		return push(L, lua.LNil)
	}
	return push(L, lua.LString(strings.ToUpper(message[:1])+message[1:]))
}

// HasShownCalls reports whether the script has decoded a system call, which need not have come in an event.
func (t *Tracer) HasShownCalls() bool { return t.shownCalls }

func (t *Tracer) checkSnapshots(L *lua.LState) (last, entry string) {
	t.shownCalls = true
	if lua.LVAsBool(L.Get(2)) {
		entry = vm.CheckString(L, 2)
	}
	return vm.CheckString(L, 1), entry
}

func refuseSnapshot(L *lua.LState, err error) {
	if err != nil {
		fail(L, callError("the call cannot be shown: %v", err))
	}
}

func tableOfCall(call sysdecode.Call) *lua.LTable {
	table, values, texts := vm.NewTable(0, 5), vm.NewTable(len(call.Arguments), 0), vm.NewTable(len(call.Arguments), 0)
	for i, argument := range call.Arguments {
		value := vm.Int(argument.Word)
		switch {
		case argument.Content != nil:
			value = lua.LString(*argument.Content)
		case argument.IsPointer && argument.Word == 0:
			value = lua.LNil
		case argument.IsPointer:
			value = vm.Pointer(argument.Word)
		}
		vm.RawSet(values, vm.Int(int64(i+1)), value)
		vm.RawSet(texts, vm.Int(int64(i+1)), lua.LString(argument.Text))
	}
	table.RawSetString("name", lua.LString(call.Name))
	table.RawSetString("count", vm.Int(int64(len(call.Arguments))))
	table.RawSetString("args", values)
	table.RawSetString("text", texts)
	if call.Result != "" {
		table.RawSetString("result", lua.LString(call.Result))
	}
	return table
}

// checkReadOptions reads the arguments bytes and paths, of which the first is argument n.
func checkReadOptions(L *lua.LState, n int) target.ReadOptions {
	bytes := vm.OptInt(L, n, builtin.DefaultCallData)
	if bytes < 0 || bytes > types.MaxString {
		fail(L, badArgument(L, n, "the number of bytes is from 0 to %d", types.MaxString))
	}
	return target.ReadOptions{Bytes: int(bytes), Paths: lua.LVAsBool(L.Get(n + 1))}
}

func (b *liveBackend) callsInProgress(L *lua.LState) int {
	table := vm.NewTable(0, 0)
	for tid, call := range b.source.Target.CallsInProgress(b.kernel.Target().Arch.ABI(), checkReadOptions(L, 1)) {
		if call == "" {
			vm.RawSet(table, vm.Int(int64(tid)), lua.LFalse)
		} else {
			vm.RawSet(table, vm.Int(int64(tid)), lua.LString(call))
		}
	}
	return push(L, table)
}

// captureSyscall is syscall.capture() in a test. It captures a made-up thread, whose registers are the firing's
// arguments. A string stands for a pointer to it, and a list for a pointer to an array of such pointers.
func (s *Simulation) captureSyscall(L *lua.LState) int {
	if s.firing == nil {
		return onlyInProbes("syscall.capture()")(L)
	}
	kind, name, _ := strings.Cut(s.header.site, ":")
	options, thread := checkReadOptions(L, 2), sysdecode.Thread{ABI: s.kernel.Target().Arch.ABI(), File: func(int) (_ sysdecode.File) { return }}
	number, params, found := sysdecode.Number(thread.ABI, name)
	if !found {
		vm.RaiseFault(L, "the probe calls syscall.capture(), and "+s.header.site+" is no system call")
	}
	var memory madeUpMemory
	args, _ := vm.Field(s.firing, "args").(*lua.LTable)
	for key, value := range vm.Each(args) {
		position, isPosition := vm.ToInt(key)
		if !isPosition {
			position = int64(slices.Index(params, key.String())) + 1
		}
		if position >= 1 && position <= target.ResultRegister {
			thread.Registers[position-1] = memory.wordFor(value, 0)
		}
	}
	thread.Number, thread.Read, options.Returned = number, memory.read, s.returning || kind == "sysret"
	thread.Registers[target.ResultRegister] = memory.wordFor(vm.Field(s.firing, "ret"), 0)
	return push(L, lua.LString(thread.Capture(options)))
}

// A madeUpMemory holds the strings of a test's firing.
type madeUpMemory []byte

const madeUpStart = 0x10000

// wordFor returns an integer as it is, and stores a string or a list of strings and returns its address.
func (m *madeUpMemory) wordFor(value lua.LValue, depth int) uint64 {
	var bytes []byte
	switch value := value.(type) {
	case lua.LString:
		bytes = append([]byte(value), 0)
	case *lua.LTable:
		for i := int64(1); i <= vm.Length(value) && depth == 0; i++ {
			bytes = binary.LittleEndian.AppendUint64(bytes, m.wordFor(vm.RawGet(value, vm.Int(i)), depth+1))
		}
		bytes = binary.LittleEndian.AppendUint64(bytes, 0)
	default:
		n, _ := vm.ToInt(value)
		return uint64(n)
	}
	*m = append(*m, bytes...)
	return uint64(madeUpStart + len(*m) - len(bytes))
}

func (m madeUpMemory) read(to []byte, address uint64) int {
	return copy(to, m[min(address-madeUpStart, uint64(len(m))):])
}
