// handshake sends five bytes over TLS from one of its threads to another. With an argument, it goes on with the
// functions whose names end in _ex. It declares what it uses of OpenSSL, so that it builds without the headers.
// Link with: -l:libssl.so.3
#include <pthread.h>
#include <sys/socket.h>

void *TLS_method(void), *SSL_CTX_new(void *), *SSL_new(void *);
int SSL_CTX_set_cipher_list(void *, const char *), SSL_set_fd(void *, int), SSL_do_handshake(void *);
int SSL_read(void *, void *, int), SSL_write(void *, const void *, int);
int SSL_read_ex(void *, void *, size_t, size_t *), SSL_peek_ex(void *, void *, size_t, size_t *);
int SSL_write_ex(void *, const void *, size_t, size_t *);
long SSL_CTX_ctrl(void *, int, long, void *);
void SSL_set_accept_state(void *), SSL_set_connect_state(void *);

enum { SET_MAX_PROTO_VERSION = 124, TLS1_2 = 0x303 };

static void *serve(void *ssl) {
  char text[16];
  SSL_set_accept_state(ssl);
  return SSL_do_handshake(ssl) == 1 && SSL_read(ssl, text, sizeof text) == 5 ? NULL : ssl;
}

// Twelve bytes are peeked at and then read in two parts. The last read fails.
static int use_ex_functions(void *reader, void *writer, int fd) {
  char text[16];
  size_t size;
  return SSL_write_ex(writer, "hello\033there\n", 12, &size) && SSL_peek_ex(reader, text, 3, &size) &&
         SSL_read_ex(reader, text, 5, &size) && SSL_read_ex(reader, text, sizeof text, &size) &&
         shutdown(fd, SHUT_WR) == 0 && !SSL_read_ex(reader, text, sizeof text, &size);
}

int main(int count, char **words) {
  void *context = SSL_CTX_new(TLS_method()), *ends[2], *failed;
  int pair[2];
  pthread_t server;
  // An anonymous cipher needs no certificate.
  SSL_CTX_ctrl(context, SET_MAX_PROTO_VERSION, TLS1_2, NULL);
  SSL_CTX_set_cipher_list(context, "AECDH-AES128-SHA:@SECLEVEL=0");
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  for (int i = 0; i < 2; i++) SSL_set_fd(ends[i] = SSL_new(context), pair[i]);
  pthread_create(&server, NULL, serve, ends[0]);
  SSL_set_connect_state(ends[1]);
  if (SSL_do_handshake(ends[1]) != 1 || SSL_write(ends[1], "hello", 5) != 5) return 1;
  pthread_join(server, &failed);
  return failed != NULL || (count > 1 && !use_ex_functions(ends[0], ends[1], pair[1]));
}
