package cdef

import (
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/internal/need"
)

// The constants that programs also see must have the values that gcc gives them, on both architectures.
func TestHeadersAgreeWithGCC(t *testing.T) {
	headers := strings.Fields(`errno.h signal.h fcntl.h sys/socket.h sys/mman.h sys/stat.h netinet/in.h netinet/tcp.h sys/syscall.h stdint.h
		linux/errno.h linux/fcntl.h linux/mman.h linux/sched.h linux/in.h linux/if_ether.h linux/futex.h linux/stat.h asm/signal.h`)
	for arch, compiler := range map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"} {
		need.Tool(t, compiler)
		for _, header := range headers {
			include := "#include <" + header + ">\n"
			scope, constants, err := NewScope(target.ArchNamed(arch), nil).Declare(whole("test", include))
			if err != nil {
				t.Fatal(err)
			}
			own := strings.Join(knownHeaders()[header].lines, "")
			text := "#define _GNU_SOURCE\n" + include + "#include <limits.h>\n"
			for _, c := range constants {
				// A kernel header includes more inside the kernel, and a bound grows with its version.
				isChecked := !strings.HasPrefix(header, "linux/") || strings.Contains(own, " "+c.Name+"=") || c.Name[0] == 'E' || c.Name[0] == 'O'
				if isChecked && !strings.HasSuffix(c.Name, "_MAX") && !scope.fromHeaders[c.Name].isEnumerator {
					text += fmt.Sprintf("#ifdef %s\n_Static_assert((long)(%[1]s) == %dL, %[1]q);\n#define CHECKED\n#endif\n", c.Name, c.Value)
				}
			}
			gcc := exec.Command(compiler, "-fsyntax-only", "-w", "-xc", "-")
			gcc.Stdin = strings.NewReader(text + "#ifndef CHECKED\n#error nothing was compared\n#endif\n")
			if out, err := gcc.CombinedOutput(); err != nil {
				t.Errorf("%s on %s: %.2000s", header, arch, out)
			}
		}
	}
}

func TestInclude(t *testing.T) {
	local := func(name string, isQuoted bool, from *diag.File) *diag.File {
		if name == "own.h" && isQuoted && from.Name == "test" {
			return diag.NewFile(name, "#include <linux/fs.h>\n#define OWN (MINORBITS + 1)\n")
		}
		return nil
	}
	empty := NewScope(target.ArchNamed("amd64"), nil)
	s, constants, err := empty.Reading(local).Declare(whole("test", `
		#include <net/sock.h>
		#include <linux/nsproxy.h>
		#include "own.h"
		#include <no/such.h>
		#if !defined(AF_INET) || AF_INET6 != 10 || AT_FDCWD >= 0
		#include <never.h>
		#endif
		#undef EIO
		#define TEXT "a b"
		#define CALL(x) x
		enum colour { EPERM = 7 };
		struct s { char name[TASK_COMM_LEN]; int ENOENT; union { int last; } }`))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []Constant{{"TCP_CLOSE", 7}, {"ERESTARTSYS", 512}, {"TASK_UNINTERRUPTIBLE", 2}, {"EPERM", 7}, {"OWN", 21}} {
		if !slices.Contains(constants, want) {
			t.Errorf("the constants lack %v", want)
		}
	}
	if slices.Contains(constants, Constant{"EPERM", 1}) || len(empty.fromHeaders) > 0 {
		t.Error("a header's constant has replaced the text's own, or changed the scope before it")
	}
	for name, want := range map[string]string{"OWN": "( 20 + 1 )", "TEXT": `"a b"`, "AF_INET": "2", "CALL": "", "EIO": "", "EPERM": ""} {
		if got, ok := s.Macro(name); got != want || ok != (want != "") {
			t.Errorf("the macro %s is %q, %t; want %q", name, got, ok, want)
		}
	}
	if enum, value, _ := s.Enumerator("EPERM"); enum.Name != "colour" || value != 7 {
		t.Errorf("EPERM is %d in %v", value, enum)
	}
	if missing := s.MissingHeaders(); len(missing) != 1 || missing[0].Text() != "<no/such.h>" {
		t.Errorf("the missing headers are at %v", missing)
	}
	if size, _ := s.Evaluate("sizeof(struct s)"); size != 24 {
		t.Errorf("struct s has %d bytes, want 24", size)
	}
}

func TestLibraryAgreesWithGCC(t *testing.T) {
	for arch, compiler := range map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"} {
		// Each header must bring all the types that its own depend on.
		text, empty := "", NewScope(target.ArchNamed(arch), nil)
		for header := range knownHeaders() {
			if include := "#include <" + header + ">\n"; strings.Contains(libraryTypes, " "+header) {
				if _, _, err := empty.Declare(whole("test", include)); err != nil {
					t.Errorf("%s on %s: %v", header, arch, err)
				}
				text += include
			}
		}
		s, _, err := empty.Declare(whole("test", text))
		if err != nil || len(s.tags) < 20 {
			t.Fatalf("%d structs, and the error %v", len(s.tags), err)
		}
		assert := func(expression string) {
			n, err := s.Evaluate(expression)
			if err != nil {
				t.Fatal(err)
			}
			text += fmt.Sprintf("_Static_assert((%s) == %d, %[1]q);\n", expression, n)
		}
		for name, typ := range s.typedefs {
			if assert("sizeof(" + name + ")"); reflect.TypeOf(btf.UnderlyingType(typ)) == reflect.TypeFor[*btf.Int]() {
				assert("(" + name + ")-1 < 0")
			}
		}
		for _, typ := range s.tags {
			name := types.CName(typ)
			assert("sizeof(" + name + ")")
			for _, m := range types.Members(typ) {
				if size, _ := btf.Sizeof(m.Type); !strings.HasPrefix(m.Name, "__") {
					text += fmt.Sprintf("_Static_assert(offsetof(%s, %s) == %d && sizeof(((%[1]s *)0)->%[2]s) == %[4]d, %[2]q);\n", name, m.Name, m.Offset.Bytes(), size)
				}
			}
		}
		gcc := exec.Command(need.Tool(t, compiler), "-fsyntax-only", "-w", "-D_GNU_SOURCE", "-xc", "-")
		gcc.Stdin = strings.NewReader(text)
		if out, err := gcc.CombinedOutput(); err != nil {
			t.Errorf("on %s: %.2000s", arch, out)
		}
	}
}

func TestUnknownNamesInConditions(t *testing.T) {
	strict := NewScope(target.ArchNamed("amd64"), nil).Reading(func(string, bool, *diag.File) *diag.File { return nil })
	for text, want := range map[string]string{
		"#include <linux/version.h>\n#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 0, 0)": "value of LINUX_VERSION_CODE",
		"#if __clang_major__ > 3":                               "value of __clang_major__",
		"#include <errno.h>\n#if defined(OWN) && OWN > EPERM":   "",
		"#if OWN || __SIZEOF_POINTER__ != 8\n#error wrong size": "",
	} {
		if _, _, err := strict.Declare(whole("test", text+"\n#endif\n")); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", text, err, want)
		}
	}
}
