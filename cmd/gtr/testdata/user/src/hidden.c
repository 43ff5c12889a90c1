// Once this program is stripped, only its debug file knows these functions, their types and the variable.
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

struct order {
  int id, quantity;
};

static volatile struct order last;

static __attribute__((noipa)) void place(struct order *order) {
  DTRACE_PROBE1(shop, placed, order);
  lseek(-1, order->id, 0);
  last = *order;
}

// With an argument, it goes on until that file exists.
int main(int count, char **words) {
  struct order order = {7, 42};
  for (place(&order); count > 1 && access(words[1], F_OK) != 0; place(&order)) usleep(20000);
  return 0;
}
