// Overloads, templates, classes and exceptions.
#include <cstdio>
#include <cstdlib>
#include <string>

#define KEPT __attribute__((noipa))

volatile long sink;

namespace shop {
struct Base { int id; };
struct Empty {};
struct Owner { long value; KEPT ~Owner() { sink = value; } };

class Cart : public Base {
public:
	KEPT Cart(int first) : Base{first}, items(0) {}
	KEPT int add(int count) { return items += count; }
	KEPT virtual int total(const Base &other) { return items + other.id; }
	int peek() { sink = items; return items; }
	int items;
};

KEPT int price(int cents) { return cents; }
KEPT int price(const char *name) { return name[0]; }
KEPT int price(const char *name, int count) { return name[0] * count; }
template <typename T> KEPT T twice(T value) { return value + value; }
KEPT Owner pass(Owner owner, Empty, int after) { return Owner{owner.value + after}; }
}

namespace {
KEPT int hidden(int n) { return n; }
}

KEPT int thrower(int n) {
	std::string cleaned(100, 'x');
	if (n % 2) throw n;
	return cleaned.size() + n;
}

KEPT int tail(int n) { return thrower(n); }
// One path returns, one throws, and one ends in the C library.
KEPT long mixed(int n, const char *digits) {
	if (thrower(n) == 100) return -1;
	return strtol(digits, nullptr, 10);
}
int (*volatile pointer)(int) = thrower;
KEPT int by_pointer(int n) { return pointer(n); }

int main() {
	shop::Cart cart(7);
	sink = cart.add(2) + cart.add(3) + cart.total(shop::Base{30}) + cart.peek();
	sink = shop::price(99) + shop::price("tea") + shop::price("jam", 2);
	sink = shop::twice<int>(4) + shop::twice<long>(5) + hidden(6);
	sink = shop::pass(shop::Owner{40}, {}, 2).value;
	int caught = 0;
	for (int i = 0; i < 10; i++) {
		for (auto f : {thrower, tail, by_pointer}) {
			try { sink = f(i); } catch (int) { caught++; }
		}
	}
	for (int i = 0; i < 3; i++) {
		try { sink = mixed(i, "321"); } catch (int) { caught++; }
	}
	printf("caught %d\n", caught);
}
