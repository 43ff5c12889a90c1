// Data of every kind, for comparing what gtr reads with what gdb reads.
#include <math.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum state { IDLE, BUSY = 7, BROKEN = -2 };

struct node {
	short id;
	const char *label;
	struct node *next;
};

struct __attribute__((packed)) header {
	char version;
	struct node *owner;
	unsigned long wide : 61, tail : 3;
};

struct order {
	int count;
	unsigned long big;
	signed char small;
	bool paid;
	enum state state, unnamed;
	unsigned urgent : 1;
	int delta : 5;
	enum state narrow : 4;
	float ratio;
	double total;
	char code[8];
	unsigned char digest[3];
	const char *name, *none, *wild, *long_text;
	int grid[2][3];
	struct node first, pair[2], *list;
	union {
		long number;
		double real;
	};
	struct header header;
	void *opaque;
	int (*callback)(const char *);
	int *counter;
	const char **names;
	struct in_addr peer;
	struct in6_addr local;
	__int128 huge;
	char rest[];
} *root;

float floats[] = {0, -0.0f, 1.5f, -1.5f, 0.1f, 1e-45f, 1e-40f, 1.17549435e-38f, 3.40282347e38f, 1000, INFINITY, -INFINITY, NAN};

__attribute__((noipa)) void visit(struct order *order) { (void)order; }
__attribute__((noipa)) void weigh(float *f, double *d) { (void)f, (void)d; }
struct parcel {
	struct {
		long id;
		double weight;
	} inner;
};
__attribute__((noipa)) void send_parcel(struct parcel parcel) { (void)parcel; }
__attribute__((noipa)) void done(void) {}

int main(void) {
	static struct node third = {3, "third"}, second = {2, "sec\"ond\n", &third};
	static const char *names[] = {"one"};
	static int counter = 41;
	static char text[400];
	root = malloc(sizeof *root);
	*root = (struct order){
		.count = -5, .big = 1ul << 63 | 1, .small = -3, .paid = true, .state = BUSY, .unnamed = 5, .urgent = 1, .delta = -9, .narrow = BROKEN,
		.ratio = 0.1f, .total = 1234.5678901234567, .code = "abc\0def", .digest = {1, 0, 3}, .name = "bakery", .wild = (char *)8,
		.long_text = memset(text, 'x', sizeof text - 1), .grid = {{1, 2, 3}, {4, 5, 6}}, .first = {1, "first", &second},
		.pair = {{10, "left"}, {11, "right", &third}}, .list = &second, .real = 2.5, .header = {2, &third, 0x123456789abcdef, 5},
		.opaque = &counter, .callback = atoi, .counter = &counter, .names = names, .peer = {htonl(0x0a000001)}, .local = IN6ADDR_LOOPBACK_INIT,
		.huge = (__int128)0x1234 << 80,
	};
	visit(root);
	send_parcel((struct parcel){{6, 0.5}});
	for (unsigned i = 0; i < sizeof floats / sizeof *floats; i++) {
		double same = floats[i];
		weigh(&floats[i], &same);
	}
	done();
}
