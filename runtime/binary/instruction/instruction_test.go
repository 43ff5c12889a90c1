package instruction

import (
	"debug/elf"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gtr/internal/need"
)

// flowOf classifies a line of objdump's.
func flowOf(text string) Flow {
	for flow, form := range forms {
		if form != nil && form.MatchString(text) {
			return Flow(flow)
		}
	}
	return Next
}

var forms = []*regexp.Regexp{
	Call:         regexp.MustCompile(`^(\S+ )*(call|bl)\s+[0-9a-f]+ `),
	CallIndirect: regexp.MustCompile(`^(\S+ )*(call|blr)\s`),
	Jump:         regexp.MustCompile(`^(bnd )?(jmp|b)\s+[0-9a-f]+ `),
	JumpIndirect: regexp.MustCompile(`^(\S+ )*(jmp|br)\s`),
	Branch:       regexp.MustCompile(`^(j\w+|xbegin|loop\w*|b\.\w+|[ct]bn?z)\s`),
	Return:       regexp.MustCompile(`^(repz )?ret\b`),
	Trap:         regexp.MustCompile(`^(hlt|ud2|int3|brk|udf)\b`),
}

func TestAgreesWithObjdumpOnLibc(t *testing.T) {
	for arch, prefix := range map[string]string{"amd64": "x86_64-linux-gnu-", "arm64": "aarch64-linux-gnu-"} {
		t.Run(arch, func(t *testing.T) {
			need.Tool(t, prefix+"gcc")
			path := strings.TrimSpace(output(t, prefix+"gcc", "-print-file-name=libc.so.6"))
			file, err := elf.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = file.Close() }()
			text := file.Section(".text")
			code, _ := text.Data()
			instructions, whole := Decode(arch, code, text.Addr)
			if !whole {
				t.Fatalf("stopped at %#x", instructions[len(instructions)-1].End())
			}
			byAddress := map[uint64]Instruction{}
			for _, i := range instructions {
				byAddress[i.Address] = i
			}
			compared := 0
			for line := range strings.Lines(output(t, prefix+"objdump", "-dz", "-j.text", "--no-show-raw-insn", path)) {
				hex, listed, isCode := strings.Cut(strings.TrimSpace(line), ":\t")
				address, err := strconv.ParseUint(hex, 16, 64)
				if !isCode || err != nil {
					continue
				}
				// Most lines are moves, on which the patterns would be slow.
				want := Next
				if !strings.HasPrefix(listed, "mov") {
					want = flowOf(listed)
				}
				i, found := byAddress[address]
				if !found || i.Flow != want || i.Target != 0 && !strings.Contains(listed, strconv.FormatUint(i.Target, 16)+" <") {
					t.Fatalf("%s: decoded as %+v", line, i)
				}
				compared++
			}
			// objdump takes fwait as a prefix.
			if extra := len(instructions) - compared; compared < 100_000 || extra < 0 || extra > 16 {
				t.Errorf("%d instructions, and objdump has %d", len(instructions), compared)
			}
		})
	}
}

func output(t *testing.T, program string, args ...string) string {
	text, err := exec.Command(program, args...).Output()
	if err != nil {
		t.Fatal(program, err)
	}
	return string(text)
}

func TestWhatTheKernelRefuses(t *testing.T) {
	for _, c := range []struct {
		arch, text, code string
		refused, keeps   bool
	}{
		{"amd64", "lock incl (%rdi)", "\xf0\xff\x07", true, true},
		{"amd64", "lock xadd %eax,(%rdi)", "\xf0\x0f\xc1\x07", true, false},
		{"amd64", "vpbroadcastb %esi,%ymm16", "\x62\xe2\x7d\x28\x7a\xc6", true, true},
		{"amd64", "vmovd %xmm0,%eax", "\xc5\xf9\x7e\xc0", true, false},
		{"amd64", "endbr64", "\xf3\x0f\x1e\xfa", false, true},
		{"amd64", "push %rbp", "\x55", false, false},
		{"arm64", "retaa", "\xff\x0b\x5f\xd6", true, false},
		{"arm64", "ldaxr w0,[x1]", "\x20\xfc\x5f\x88", true, false},
		{"arm64", "bti c", "\x5f\x24\x03\xd5", false, true},
	} {
		got, whole := Decode(c.arch, []byte(c.code), 0x1000)
		if !whole || len(got) != 1 || got[0].Refused != c.refused || got[0].KeepsRegisters != c.keeps {
			t.Errorf("%s: %+v", c.text, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\xc5\xf8\x77\x62\xe2\x7d\x28\x7a\xc6\x3e\xff\xe0\xc3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, arch := range []string{"amd64", "arm64"} {
			instructions, whole := Decode(arch, code, 0)
			end := uint64(0)
			for _, i := range instructions {
				if i.Address != end || i.Size == 0 {
					t.Fatalf("%+v does not follow %#x", i, end)
				}
				end = i.End()
			}
			if whole != (end == uint64(len(code))) {
				t.Fatalf("whole is %v at %d of %d", whole, end, len(code))
			}
		}
	})
}
