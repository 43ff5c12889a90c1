// Calls at many depths of stack, under a seccomp filter that allows only what it needs.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

volatile int sink;

KEPT int leaf(int n) { return n + 1; }
#ifdef AGAIN
KEPT int opaque(int n);
static int again(int n) { return n < 199 ? opaque(n + 1) + 1 : 0; }
int (*volatile pointer)(int) = again;
#else
int (*volatile pointer)(int) = leaf;
#endif

// No one can tell what it calls, and it ends in a function of which one can.
KEPT int opaque(int n) { return leaf(pointer(n)); }

KEPT int descend(int depth) {
	sink = depth > 1 ? descend(depth - 1) : opaque(0);
	return depth;
}

int main(int argc, char **argv) {
	struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(SYS_exit_group), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
	struct sock_fprog filter = {sizeof code / sizeof *code, code};
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
	for (int depth = atoi(argv[1]); depth <= atoi(argv[2]); depth++) sink = descend(depth);
	_exit(0);
}
