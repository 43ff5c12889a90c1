// Each of these programs does one of several actions, which its first argument names.
#include <string.h>

struct action {
  const char *name;
  void (*run)(void);
};

#define ACTION(name) {#name, name}

// RUN_ACTION(name, ACTION(a), ACTION(b), ...) runs the action of that name, and gives the program's exit status.
#define RUN_ACTION(name, ...) run_action(name, (const struct action[]){__VA_ARGS__, {NULL, NULL}})

// It is always inlined, so that each action's caller is main.
static inline __attribute__((always_inline)) int run_action(const char *name, const struct action *actions) {
  for (; name && actions->name; actions++) {
    if (strcmp(name, actions->name) == 0) {
      actions->run();
      return 0;
    }
  }
  return 2;
}
