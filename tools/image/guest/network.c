// SPDX-License-Identifier: MIT
//
// Starts an image's network, and returns once the services may use it.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "dhcp.h"
#include "layout.h"
#include "say.h"
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/// The arguments in its settings. An address may also be "off", "dhcp" or
/// "auto".
enum { INTERFACE, IPV4, MASK, GATEWAY, IPV6, PREFIX, GATEWAY6 };
enum { LEASE_WAIT_MILLISECONDS = 15000 };

static void set_for_ipv6(const char *interface, const char *key,
                         const char *value) {
  char path[128];
  snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/%s", interface, key);
  int file = open(path, O_WRONLY | O_CLOEXEC);
  if (write(file, value, 1) != 1 && errno != EBADF)
    fail(path);
  close(file);
}

static void start_dhcp(const char *interface, const uint8_t mac[MAC_SIZE]) {
  int leased[2];
  pid_t client = pipe2(leased, O_CLOEXEC) ? -1 : fork();
  if (client < 0)
    fail("start the DHCP client");
  if (!client) {
    // So that it ends at a shutdown.
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    keep_lease(interface, mac, leased[1]);
  }
  close(leased[1]);
  if (!poll(&(struct pollfd){leased[0], POLLIN}, 1, LEASE_WAIT_MILLISECONDS))
    say("%s has no lease yet, and the services start without", interface);
}

int main(void) {
  char **words = read_job(OWN_FILES "network").args.items;
  const char *interface = words[INTERFACE];
  struct in6_addr address, gateway;
  uint8_t mac[MAC_SIZE];
  bool is_fixed = inet_pton(AF_INET6, words[IPV6], &address) &&
                  inet_pton(AF_INET6, words[GATEWAY6], &gateway);
  if (!strcmp(words[IPV6], "off"))
    set_for_ipv6(interface, "disable_ipv6", "1");
  if (is_fixed) {
    set_for_ipv6(interface, "accept_ra", "0");
    // Or a service could not bind to it for a second or two.
    set_for_ipv6(interface, "accept_dad", "0");
  }
  if (!raise_interface(interface, mac) ||
      (is_fixed && !set_ipv6(interface, address,
                             strtoul(words[PREFIX], NULL, 10), gateway)))
    fail(interface);

  // ip= on the kernel's command line has the last word.
  if (has_ipv4(interface) || !strcmp(words[IPV4], "off"))
    return 0;
  if (!strcmp(words[IPV4], "dhcp"))
    start_dhcp(interface, mac);
  else if (!set_ipv4(interface, inet_addr(words[IPV4]), inet_addr(words[MASK]),
                     inet_addr(words[GATEWAY])))
    fail(words[IPV4]);
}
