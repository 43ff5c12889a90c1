package probepoint

import (
	"runtime"
	"strings"
	"testing"

	"gtr/runtime/binary/symbol"
)

// Each function's name says whether it may have a uretprobe. Each macro adds one hazard, far from those functions.
const callsByPointer = `
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#define KEPT __attribute__((noipa))
volatile int sink;
KEPT int yes_leaf(int n) { return n + 1; }
KEPT int no_in_data(int n), no_in_code(int n), no_below_callback(int n);
KEPT int no_callback(int n) { return no_below_callback(n) + 1; }
int (*volatile pointer)(int), (*table[])(int) = {yes_leaf, no_in_data, no_callback};
KEPT int yes_pointer(int n) { return pointer(n) + 1; }
KEPT int yes_pointer_below(int n) { return yes_pointer(n) + 1; }
KEPT int yes_sorts(void *p) { qsort(p, 2, 1, p); return sink; }
KEPT int no_in_data(int n) { return table[n](n) + 1; }
KEPT int no_in_code(int n) { return pointer(n) + 2; }
KEPT int no_below_callback(int n) { return pointer(n) + 3; }
KEPT int no_recursion(int n) { if (n) sink = no_recursion(n - 1); return n; }
KEPT int yes_above_recursion(int n) { return no_recursion(n) + 1; }
KEPT void *no_return_address(void) { sink = pointer(1); return __builtin_return_address(0); }
KEPT void *no_tail_call_to_that(void) { sink++; return no_return_address(); }
KEPT void hazard(void *p) {
#if defined CONTEXT
	swapcontext(p, p);
#elif defined LONGJMP
	longjmp(p, 1);
#elif defined EXIT
	pthread_exit(p);
#elif defined PLUGIN
	dlopen(p, RTLD_NOW);
#elif defined JIT
	mmap(p, 1, PROT_EXEC, 0, 0, 0);
#elif defined UNNAMED
	asm(".pushsection .text.other, \"ax\"\n mov %rdi, %rsp\n ret\n .popsection");
#endif
}
int main(void) { pointer = no_in_code; return yes_pointer_below(1) + 1; }
`

func TestCallGraph(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 gains by uretprobes")
	}
	build := func(flags string) *symbol.Binary {
		return buildFrom(t, callsByPointer, "gcc", strings.Fields(flags)...)
	}
	// The C library is known by its name alone.
	libraries := map[string]*symbol.Binary{"/lib/libc.so.6": nil}
	for _, flags := range []string{"", "-fno-omit-frame-pointer -fcf-protection", "-no-pie -fno-pie -fno-plt"} {
		b, seen := build(flags), 0
		g := ReadCallGraph(b, libraries)
		for _, f := range b.Functions() {
			if answer, _, _ := strings.Cut(f.Symbol, "_"); answer == "yes" || answer == "no" {
				if seen++; g.AllowsUretprobe(f) != (answer == "yes") {
					t.Errorf("with %q, %s may have a uretprobe: %v", flags, f.Symbol, g.AllowsUretprobe(f))
				}
			}
		}
		if seen != 12 {
			t.Errorf("with %q there are %d functions", flags, seen)
		}
	}
	for _, flags := range []string{"-DCONTEXT", "-DLONGJMP", "-DEXIT", "-DPLUGIN", "-DJIT", "-DUNNAMED", "-static", "-shared -fPIC"} {
		if ReadCallGraph(build(flags), libraries) != nil {
			t.Errorf("with %q, the program counts as harmless", flags)
		}
	}
	program := build("")
	if ReadCallGraph(program, nil) != nil {
		t.Error("a program counts as harmless although one of its libraries was not found")
	}
	for flags, isHarmless := range map[string]bool{"": true, "-DCONTEXT": false, "-DUNNAMED": false} {
		libraries["/lib/libother.so"] = build("-shared -fPIC " + flags)
		if (ReadCallGraph(program, libraries) != nil) != isHarmless {
			t.Errorf("a library built with %q counts as harmless: %v", flags, !isHarmless)
		}
	}
}
