package api

import (
	"os"
	"sync"
	"weak"

	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/linux/kernelmemory"
	"gtr/runtime/lua/vm"
)

// defineKernelReads defines the builtins with which host code reads the kernel.
func (t *Tracer) defineKernelReads(open func() (*kernelmemory.Reader, error)) {
	k := &kernelReader{Tracer: t, open: sync.OnceValues(open), pointers: map[pointerIdentity]weak.Pointer[lua.LUserData]{}}
	k.class = k.pointerClass()
	define(t.vm, functions{
		"kaddr": func(L *lua.LState) int { return push(L, vm.Int(int64(k.symbolAddress(L)))) },
		"kvar":  k.variable, "cast": k.cast, "container_of": k.containerOf,
		"str": k.str, "buf": k.buf, "deref": k.deref, "kernel.list": k.list, "kernel.task": k.task,
	})
}

// checkAddress reads argument n as an address. nil is 0.
func checkAddress(L *lua.LState, n int) uint64 {
	switch v := L.Get(n).(type) {
	case *lua.LNilType:
		return 0
	case vm.Pointer:
		return uint64(v)
	}
	if p, isPointer := objectOf[cPointer](L.Get(n)); isPointer {
		return p.address
	}
	if L.Get(n).Type() != lua.LTNumber {
		vm.ArgError(L, n, "pointer or integer expected, got "+vm.TypeName(L.Get(n)))
	}
	return uint64(vm.CheckInt(L, n))
}

func checkPointer(L *lua.LState, n int, function string) cPointer {
	p, isPointer := objectOf[cPointer](L.Get(n))
	if !isPointer {
		fail(L, badArgument(L, n, "%s takes a pointer that has a C type, not a %s", function, vm.TypeName(L.Get(n))).
			WithHint(`a pointer from a probe has lost its type; give it one with cast("struct name *", p)`))
	}
	return p
}

func checkRange(L *lua.LState, n int, fallback, low, high int64) int {
	i := vm.OptInt(L, n, fallback)
	if i < low || i > high {
		fail(L, badArgument(L, n, "%d is not from %d to %d", i, low, high))
	}
	return int(i)
}

func (k *kernelReader) symbolAddress(L *lua.LState) uint64 {
	address, err := k.kernel.Target().SymbolAddress(vm.CheckString(L, 1))
	check(L, locate(err, vm.CallSite(L).Arg(1)))
	return address
}

func (k *kernelReader) variable(L *lua.LState) int {
	kernel, address := k.kernel.Target(), k.symbolAddress(L)
	if offsets, perCPU := kernel.PerCPUOffsets(address); perCPU {
		if L.Get(3) == lua.LNil {
			fail(L, callError("each CPU has its own '%s'", vm.CheckString(L, 1)).WithHint("say which, as in kvar(name, nil, 0)"))
		}
		address += k.readWord(L, offsets+uint64(types.WordSize*checkRange(L, 3, 0, 0, int64(kernel.CPUs-1))))
	}
	if L.Get(2) != lua.LNil {
		return push(L, k.load(L, address, k.complete(k.checkType(L, 2))))
	}
	typ, err := kernel.VariableType(vm.CheckString(L, 1))
	check(L, err)
	return push(L, k.load(L, address, typ))
}

func (k *kernelReader) cast(L *lua.LState) int {
	typ, word := k.checkType(L, 1), uint64(0)
	if truth, isBoolean := L.Get(2).(lua.LBool); !isBoolean {
		word = checkAddress(L, 2)
	} else if truth {
		word = 1
	}
	if scalar, ok := types.ScalarOf(typ); ok && scalar.Bool {
		return push(L, lua.LBool(word != 0))
	} else if ok {
		return push(L, k.scalar(types.Extend(word, 8*scalar.Size, scalar.Signed), typ))
	}
	if _, isArray := btf.UnderlyingType(typ).(*btf.Array); !isArray {
		fail(L, badArgument(L, 1, "cannot cast to %s", types.CName(typ)).WithHint(`cast to a pointer: "`+types.CName(typ)+` *"`))
	}
	return push(L, k.load(L, word, typ))
}

// checkContainer reads the arguments from n on as a struct and one of its fields, and returns a
// function that finds the struct from the field's address.
func (k *kernelReader) checkContainer(L *lua.LState, n int) func(field uint64) lua.LValue {
	typ := k.checkType(L, n)
	if pointer, ok := typ.(*btf.Pointer); ok {
		typ = pointer.Target
	}
	offset, err := types.OffsetOf(typ, vm.CheckString(L, n+1))
	check(L, locate(err, vm.CallSite(L).Arg(n+1)))
	return func(field uint64) lua.LValue {
		if field == 0 {
			return lua.LNil
		}
		return k.pointer(field-uint64(offset), typ)
	}
}

func (k *kernelReader) containerOf(L *lua.LState) int {
	return push(L, k.checkContainer(L, 2)(checkAddress(L, 1)))
}

func (k *kernelReader) str(L *lua.LState) int {
	most := checkRange(L, 2, builtin.DefaultString, 1, types.MaxString)
	if L.Get(3) != lua.LNil {
		if length := vm.CheckInt(L, 3); length <= int64(most) {
			L.SetTop(2)
			k.str(L)
			text, isText := L.Get(-1).(lua.LString)
			if !isText {
				return 1
			}
			return push(L, text[:min(int64(len(text)), max(length, 0))])
		}
	}
	if text, isText := L.Get(1).(lua.LString); isText { // An array of chars has been read already.
		if L.Get(2) == lua.LNil {
			return push(L, text)
		}
		return push(L, text[:min(len(text), most)])
	}
	return push(L, k.text(L, checkAddress(L, 1), most))
}

func (k *kernelReader) buf(L *lua.LState) int {
	address, length := checkAddress(L, 1), vm.CheckInt(L, 2)
	most := checkRange(L, 3, types.MaxHostCopy, 1, types.MaxHostCopy)
	data := make([]byte, min(max(length, 0), int64(most)))
	if length < 0 || !k.memory(L).Read(data, address) {
		return push(L, lua.LNil)
	}
	if length > int64(most) {
		return push(L, lua.LString(data)+"...")
	}
	return push(L, lua.LString(data))
}

func (k *kernelReader) deref(L *lua.LState) int {
	if _, isText := L.Get(1).(lua.LString); isText || L.Get(1) == lua.LNil {
		return push(L, L.Get(1))
	}
	p, depth := checkPointer(L, 1, "deref"), checkRange(L, 2, 0, 0, types.MaxCopyDepth)
	if types.ByteClassOf(p.target) == types.Chars {
		return push(L, k.text(L, p.address, types.CopiedText))
	}
	form, err := types.NewForm(types.FormRequest{Target: p.target, Depth: depth}, k.complete)
	check(L, err)
	data, ok := k.memory(L).Copy(form, p.address)
	if !ok {
		failToRead(L, p.address)
	}
	return push(L, k.thaw(k.codec.DecodeCopy(form, data)))
}

func (k *kernelReader) list(L *lua.LState) int {
	head := checkPointer(L, 1, "kernel.list")
	switch btf.UnderlyingType(head.target).TypeName() {
	case "list_head", "hlist_head", "hlist_nulls_head", "llist_head", "sk_buff_head":
	default:
		fail(L, badArgument(L, 1, "a list's head is a struct list_head or hlist_head, not a %s", head.typeName()))
	}
	container, next := k.checkContainer(L, 2), k.walk(L, head.address)
	return push(L, L.NewFunction(func(L *lua.LState) int { return push(L, container(next(L))) }))
}

// walk returns a function that gives the address of each node of a list in turn, and then 0. Every
// kind of list has its next pointer first, in the head and in each node. A list_head ends at its
// head, an hlist at NULL, and an hlist_nulls at an odd number.
func (k *kernelReader) walk(L *lua.LState, head uint64) func(*lua.LState) uint64 {
	// A node that moves to another list during the walk leads round that one for ever. To notice
	// that, the walk remembers the node that it was at after each power of two of steps.
	next, steps, remembered := k.readWord(L, head), 0, uint64(0)
	return func(L *lua.LState) uint64 {
		node := next
		if node == head || node == 0 || node&1 != 0 {
			return 0
		}
		if node == remembered {
			fail(L, callError("the list does not lead back to its head; it has changed during the walk"))
		}
		if steps++; steps&(steps-1) == 0 {
			remembered = node
		}
		next = k.readWord(L, node)
		return node
	}
}

// task implements kernel.task. It starts from gtr's own process, and so needs no symbols, which
// some kernels lack for variables.
func (k *kernelReader) task(L *lua.LState) int {
	structOf := func(name string) btf.Type {
		typ, err := target.ParseType(k.kernel.Target().Types, "struct "+name)
		check(L, err)
		return typ
	}
	offset := func(name, field string) uint64 {
		n, err := types.OffsetOf(structOf(name), field)
		check(L, err)
		return uint64(n)
	}
	low := func(address uint64) int64 { return int64(int32(k.readWord(L, address))) }
	own := k.readWord(L, k.memory(L).OwnTask()+offset("task_struct", "group_leader"))
	links, ids, level, namespace := offset("task_struct", "tasks"), offset("task_struct", "thread_pid"), offset("pid", "level"), offset("upid", "ns")

	// A struct pid has a number for each namespace from the root down to its own. gtr's is its last.
	ownIDs := k.readWord(L, own+ids)
	size, _ := btf.Sizeof(structOf("upid"))
	depth := low(ownIDs + level)
	entry := offset("pid", "numbers") + uint64(depth)*uint64(size)
	wanted, number, ownNamespace := vm.OptInt(L, 1, int64(os.Getpid())), offset("upid", "nr"), k.readWord(L, ownIDs+entry+namespace)
	for node, next := own+links, k.walk(L, own+links); node != 0; node = next(L) {
		// A process that has just been reaped has no ids.
		if of := k.readWord(L, node-links+ids); of != 0 && low(of+level) >= depth && low(of+entry+number) == wanted && k.readWord(L, of+entry+namespace) == ownNamespace {
			return push(L, k.pointer(node-links, structOf("task_struct")))
		}
	}
	return push(L, lua.LNil)
}
