package probepoint

import (
	"runtime"
	"strings"
	"testing"
)

// Each function's name says whether it is contained.
const containment = `
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
volatile int sink;
int (*pointer)(int);
jmp_buf escape;
KEPT int yes_leaf(int n) { return n + 1; }
KEPT int yes_calls(int n) { return yes_leaf(n) + yes_leaf(n + 1); }
KEPT int yes_tail(int n) { return yes_calls(n * 2); }
KEPT int yes_libc(int n) { if (n < 0) abort(); return write(1, "", n) + 1; }
KEPT int yes_array(int n) { volatile int a[99]; for (int i = 0; i < n; i++) a[i] = i; return a[n / 2]; }
KEPT int no_pointer(int n) { return pointer(n) + 1; }
KEPT int no_pointer_below(int n) { return no_pointer(n) + 1; }
KEPT int no_recursion(int n) { if (n) sink = no_recursion(n - 1); return n; }
KEPT int no_odd(int n);
KEPT int no_even(int n) { return n ? no_odd(n - 1) : 1; }
KEPT int no_odd(int n) { return n ? no_even(n - 1) : 0; }
KEPT void *no_return_address(void) { sink++; return __builtin_return_address(0); }
KEPT int no_callback(void *p) { qsort(p, 2, 1, p); return sink; }
KEPT int no_longjmp(int n) { if (n) longjmp(escape, 1); return n; }
KEPT long no_system_call(long n) { asm volatile("syscall" : "+a"(n) : : "rcx", "r11"); return n; }
KEPT void no_other_stack(void *p) { asm volatile("mov %0, %%rsp" : : "r"(p)); }
#define LINK(name, below) KEPT int name(int n) { return below(n) + 1; }
#define FOUR(name, below) LINK(name##1, below) LINK(name##2, name##1) LINK(name##3, name##2) LINK(name, name##3)
FOUR(a, yes_leaf) FOUR(b, a) FOUR(c, b) FOUR(d, c)
LINK(yes_14_deep, c) LINK(no_18_deep, d)
#ifdef ALTERNATE
int alternate(stack_t *s) { return sigaltstack(s, 0); }
#endif
int main(void) { return 0; }
`

func TestContained(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 gains by uretprobes")
	}
	for flags, isProgramSafe := range map[string]bool{
		"": true, "-fno-omit-frame-pointer -fstack-protector-all": true, "-no-pie -fno-pie -fno-plt": true,
		"-DALTERNATE": false, "-shared -fPIC": false,
	} {
		b, seen := buildFrom(t, containment, "gcc", strings.Fields(flags)...), 0
		for _, f := range b.Functions() {
			if answer, _, _ := strings.Cut(f.Symbol, "_"); (answer == "yes" || answer == "no") && !isCold(b, f) {
				if seen++; IsContained(b, f) != (answer == "yes" && isProgramSafe) {
					t.Errorf("with %q, %s is contained: %v", flags, f.Symbol, IsContained(b, f))
				}
			}
		}
		if seen != 17 {
			t.Errorf("with %q there are %d functions", flags, seen)
		}
	}
}
