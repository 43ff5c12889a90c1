// C++ data, for comparing what gtr reads with what gdb reads.
#include <memory>
#include <string>
#include <vector>

namespace shop {
enum class Size : unsigned char { Small, Large = 200 };

struct Item {
	virtual ~Item() = default;
	int id = 7, hidden = 1;
};

struct Priced {
	double price = 9.75;
};

template <class T> struct Box {
	T value;
};

class Cart : public Item, public Priced {
	static int carts;
	int hidden = 2;
	Size size = Size::Large;
	std::string owner = "a name that is too long to be kept inline";
	std::vector<int> counts{4, 5, 6};
	std::unique_ptr<Priced> offer = std::make_unique<Priced>();
	Box<Box<float>> weight{{0.25f}};
	const int &alias = id;
};

int Cart::carts = 12;
namespace limits {
long most = 99;
}
}

shop::Cart *root;

__attribute__((noipa)) void visit(shop::Cart *order) { (void)order; }
__attribute__((noipa)) void done() {}

int main() {
	visit(root = new shop::Cart);
	done();
}
