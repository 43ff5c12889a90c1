// job NAME PORT MILLISECONDS is the program in the tests' containers. It leaves NAME in all that it does, so that a
// test can tell which container each event belongs to.
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void try_open(const char *name) { close(open(name, O_RDONLY)); }

int main(int argc, char **argv) {
  prctl(PR_SET_NAME, argv[1]);
  for (int i = 0; i < 20; i++) try_open(argv[1]);

  struct sockaddr_in address = {AF_INET, htons(atoi(argv[2])), {htonl(INADDR_LOOPBACK)}};
  connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);

  // A negative time says to wait until the container is stopped.
  long milliseconds = atol(argv[3]);
  while (milliseconds < 0) pause();
  for (clock_t start = clock(); clock() - start < milliseconds * (CLOCKS_PER_SEC / 1000);) {
  }
}
