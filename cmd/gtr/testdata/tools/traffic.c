// traffic uses sockets in every way that the network tools must see: traffic ACTION [COMMAND...].
//
// It writes what a tool should report to files named NAME.want, one line for each row. The numbers are its own
// or the kernel's. If ISOLATED is set, it works in a new network namespace, whose counters nothing else disturbs, and
// also does what needs the namespace's settings, or kernel functions to be seen. Only a guest sets that.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actions.h"

#define must(call) checked((long)(call), #call, __LINE__)
#define expect(condition) checked((condition) ? 0 : -1, #condition, __LINE__)

enum { TCP = IPPROTO_TCP, MPTCP = IPPROTO_MPTCP, PAGE = 4096 };

static char data[1 << 16] __attribute__((aligned(PAGE)));
static char **command;
static int isolated;

static long checked(long result, const char *text, int line) {
  if (result >= 0) return result;
  fprintf(stderr, "traffic.c:%d: %s: %m\n", line, text);
  exit(1);
}

static void want(const char *name, const char *format, ...) {
  char path[64];
  va_list values;
  snprintf(path, sizeof path, "%s.want", name);
  int fd = must(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600));
  va_start(values, format);
  vdprintf(fd, format, values);
  va_end(values);
  close(fd);
}

// The namespace.

static void set_sysctl(const char *name, const char *value) {
  char path[128];
  snprintf(path, sizeof path, "/proc/sys/net/ipv4/%s", name);
  int fd = must(open(path, O_WRONLY));
  must(write(fd, value, strlen(value)));
  close(fd);
}

static void configure(unsigned long request, struct ifreq settings) {
  int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
  must(ioctl(fd, request, &settings));
  close(fd);
}

static void isolate(void) {
  must(unshare(CLONE_NEWNET));
  configure(SIOCSIFFLAGS, (struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

// Gives the loopback device a queue that holds nothing, or takes it away again.
static void choke(int on) {
  struct {
    struct nlmsghdr header;
    struct tcmsg where;
    struct rtattr kind;
    char name[8];
    struct rtattr options;
    struct tc_fifo_qopt limit;
  } request = {
    {sizeof request, on ? RTM_NEWQDISC : RTM_DELQDISC, NLM_F_REQUEST | (on ? NLM_F_CREATE : 0)},
    {.tcm_ifindex = 1, .tcm_parent = TC_H_ROOT}, {12, TCA_KIND}, "pfifo", {8, TCA_OPTIONS}, {0},
  };
  int fd = must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
  must(write(fd, &request, sizeof request));
  expect(recv(fd, data, sizeof data, MSG_DONTWAIT) < 0); // Only an error is answered.
  close(fd);
}

// Returns one of the namespace's counters. The files have pairs of lines: one with names, and one with values.
static long counter(const char *file, const char *group, const char *name) {
  static char names[8192], values[8192];
  FILE *table = fopen(file, "r");
  while (fgets(names, sizeof names, table) && fgets(values, sizeof values, table)) {
    if (strncmp(names, group, strlen(group)) != 0) continue;
    for (char *n = names, *v = values, *word; (word = strsep(&n, " \n"));) {
      char *value = strsep(&v, " \n");
      if (strcmp(word, name) == 0) return fclose(table), atol(value);
    }
  }
  return must(-1);
}

static long snmp(const char *group, const char *name) { return counter("/proc/self/net/snmp", group, name); }
static long netstat(const char *name) { return counter("/proc/self/net/netstat", "TcpExt:", name); }

// io_uring, with one request at a time.

static struct {
  int fd;
  struct io_uring_params layout;
  char *queues;
  struct io_uring_sqe *requests;
} ring;

static void open_ring(void) {
  ring.layout.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQE32;
  ring.fd = must(syscall(SYS_io_uring_setup, 8, &ring.layout));
  ring.queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
  ring.requests = mmap(NULL, 8 * sizeof *ring.requests, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
  must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, (int[]){-1}, 1));
}

// Returns the sum of the results of a request's completions.
static int submit(struct io_uring_sqe request) {
  if (!ring.queues) open_ring();
  volatile unsigned *tail = (void *)(ring.queues + ring.layout.sq_off.tail), *head = (void *)(ring.queues + ring.layout.cq_off.head);
  ring.requests[0] = request;
  ++*tail;
  for (int total = 0, first = 1;; first = 0) {
    must(syscall(SYS_io_uring_enter, ring.fd, first, 1, IORING_ENTER_GETEVENTS, NULL, 0));
    struct io_uring_cqe done = *(struct io_uring_cqe *)(ring.queues + ring.layout.cq_off.cqes + 32 * (*head % ring.layout.cq_entries));
    ++*head;
    total += done.res;
    if (!(done.flags & IORING_CQE_F_MORE)) return total;
  }
}

#define uring(operation, ...) submit((struct io_uring_sqe){.opcode = IORING_OP_##operation, __VA_ARGS__})

// The C library's headers may be older than these operations.
enum { IORING_OP_BIND_ = 56, IORING_OP_RECV_ZC_ = 58, REGISTER_ZCRX = 32, ZCRX_WITHOUT_DEVICE = 2 };

static int kernel_has_operation(int operation) {
  static struct io_uring_probe answer;
  if (!ring.queues) open_ring();
  answer = (struct io_uring_probe){0};
  must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_PROBE, &answer, 0));
  return answer.last_op >= operation;
}

// Prepares for io_uring's zero-copy receive, and returns whether the kernel can do that without a network card.
static int register_receive_area(void) {
  char *memory = mmap(NULL, 17 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  __u64 area[6] = {(long)memory, 16 * PAGE}, region[8] = {(long)memory + 16 * PAGE, PAGE, 1};
  __u64 request[12] = {0, 16 | (__u64)ZCRX_WITHOUT_DEVICE << 32, (long)area, (long)region};
  return kernel_has_operation(IORING_OP_RECV_ZC_) && syscall(SYS_io_uring_register, ring.fd, REGISTER_ZCRX, request, 1) == 0;
}

// Sockets.

// An address is large enough for both families, which keep the port in the same place.
typedef struct sockaddr_in6 address;

static address at(const char *host, int port) {
  address a = {strchr(host, ':') ? AF_INET6 : AF_INET, htons(port)};
  inet_pton(a.sin6_family, host, a.sin6_family == AF_INET ? (void *)&((struct sockaddr_in *)&a)->sin_addr : (void *)&a.sin6_addr);
  return a;
}

static int port_of(int fd) {
  address a;
  must(getsockname(fd, &a, &(socklen_t){sizeof a}));
  return ntohs(a.sin6_port);
}

static void set_option(int fd, int level, int name, int value) { must(setsockopt(fd, level, name, &value, sizeof value)); }

static int new_socket(const char *host, int protocol) {
  return must(socket(at(host, 0).sin6_family, protocol == IPPROTO_UDP ? SOCK_DGRAM : SOCK_STREAM, protocol));
}

static const char *protocol_name(int protocol) { return protocol == TCP ? "TCP" : protocol == MPTCP ? "MPTCP" : "UDP"; }

static int try_bind(int fd, const char *host, int port) {
  address a = at(host, port);
  int result = bind(fd, &a, sizeof a) < 0 ? -errno : 0, protocol, reuse;
  must(getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}));
  must(getsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, &(socklen_t){sizeof reuse}));
  want("binds", "%s %s %d %d %s\n", protocol_name(protocol), host, result ? port : port_of(fd), result, reuse ? "true" : "false");
  return result;
}

static int bound(const char *host, int protocol) {
  int fd = new_socket(host, protocol);
  must(try_bind(fd, host, 0));
  return fd;
}

static int listening(const char *host, int protocol, int backlog) {
  int fd = bound(host, protocol);
  must(listen(fd, backlog));
  return fd;
}

static int try_connect(int fd, const char *host, int port) {
  address a = at(host, port);
  return connect(fd, &a, sizeof a) < 0 ? -errno : 0;
}

static int connected(const char *host, int protocol, int port) {
  int fd = new_socket(host, protocol);
  must(try_connect(fd, host, port));
  return fd;
}

static int connecting(const char *host, int port) {
  int fd = new_socket(host, TCP);
  fcntl(fd, F_SETFL, O_NONBLOCK);
  expect(try_connect(fd, host, port) == -EINPROGRESS);
  return fd;
}

static void await(int fd, int events) { expect(poll(&(struct pollfd){fd, events}, 1, 60000) == 1); }

static void reset(int fd) {
  must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
  close(fd);
}

// Makes a socket drop all that it receives.
static void deafen(int fd) {
  struct sock_fprog program = {1, &(struct sock_filter)BPF_STMT(BPF_RET, 0)};
  must(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program));
}

static struct tcp_info info_of(int fd) {
  struct tcp_info info;
  must(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
  return info;
}

typedef struct {
  int client, server, client_port, server_port;
} connection;

static void want_connection(connection c) {
  want("connects", "%d 0\n", c.server_port);
  want("handshakes", "%d %d\n", c.client_port, c.server_port);
  want("accepts", "%d %d\n", c.server_port, c.client_port);
}

static connection accept_one(int listener, int client) {
  connection c = {client, must(accept(listener, NULL, NULL)), port_of(client), port_of(listener)};
  want_connection(c);
  close(listener);
  return c;
}

static connection open_connection(const char *host, int client_protocol, int server_protocol) {
  int listener = listening(host, server_protocol, 5);
  return accept_one(listener, connected(host, client_protocol, port_of(listener)));
}

// Ends a connection on which the client has sent some bytes. The server answers with 30.
static void finish(connection c, int bytes) {
  expect(write(c.server, data, 30) == 30 && recv(c.client, data, 30, MSG_WAITALL) == 30);
  close(c.client);
  expect(read(c.server, data, 1) == 0);
  close(c.server);
  want("lives", "%d %d %d 30\n%d %d 30 %d\n", c.client_port, c.server_port, bytes, c.server_port, c.client_port, bytes);
  want("bytes", "%d %d sent %d\n%d %d received 30\n", c.client_port, c.server_port, bytes, c.client_port, c.server_port);
  want("bytes", "%d %d sent 30\n%d %d received %d\n", c.server_port, c.client_port, c.server_port, c.client_port, bytes);
}

static void exchange(connection c) {
  expect(write(c.client, data, 100) == 100);
  for (int i = 0; i < 2; i++) expect(recv(c.server, data, 100, MSG_PEEK) == 100);
  expect(read(c.server, data, 100) == 100);
  finish(c, 100);
}

// Each of these moves data from the client to the server, and returns how much.

static int by_vectors(connection c) {
  struct iovec parts[] = {{data, 10}, {data, 20}};
  struct mmsghdr two[] = {{{.msg_iov = parts, .msg_iovlen = 1}}, {{.msg_iov = parts + 1, .msg_iovlen = 1}}};
  expect(pwritev2(c.client, parts, 2, -1, 0) == 30 && preadv2(c.server, parts, 2, -1, 0) == 30);
  expect(sendmmsg(c.client, two, 2, 0) == 2 && recvmmsg(c.server, two, 2, MSG_WAITALL, NULL) == 2);
  return 60;
}

static int by_splice(connection c) {
  int file = must(memfd_create("data", 0)), through[2];
  must(ftruncate(file, 3000));
  must(pipe(through));
  expect(sendfile(c.client, file, NULL, 3000) == 3000 && splice(c.server, NULL, through[1], NULL, 3000, 0) == 3000);
  expect(splice(through[0], NULL, c.client, NULL, 3000, 0) == 3000 && recv(c.server, data, 3000, MSG_WAITALL) == 3000);
  return 6000;
}

static int by_zero_copy(connection c) {
  set_option(c.client, SOL_SOCKET, SO_ZEROCOPY, 1);
  expect(send(c.client, data, 2 * PAGE + 50, MSG_ZEROCOPY) == 2 * PAGE + 50);
  char *window = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, c.server, 0);
  for (int left = 2 * PAGE + 50; left > 0;) {
    struct tcp_zerocopy_receive request = {(long)window, 2 * PAGE, .copybuf_address = (long)data + 4 * PAGE, .copybuf_len = PAGE};
    await(c.server, POLLIN);
    must(getsockopt(c.server, IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE, &request, &(socklen_t){sizeof request}));
    left -= request.length + request.copybuf_len;
  }
  munmap(window, 2 * PAGE);
  await(c.client, POLLERR);
  must(recvmsg(c.client, &(struct msghdr){.msg_control = data, .msg_controllen = 256}, MSG_ERRQUEUE));
  return 2 * PAGE + 50;
}

static int by_io_uring(connection c) {
  struct msghdr message = {.msg_iov = &(struct iovec){data, 20}, .msg_iovlen = 1};
  int through[2];
  must(pipe(through));
  expect(uring(SEND, .fd = c.client, .addr = (long)data, .len = 10) == 10);
  expect(uring(RECV, .fd = c.server, .addr = (long)data, .len = 10, .msg_flags = MSG_PEEK) == 10);
  expect(uring(RECV, .fd = c.server, .addr = (long)data, .len = 10) == 10);
  expect(uring(SENDMSG, .fd = c.client, .addr = (long)&message) == 20 && uring(RECVMSG, .fd = c.server, .addr = (long)&message) == 20);
  expect(uring(WRITE, .fd = c.client, .addr = (long)data, .len = 40) == 40 && uring(READ, .fd = c.server, .addr = (long)data, .len = 40) == 40);
  expect(write(c.client, data, 80) == 80);
  expect(uring(SPLICE, .fd = through[1], .off = -1, .splice_fd_in = c.server, .splice_off_in = -1, .len = 80) == 80);
  return 150;
}

static int by_io_uring_zero_copy(connection c) {
  expect(uring(SEND_ZC, .fd = c.client, .addr = (long)data, .len = 500) == 500);
  if (register_receive_area()) {
    expect(uring(RECV_ZC_, .fd = c.server, .ioprio = IORING_RECV_MULTISHOT, .len = 500) == 500);
    puts("received by io_uring's zero-copy");
  } else {
    expect(read(c.server, data, 500) == 500);
  }
  return 500;
}

static void transfer(int protocol, int (*move)(connection)) {
  connection c = open_connection("127.0.0.9", protocol, protocol);
  finish(c, move(c));
}

static void want_failure(int client_port, int server_port, int result) {
  want("connects", "%d %d\n", server_port, result);
  if (client_port) want("lives", "%d %d 0 0\n", client_port, server_port);
}

static void fail_to_connect(void) {
  int closed = port_of(bound("127.0.0.9", TCP)), fd = bound("127.0.0.1", TCP), port = port_of(fd);
  expect(try_connect(fd, "127.0.0.9", closed) == -ECONNREFUSED);
  want_failure(port, closed, -ECONNREFUSED);

  fd = connecting("127.0.0.9", closed);
  await(fd, POLLOUT);
  want_failure(port_of(fd), closed, -ECONNREFUSED);
  expect(try_connect(fd, "127.0.0.9", closed) == -ECONNREFUSED); // This only fetches the result.

  int deaf = listening("127.0.0.9", TCP, 5);
  deafen(deaf);
  fd = connecting("127.0.0.9", port_of(deaf));
  want_failure(port_of(fd), port_of(deaf), -ECANCELED);
  close(fd);

  // Two sockets share a port, so only one of them can connect to any one address.
  int listener = listening("127.0.0.9", TCP, 5), twins[2];
  for (int i = 0; i < 2; i++) {
    set_option(twins[i] = new_socket("127.0.0.1", TCP), SOL_SOCKET, SO_REUSEADDR, 1);
    must(try_bind(twins[i], "127.0.0.1", i ? port_of(twins[0]) : 0));
  }
  must(try_connect(twins[0], "127.0.0.9", port_of(listener)));
  expect(try_connect(twins[1], "127.0.0.9", port_of(listener)) == -EADDRNOTAVAIL);
  want_failure(port_of(twins[1]), port_of(listener), -EADDRNOTAVAIL);
  expect(try_bind(new_socket("127.0.0.9", TCP), "127.0.0.9", port_of(listener)) == -EADDRINUSE);
  exchange(accept_one(listener, twins[0]));

  if (!isolated) return;
  // The namespace has only its loopback device, and so no route to these addresses.
  expect(try_connect(new_socket("10.9.9.9", TCP), "10.9.9.9", 80) == -ENETUNREACH);
  expect(try_connect(new_socket("::", MPTCP), "::ffff:10.9.9.9", 81) == -ENETUNREACH);
  want_failure(0, 80, -ENETUNREACH);
  want_failure(0, 81, -ENETUNREACH);
}

static void reset_before_accept(void) {
  int listener = listening("127.0.0.9", TCP, 5), client = connected("127.0.0.9", TCP, port_of(listener));
  connection c = {.client_port = port_of(client), .server_port = port_of(listener)};
  await(listener, POLLIN);
  reset(client);
  close(must(accept(listener, NULL, NULL)));
  want_connection(c);
  want("lives", "%d %d 0 0\n%d %d 0 0\n", c.client_port, c.server_port, c.server_port, c.client_port);
}

static void open_by_io_uring(void) {
  address a = at("127.0.0.9", 0);
  int listener = new_socket("127.0.0.9", TCP), client = new_socket("127.0.0.9", TCP);
  must(kernel_has_operation(IORING_OP_BIND_) ? uring(BIND_, .fd = listener, .addr = (long)&a, .addr2 = sizeof a) : bind(listener, &a, sizeof a));
  want("binds", "TCP 127.0.0.9 %d 0 false\n", port_of(listener));
  must(listen(listener, 5));
  a = at("127.0.0.9", port_of(listener));
  must(uring(CONNECT, .fd = client, .addr = (long)&a, .off = sizeof a));
  // The connection goes into the ring's own table, and never gets a descriptor.
  must(uring(ACCEPT, .fd = listener, .file_index = 1));
  connection c = {.client_port = port_of(client), .server_port = port_of(listener)};
  want_connection(c);
  want("lives", "%d %d 0 0\n%d %d 0 0\n", c.client_port, c.server_port, c.server_port, c.client_port);
  reset(client);
}

static void open_fast(int deferred) {
  int listener = listening("127.0.0.9", TCP, 5), client = new_socket("127.0.0.9", TCP);
  address a = at("127.0.0.9", port_of(listener));
  long before = netstat("TCPFastOpenPassive");
  if (deferred) {
    set_option(client, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 1);
    must(connect(client, &a, sizeof a));
  }
  expect((deferred ? write(client, data, 70) : sendto(client, data, 70, MSG_FASTOPEN, &a, sizeof a)) == 70);
  connection c = accept_one(listener, client);
  expect(read(c.server, data, 70) == 70 && netstat("TCPFastOpenPassive") == before + 1);
  finish(c, 70);
}

static void connections(void) {
  const char *hosts[] = {"127.0.0.9", "::1", "::ffff:127.0.0.9"};
  for (int i = 0; i < 12; i++) exchange(open_connection(hosts[i / 4], i & 1 ? MPTCP : TCP, i & 2 ? MPTCP : TCP));
  for (int protocol = TCP; protocol; protocol = protocol == TCP ? MPTCP : 0) {
    transfer(protocol, by_vectors);
    transfer(protocol, by_splice);
    if (isolated) transfer(protocol, by_io_uring);
  }
  transfer(TCP, by_zero_copy);
  fail_to_connect();
  reset_before_accept();
  int datagrams = new_socket("::1", IPPROTO_UDP);
  set_option(datagrams, IPPROTO_IP, IP_FREEBIND, 1);
  must(try_bind(datagrams, "::1", 0));
  if (isolated) {
    transfer(TCP, by_io_uring_zero_copy);
    open_by_io_uring();
    set_sysctl("tcp_fastopen", "1543"); // Both ends, without cookies or a socket option.
    open_fast(0);
    open_fast(1);
    set_sysctl("tcp_syncookies", "2");
    exchange(open_connection("127.0.0.9", TCP, TCP));
    expect(netstat("SyncookiesRecv") == 1);
    want("opens", "%ld %ld\n", snmp("Tcp:", "ActiveOpens"), snmp("Tcp:", "PassiveOpens"));
  }
  usleep(300000); // MPTCP closes its subflows in a kernel thread.
}

// One connection's first SYN is lost, and another gets no answer at all.
static void slow_handshakes(void) {
  int late = listening("127.0.0.9", TCP, 5), never = listening("127.0.0.9", TCP, 5);
  deafen(late);
  deafen(never);
  int client = connecting("127.0.0.9", port_of(late));
  connecting("127.0.0.9", port_of(never));
  set_option(late, SOL_SOCKET, SO_DETACH_FILTER, 0);
  await(client, POLLOUT);
  want("slow", "%d %d\n", port_of(late), info_of(client).tcpi_total_retrans);
  want("unfinished", "%d 0\n%d %d\n", port_of(late), port_of(never), -EINPROGRESS);
  // The run ends with this process, while its child keeps the sockets open a little longer.
  if (fork() == 0) close(1), close(2), sleep(2), _exit(0);
}

static void round_trips(void) {
  connection c = open_connection("127.0.0.9", TCP, TCP);
  long sum = 0;
  for (int i = 0; i < 20; i++) {
    sum += info_of(c.client).tcpi_rtt; // A sample is the estimate at the moment when the acknowledgement arrives.
    set_option(c.server, IPPROTO_TCP, TCP_QUICKACK, 1);
    expect(write(c.client, data, 100) == 100 && read(c.server, data, 100) == 100);
    while (info_of(c.client).tcpi_unacked) usleep(1000);
  }
  want("rtt", "20 %ld\n", sum);
  reset(c.client);
}

static void retransmissions(void) {
  expect(isolated);
  // Data in several segments, from a TCP and an MPTCP socket.
  int clients[4], servers[2];
  for (int i = 0; i < 2; i++) {
    int listener = listening(i ? "::1" : "127.0.0.9", TCP, 5);
    set_option(listener, IPPROTO_TCP, TCP_MAXSEG, 500);
    connection c = accept_one(listener, connected(i ? "::1" : "127.0.0.9", i ? MPTCP : TCP, port_of(listener)));
    deafen(servers[i] = c.server);
    must(write(clients[i] = c.client, data, 4000));
  }
  // A SYN, and a SYN-ACK.
  int deaf = listening("127.0.0.9", TCP, 5), deferring = listening("::1", TCP, 5);
  deafen(deaf);
  clients[2] = connecting("127.0.0.9", port_of(deaf));
  set_option(deferring, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
  clients[3] = connected("::1", TCP, port_of(deferring));
  // Data that cannot be sent again, because its address has gone. The kernel does not count those tries.
  struct ifreq alias = {.ifr_name = "lo:1"};
  address a = at("10.9.0.1", 0);
  memcpy(&alias.ifr_addr, &a, sizeof alias.ifr_addr);
  configure(SIOCSIFADDR, alias);
  connection stranded = open_connection("10.9.0.1", TCP, TCP);
  deafen(stranded.server);
  must(write(stranded.client, data, 100));
  configure(SIOCSIFFLAGS, (struct ifreq){.ifr_name = "lo:1"});
  while (netstat("TCPSynRetrans") < 2 || info_of(stranded.client).tcpi_backoff == 0) usleep(50000);
  // The kernel does count a segment that the device's queue then drops.
  long failed = netstat("TCPRetransFail");
  choke(1);
  while (netstat("TCPRetransFail") == failed) usleep(50000);
  choke(0);
  // Once a segment gets through, TCP sends several of the others as one packet.
  set_option(servers[0], SOL_SOCKET, SO_DETACH_FILTER, 0);
  expect(recv(servers[0], data, 4000, MSG_WAITALL) == 4000);
  // A socket that is merely closed goes on trying, so these are reset before the counter is read.
  for (int i = 0; i < 4; i++) must(connect(clients[i], &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)));
  reset(stranded.client);
  close(deferring);
  usleep(300000);
  want("retransmits", "%ld\n", snmp("Tcp:", "RetransSegs"));
}

// Fills the queue of a listener with a backlog of 1, and then sends it a SYN for which it has no room.
static void overflow(const char *host, int port) {
  // From another CPU, a SYN could overtake the last ACK of the connection before it.
  cpu_set_t all, one = {0};
  CPU_SET(sched_getcpu(), &one);
  must(sched_getaffinity(0, sizeof all, &all));
  must(sched_setaffinity(0, sizeof one, &one));
  for (int i = 0; i < 2; i++) connected(host, TCP, port);
  close(connecting(host, port));
  must(sched_setaffinity(0, sizeof all, &all));
}

static void send_datagrams(const char *host, int port, int count) {
  int fd = new_socket(host, IPPROTO_UDP);
  address a = at(host, port);
  while (count--) sendto(fd, data, 1000, 0, &a, sizeof a);
}

// Returns a UDP socket that has room for very little.
static int cramped(int port) {
  int fd = new_socket("127.0.0.9", IPPROTO_UDP);
  set_option(fd, SOL_SOCKET, SO_RCVBUF, 1);
  must(try_bind(fd, "127.0.0.9", port));
  return fd;
}

static void drops(void) {
  expect(isolated);
  overflow("127.0.0.9", port_of(listening("127.0.0.9", TCP, 1)));
  overflow("::1", port_of(listening("::1", MPTCP, 1)));

  // With TCP_DEFER_ACCEPT, a handshake ends only with the first data. Here the queue has filled by then.
  int listener = listening("127.0.0.9", TCP, 4);
  set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 100);
  int late = connected("127.0.0.9", TCP, port_of(listener));
  for (int i = 0; i < 5; i++) must(write(connected("127.0.0.9", TCP, port_of(listener)), data, 1));
  must(write(late, data, 1));
  reset(late);

  set_sysctl("tcp_syncookies", "0");
  listener = listening("127.0.0.9", TCP, 2);
  set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 100);
  int clients[6];
  for (int i = 0; i < 6; i++) clients[i] = connecting("127.0.0.9", port_of(listener));
  for (int i = 0; i < 6; i++) reset(clients[i]);

  expect(netstat("ListenOverflows") >= 3 && netstat("TCPReqQFullDrop") >= 1);
  want("overflows", "%ld %ld\n", netstat("ListenOverflows"), netstat("TCPReqQFullDrop"));

  send_datagrams("127.0.0.9", 9, 3);
  send_datagrams("127.0.0.9", port_of(cramped(0)), 10);
  want("datagrams", "%ld %ld\n", snmp("Udp:", "NoPorts"), snmp("Udp:", "RcvbufErrors"));
  // This one has an extension header before its ports.
  int fd = new_socket("::1", IPPROTO_UDP);
  must(setsockopt(fd, IPPROTO_IPV6, IPV6_DSTOPTS, (char[8]){0, 0, 1, 4}, 8));
  must(try_connect(fd, "::1", 7));
  must(write(fd, data, 10));
  choke(1);
  send_datagrams("127.0.0.9", 11, 1);
}

// Runs a gtr command with -p for a process whose sockets are older than the run. That process only waits in accept
// and in read. The traffic comes from outside it, once the script has written "ready". gtr runs in another
// network namespace.
static void held(void) {
  expect(isolated);
  int other = must(open("/proc/1/ns/net", O_RDONLY)), errors[2];
  int full = listening("127.0.0.9", MPTCP, 1), datagrams = cramped(7000), listener = listening("127.0.0.9", MPTCP, 5);
  int full_port = port_of(full), port = port_of(listener);
  connection old = open_connection("127.0.0.9", TCP, TCP);
  expect(write(old.client, data, 11) == 11 && read(old.server, data, 11) == 11);
  pid_t holder = fork();
  if (holder == 0) {
    close(old.client);
    if (fork() == 0) _exit(accept(listener, NULL, NULL) < 0);
    while (read(old.server, data, 100) > 0) {}
    close(old.server);
    wait(NULL);
    pause();
  }
  close(full), close(datagrams), close(listener), close(old.server);

  must(pipe(errors));
  if (fork() == 0) {
    char *words[32], pid[16], **end = words;
    snprintf(pid, sizeof pid, "%d", holder);
    for (char **word = command; *word;) *end++ = *word++;
    *end++ = "-p", *end++ = pid, *end = NULL;
    must(setns(other, CLONE_NEWNET));
    close(old.client);
    dup2(errors[1], 2);
    must(execvp(words[0], words));
  }
  close(errors[1]);
  FILE *messages = fdopen(errors[0], "r");
  while (fgets(data, sizeof data, messages) && fputs(data, stderr) >= 0 && !strstr(data, "ready")) {}

  overflow("127.0.0.9", full_port);
  send_datagrams("127.0.0.9", 7000, 10);
  want("held", "%ld %ld\n", netstat("ListenOverflows"), snmp("Udp:", "RcvbufErrors"));
  connected("127.0.0.9", MPTCP, port);
  must(write(old.client, data, 100));
  must(shutdown(old.client, SHUT_WR));
  expect(read(old.client, data, 1) == 0);
  // The same port in another namespace is not the target's.
  isolate();
  send_datagrams("127.0.0.9", port_of(cramped(7000)), 10);
  usleep(300000);

  kill(holder, SIGKILL);
  while (fgets(data, sizeof data, messages)) fputs(data, stderr);
  while (wait(NULL) > 0) {}
}

static void local(void) {
  for (int type = SOCK_STREAM; type; type = type == SOCK_STREAM ? SOCK_SEQPACKET : 0) {
    int pair[2], through[2];
    struct iovec parts[] = {{data, 3}, {data + 100, 0}, {data + 200, 100}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    must(socketpair(AF_UNIX, type, 0, pair));
    must(pipe(through));
#define RECEIVE(text, call) \
  expect(write(pair[0], text, sizeof text - 1) > 0 && (call) == sizeof text - 1), want("local", "%zu %s\n", sizeof text - 1, text)
    RECEIVE("peeked", (recv(pair[1], data, 100, MSG_PEEK), read(pair[1], data, 100)));
    RECEIVE("scattered", readv(pair[1], parts, 3));
    RECEIVE("positioned", preadv2(pair[1], parts, 3, -1, 0));
    RECEIVE("message", recvmsg(pair[1], &message, 0));
    if (isolated) {
      RECEIVE("ring-recv", (uring(RECV, .fd = pair[1], .addr = (long)data, .len = 100, .msg_flags = MSG_PEEK),
                            uring(RECV, .fd = pair[1], .addr = (long)data, .len = 100)));
      RECEIVE("ring-recvmsg", uring(RECVMSG, .fd = pair[1], .addr = (long)&message));
      RECEIVE("ring-read", uring(READ, .fd = pair[1], .addr = (long)data, .len = 100));
      RECEIVE("ring-readv", uring(READV, .fd = pair[1], .addr = (long)parts, .len = 3));
    }
    if (type != SOCK_STREAM) continue;
    expect(write(pair[0], "spliced", 7) == 7 && splice(pair[1], NULL, through[1], NULL, 7, 0) == 7);
    want("local", "7 \n");
  }
}

int main(int count, char **words) {
  glob_t stale;
  if (glob("*.want", 0, NULL, &stale) == 0)
    for (size_t i = 0; i < stale.gl_pathc; i++) unlink(stale.gl_pathv[i]);
  alarm(120);
  command = words + 2;
  isolated = getenv("ISOLATED") != NULL;
  if (isolated) isolate();
  return RUN_ACTION(words[1],
    ACTION(connections), ACTION(slow_handshakes), ACTION(round_trips), ACTION(retransmissions), ACTION(drops), ACTION(held), ACTION(local));
}
