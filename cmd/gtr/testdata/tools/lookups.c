// lookups calls each of the C library's functions that look up a host. It asks no name server: it uses only
// the hosts file, and gives the resolver a name that is too long to be sent.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>
#include <resolv.h>
#include <string.h>

int main(void) {
  char buffer[4096], invalid[80] = {0};
  struct hostent host, *found;
  struct addrinfo *list;
  struct sockaddr_in address = {AF_INET, 0, {inet_addr("127.9.8.7")}};
  int error;
  __nss_configure_lookup("hosts", "files");
  getaddrinfo("127.0.0.9", NULL, NULL, &list);
  getaddrinfo("one.invalid", NULL, &(struct addrinfo){.ai_family = AF_INET}, &list);
  gethostbyname("two.invalid");
  gethostbyname2("three.invalid", AF_INET6);
  gethostbyname_r("four.invalid", &host, buffer, sizeof buffer, &found, &error);
  gethostbyname2_r("127.0.0.5", AF_INET, &host, buffer, sizeof buffer, &found, &error);
  gethostbyaddr(&address.sin_addr, 4, AF_INET);
  getnameinfo((void *)&address, sizeof address, buffer, sizeof buffer, NULL, 0, 0);
  getaddrinfo_a(GAI_WAIT, &(struct gaicb *){&(struct gaicb){"five.invalid"}}, 1, NULL);
  res_query(memset(invalid, 'x', 70), C_IN, T_A, (void *)buffer, sizeof buffer);
  return 0;
}
