// The other end of a socket, to run inside the sandbox: `peer serve|call ADDRESS`. An address is a TCP
// port of the loopback, a path, or @name for an abstract socket. A server greets each caller.
#include <arpa/inet.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  struct sockaddr_in tcp = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[2]))};
  tcp.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  struct sockaddr_un local = {.sun_family = AF_UNIX};
  strncpy(local.sun_path, argv[2], sizeof local.sun_path - 1);
  if (argv[2][0] == '@') local.sun_path[0] = 0;
  struct sockaddr *address = tcp.sin_port ? (struct sockaddr *)&tcp : (struct sockaddr *)&local;
  socklen_t size = tcp.sin_port ? sizeof tcp : offsetof(struct sockaddr_un, sun_path) + strlen(argv[2]);

  char greeting[64] = "hello from inside\n";
  int fd = socket(address->sa_family, SOCK_STREAM, 0);
  if (fd >= 0 && strcmp(argv[1], "call") == 0 && connect(fd, address, size) == 0) {
    ssize_t length = read(fd, greeting, sizeof greeting);
    return length <= 0 || write(1, greeting, length) != length;
  }
  if (fd >= 0 && strcmp(argv[1], "serve") == 0 && bind(fd, address, size) == 0 && listen(fd, 8) == 0) {
    for (int caller; (caller = accept(fd, NULL, NULL)) >= 0; close(caller)) {
      send(caller, greeting, strlen(greeting), MSG_NOSIGNAL);
    }
  }
  perror(argv[2]);
  return 1;
}
