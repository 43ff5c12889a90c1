// The program that the scripts in this folder probe. It handles twenty orders.
enum size { SMALL = 1, LARGE = 4 };

struct line {
  short quantity;
  unsigned char flags[3];
};

struct order {
  int id;
  char customer[12];
  long cents;
  unsigned urgent : 1, shelf : 5;
  enum size size;
  struct line lines[2];
  const char *note;
  struct order *previous;
};

int handle(struct order *order, int discount) { return order->id % 7 ? order->cents - discount : -2; }

int main(void) {
  static struct order orders[20];
  for (int i = 0; i < 20; i++) {
    struct order bakery = {.customer = "bakery", .note = "fresh"}, garage = {.customer = "garage", .note = "with \"care\""};
    struct order *order = &orders[i];
    *order = i % 4 ? bakery : garage;
    order->id = i, order->cents = i * i * 37, order->urgent = i & 1, order->shelf = i, order->size = i % 5 ? SMALL : LARGE;
    order->lines[1] = (struct line){-i, {1, 2, 200}};
    order->previous = i ? order - 1 : 0;
    // bpftrace cannot read a page that the program has not touched.
    (void)*(volatile const char *)order->note;
    handle(order, 5 - i);
  }
}
