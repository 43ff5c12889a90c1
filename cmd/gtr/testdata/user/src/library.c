// A library with two versions of a function.
int old_work(int n) { return n; }
int new_work(int n) { return n + VARIANT; }
__asm__(".symver old_work, work@V1\n.symver new_work, work@@V2");

// The first byte of the code, as this process has it. A uprobe changes that.
int first_byte(void) { return *(volatile unsigned char *)new_work; }
