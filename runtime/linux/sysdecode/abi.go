package sysdecode

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"gtr/compiler/target"
	"gtr/runtime/linux/kernel"
)

// An abi has the described system calls of one target.ABI.
type abi struct {
	id target.ABI
	// word is the size of a long and of a pointer.
	word   int
	groups map[string]*group
	// structs has the kinds of C types, by their names without the word struct.
	structs map[string]kind
	calls   []*call // by number; nil where there is none
}

type call struct {
	name   string
	params []param
	result param
}

type param struct {
	name     string
	register register
	declared cType
	kind     kind
}

// A cType is what matters here about the type with which the kernel declares a parameter.
type cType struct {
	size                int
	isSigned, isPointer bool
}

func (t cType) word(b string) int64 {
	if t.isSigned {
		return signExtend(integer(b, t.size), t.size)
	}
	return int64(integer(b, t.size))
}

var abis [target.ARM64 + 1]struct {
	once sync.Once
	abi
}

func abiOf(id target.ABI) *abi {
	entry := &abis[id]
	entry.once.Do(func() { entry.describe(id) })
	return &entry.abi
}

func (a *abi) describe(id target.ABI) {
	a.id, a.word = id, 8
	var declared []kernel.Syscall
	switch id {
	case target.I386:
		a.word, declared = 4, kernel.CompatSyscalls("amd64")
	case target.AMD64:
		declared = kernel.Syscalls("amd64")
	case target.ARM64:
		declared = kernel.Syscalls("arm64")
	}
	a.structs = a.describeStructs()
	rules := map[ruleKey]kind{}
	for _, r := range a.rules() {
		for call := range strings.FieldsSeq(r.calls) {
			for param := range strings.FieldsSeq(r.params) {
				rules[ruleKey{call, param}] = r.kind
			}
		}
	}
	a.calls = make([]*call, declared[len(declared)-1].Number+1)
	for _, c := range declared {
		a.calls[c.Number] = a.describeCall(c, rules)
	}
}

type ruleKey struct{ call, param string }

func (a *abi) describeCall(declared kernel.Syscall, rules map[ruleKey]kind) *call {
	// The 32-bit ABI has newer forms of many calls, such as chown32 and ppoll_time64.
	names := []string{declared.Name, strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(declared.Name, "64"), "_time"), "32")}
	ruleFor := func(param string, calls ...string) (k kind, found bool) {
		for i := 0; i < len(calls) && !found; i++ {
			k, found = rules[ruleKey{calls[i], param}]
		}
		return k, found
	}
	c := &call{name: declared.Name, result: param{register: target.ResultRegister, kind: signed(8)}}
	if k, found := ruleFor(theResult, names...); found {
		c.result.kind = k
	}
	next := register(0)
	for _, p := range declared.Params() {
		one := param{name: p.Name, register: next, declared: a.cTypeOf(p.Type)}
		k, found := ruleFor(p.Name, names[0], names[1], anyCall)
		if found && k.show != nil {
			one.kind = k
		} else {
			one.kind = a.kindOfType(p.Type, one.declared, found)
		}
		c.params, next = append(c.params, one), next+register(max(one.declared.size/a.word, 1))
	}
	return c
}

// call returns the call with a number. One that the tables lack gets its six registers as arguments.
func (a *abi) call(number int) *call {
	if number >= 0 && number < len(a.calls) && a.calls[number] != nil {
		return a.calls[number]
	}
	c := &call{name: target.UnknownPrefix + strconv.Itoa(number), result: param{kind: signed(8)}}
	for i := range register(target.ResultRegister) {
		c.params = append(c.params, param{register: i, declared: cType{size: a.word, isSigned: true}, kind: hex(a.word)})
	}
	return c
}

// Number returns the number of the call with a name, and the names of its parameters.
func Number(id target.ABI, name string) (number int, params []string, found bool) {
	calls := abiOf(id).calls
	if number = slices.IndexFunc(calls, func(c *call) bool { return c != nil && c.name == name }); number < 0 {
		return 0, nil, false
	}
	for _, p := range calls[number].params {
		params = append(params, p.name)
	}
	return number, params, true
}

func (c *call) param(name string) param {
	for _, p := range c.params {
		if p.name == name {
			return p
		}
	}
	panic(c.name + " has no parameter " + name)
}

func (a *abi) cTypeOf(text string) cType {
	if strings.Contains(text, "*") {
		return cType{size: a.word, isPointer: true}
	}
	switch strings.TrimPrefix(text, "const ") {
	case "int", "pid_t", "clockid_t", "timer_t", "mqd_t", "key_t", "key_serial_t", "rwf_t", "__s32", "enum landlock_rule_type":
		return cType{size: 4, isSigned: true}
	case "unsigned", "unsigned int", "u32", "__u32", "uid_t", "gid_t", "qid_t":
		return cType{size: 4}
	case "umode_t", "old_uid_t", "old_gid_t":
		return cType{size: 2}
	case "long", "off_t", "compat_long_t":
		return cType{size: a.word, isSigned: true}
	case "loff_t":
		return cType{size: 8, isSigned: true}
	case "u64", "__u64":
		return cType{size: 8}
	}
	return cType{size: a.word}
}

// kindOfType returns the kind that follows from a parameter's type. What a pointer points to is taken for an output,
// unless it is const or isInput is set.
func (a *abi) kindOfType(text string, declared cType, isInput bool) kind {
	text, isConst := strings.CutPrefix(text, "const ")
	switch {
	case text == "char *" && (isConst || isInput):
		return a.in(cString())
	case declared.isPointer:
		name := strings.TrimPrefix(strings.TrimSuffix(text, " *"), "struct ")
		k, isKnown := a.structs[strings.TrimPrefix(name, "compat_")]
		if own, hasOwn := a.structs[name]; hasOwn {
			k, isKnown = own, true
		}
		if !isKnown {
			return a.address()
		} else if isConst || isInput {
			return a.in(one(k))
		}
		return a.out(one(k))
	case text == "umode_t":
		return a.fileMode(declared.size)
	case text == "clockid_t":
		return a.named("clock")
	case text == "key_serial_t":
		return a.named("keyring")
	case text == "rwf_t":
		return a.named("rwf")
	case text == "key_t" || strings.HasSuffix(text, "aio_context_t"):
		return hex(declared.size)
	case strings.HasSuffix(text, "uid_t") || strings.HasSuffix(text, "gid_t"):
		return id(declared.size)
	case declared.isSigned:
		return signed(declared.size)
	}
	return unsigned(declared.size)
}
