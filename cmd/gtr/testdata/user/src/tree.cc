// tree makes calls that exceptions leave, from four threads.
#include <thread>
#include <vector>

#define FUNCTION __attribute__((noipa))

namespace shop {
FUNCTION int release() { return 0; }
FUNCTION int after() { return 7; }
FUNCTION void refuse() { throw 1; }

struct Guard {
  ~Guard() { release(); }
};

FUNCTION int price(int item) {
  if (item < 0) refuse();
  return item;
}

FUNCTION int total(int item) {
  Guard guard;
  return price(item) + 1;
}

FUNCTION int order(int item) {
  try {
    return total(item) + 1;
  } catch (int) {
    return after() + 1;
  }
}
}  // namespace shop

FUNCTION int from_deeper(int item) { return shop::order(item) + 1; }

int main() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) {
    threads.emplace_back([] {
      for (int n = 0; n < 25; n++) {
        shop::order(-1);
        from_deeper(5);
      }
    });
  }
  for (auto &thread : threads) thread.join();
}
