package sysdecode

import (
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
)

func allABIs() []target.ABI { return []target.ABI{target.AMD64, target.I386, target.ARM64} }

func eachCall(visit func(a *abi, number int, c *call)) {
	for _, id := range allABIs() {
		for number, c := range abiOf(id).calls {
			if c != nil {
				visit(abiOf(id), number, c)
			}
		}
	}
}

// A misspelt name in a rule would otherwise have no effect.
func TestEveryNameInARuleIsUsed(t *testing.T) {
	exists := map[ruleKey]bool{}
	eachCall(func(_ *abi, _ int, c *call) {
		exists[ruleKey{c.name, theResult}] = true
		for _, p := range c.params {
			exists[ruleKey{c.name, p.name}], exists[ruleKey{anyCall, p.name}] = true, true
		}
	})
	for _, r := range abiOf(target.AMD64).rules() {
		calls, params := strings.Fields(r.calls), strings.Fields(r.params)
		for _, call := range calls {
			if !slices.ContainsFunc(params, func(param string) bool { return exists[ruleKey{call, param}] }) {
				t.Errorf("%s has none of %v", call, params)
			}
		}
		for _, param := range params {
			if !slices.ContainsFunc(calls, func(call string) bool { return exists[ruleKey{call, param}] }) {
				t.Errorf("none of %v has %s", calls, param)
			}
		}
	}
}

// This fails for a call that a newer kernel adds, until its flags are described.
func TestEveryFlagHasNames(t *testing.T) {
	const withoutFlags = "cachestat copy_file_range fchroot futex_requeue futex_waitv listns lsm_list_modules lsm_set_self_attr mseal pidfd_getfd " +
		"pkey_alloc process_madvise process_mrelease process_vm_readv process_vm_writev sched_getattr sched_setattr " +
		"landlock_add_rule set_mempolicy_home_node sysfs"
	isSymbolic := regexp.MustCompile(`flag|flg|^(cmd|op|opcode|options?|prot|which|whence|policy|advice|behavior|resource|request)$`).MatchString
	eachCall(func(a *abi, number int, c *call) {
		for i, p := range c.params {
			if !isSymbolic(p.name) || p.declared.isPointer || slices.Contains(strings.Fields(withoutFlags), c.name) {
				continue
			}
			named := false
			for bit := 0; bit < 33 && !named; bit++ {
				thread := Thread{ABI: a.id, Number: number, Read: func([]byte, uint64) int { return 0 }}
				thread.Registers[p.register] = 1 << bit >> 1
				if c.name == "arch_prctl" {
					thread.Registers[p.register] += 0x1001
				} else if c.name == "reboot" || strings.HasPrefix(c.name, "quotactl") {
					named = true // none of their values is a single bit
				}
				decoded, _ := new(Decoder).Decode(thread.Capture(target.ReadOptions{}), "")
				named = named || strings.ContainsAny(decoded.Arguments[i].Text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
			}
			if !named {
				t.Errorf("%s of %s has no names", p.name, c.name)
			}
		}
	})
}

func TestStructsAreAsTheKernelHasThem(t *testing.T) {
	spec, err := btf.LoadKernelSpec()
	if err != nil {
		t.Skip("needs the kernel's BTF")
	}
	checked := 0
	for name, k := range abiOf(target.ArchNamed(runtime.GOARCH).ABI()).structs {
		var typ *btf.Struct
		if k.fields == nil || name == "stat64" || name == "statfs64" || spec.TypeByName(name, &typ) != nil {
			continue // those two are described for 32-bit programs
		}
		if k.size > int(typ.Size) {
			t.Errorf("%s has %d bytes, not %d", name, typ.Size, k.size)
		}
		for _, f := range k.fields {
			if m, found := types.FindMember(typ, f.name); !found {
				t.Errorf("%s has no %s", name, f.name)
			} else if checked++; int(m.Offset.Bytes()) != f.offset {
				t.Errorf("%s has %s at %d, not %d", name, f.name, m.Offset.Bytes(), f.offset)
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d fields were checked", checked)
	}
}

// A traced program chooses every byte of its arguments, and a recording may be damaged.
func TestAnyArgumentsAreShownAsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() uint64 { return random.Uint64() >> []int{0, 32, 56, 60, 62, 64}[random.IntN(6)] }
	read := func(to []byte, _ uint64) int {
		for i := range to {
			to[i] = byte(word() >> (i % 4 * 8))
		}
		return len(to)
	}
	var decoder Decoder
	eachCall(func(a *abi, number int, c *call) {
		for range 20 {
			thread := Thread{ABI: a.id, Number: number, Read: read, File: func(int) File { return File{Path: "/a\nb"} }}
			for i := range thread.Registers {
				thread.Registers[i] = word()
			}
			entry := thread.Capture(target.ReadOptions{Bytes: 32, Paths: true})
			exit := thread.Capture(target.ReadOptions{Bytes: 32, Paths: true, Returned: true})
			text, err := decoder.Append(nil, exit, entry)
			if line := string(text); err != nil || !strings.HasPrefix(line, c.name+"(") || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Fatalf("%s: %q, %v", c.name, line, err)
			}
			damaged := []byte(exit[:len(exit)-random.IntN(2)*random.IntN(len(exit))])
			damaged[random.IntN(len(damaged))] = byte(word())
			_, _ = decoder.Decode(string(damaged), entry[:random.IntN(2)*len(entry)]) // it must only not panic
			_, _ = decoder.Append(nil, entry, "")
		}
	})
}

func TestStepsStayWithinTheirRegisters(t *testing.T) {
	for _, native := range []target.ABI{target.AMD64, target.ARM64} {
		steps := Reads(native, target.ReadOptions{Returned: true, Paths: true, Bytes: 32})
		for i, step := range steps {
			isJump := step.Op == target.ReadJumpIfEqual || step.Op == target.ReadJumpUnlessEqual
			if max(step.Base, step.Count, step.To) >= target.ReadRegisters || isJump && int(step.Limit) >= len(steps) {
				t.Errorf("step %d is %+v", i, step)
			}
		}
		if steps[target.FirstSteps-1].Op != target.ReadStop || 2*len(abiOf(native).calls) >= target.FirstSteps {
			t.Error("the calls' numbers have outgrown FirstSteps")
		}
	}
}
