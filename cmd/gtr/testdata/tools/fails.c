// fails makes one system call that fails for a known reason: fails ACTION [PATH].
// It is static, so that it opens no libraries.
// Link with: -static
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include "actions.h"

static const char *path;

static void unaligned(void) {
  static char data[4096] __attribute__((aligned(4096)));
  pwrite(open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600), data, 100, 1);
}

static void congestion(void) { setsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_CONGESTION, "none", 4); }
static void option(void) { mount("none", path, "tmpfs", 0, "size=much"); }
static void missing(void) { open("/no/such/file", O_RDONLY); }

static void denied(void) {
  setuid(1000);
  open(path, O_RDONLY);
}

int main(int argc, char **argv) {
  path = argv[2];
  return RUN_ACTION(argv[1], ACTION(unaligned), ACTION(congestion), ACTION(option), ACTION(missing), ACTION(denied));
}
