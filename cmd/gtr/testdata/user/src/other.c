// A second unit for calls.c.
struct opaque { int secret; };

__attribute__((noipa)) static int helper(int n) { return n * 10; }

int other_unit(int n) { return helper(n) + 1; }

struct opaque *get_opaque(void) {
	static struct opaque one = {42};
	return &one;
}
