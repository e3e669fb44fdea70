// SPDX-License-Identifier: MIT

#define _GNU_SOURCE
#include "interface.h"
#include <errno.h>
#include <net/if.h>
#include <net/route.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool ask(int family, int command, void *request) {
  int control = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  bool is_done = !ioctl(control, command, request) || errno == EEXIST;
  close(control);
  return is_done;
}

static struct sockaddr ipv4(in_addr_t address) {
  union {
    struct sockaddr_in own;
    struct sockaddr any;
  } both = {{.sin_family = AF_INET, .sin_addr = {address}}};
  return both.any;
}

static struct ifreq request_for(const char *name, in_addr_t address) {
  struct ifreq request = {.ifr_addr = ipv4(address)};
  strlcpy(request.ifr_name, name, sizeof(request.ifr_name));
  return request;
}

bool raise_interface(const char *name, uint8_t mac[MAC_SIZE]) {
  struct ifreq request = request_for(name, 0);
  if (!ask(AF_INET, SIOCGIFHWADDR, &request))
    return false;
  memcpy(mac, request.ifr_hwaddr.sa_data, MAC_SIZE);
  request.ifr_flags = IFF_UP | IFF_MULTICAST;
  return ask(AF_INET, SIOCSIFFLAGS, &request);
}

bool has_ipv4(const char *name) {
  struct ifreq request = request_for(name, 0);
  return ask(AF_INET, SIOCGIFADDR, &request);
}

bool set_ipv4(const char *name, in_addr_t address, in_addr_t mask,
              in_addr_t gateway) {
  struct ifreq own = request_for(name, address),
               network = request_for(name, mask);
  // A cloud may give a mask that leaves the gateway out.
  struct rtentry near = {.rt_dst = ipv4(gateway),
                         .rt_flags = RTF_UP | RTF_HOST,
                         .rt_dev = own.ifr_name},
                 rest = {.rt_dst = ipv4(0),
                         .rt_gateway = ipv4(gateway),
                         .rt_flags = RTF_UP | RTF_GATEWAY};
  return ask(AF_INET, SIOCSIFADDR, &own) &&
         (!address || ask(AF_INET, SIOCSIFNETMASK, &network)) &&
         (!gateway ||
          (ask(AF_INET, SIOCADDRT, &near) && ask(AF_INET, SIOCADDRT, &rest)));
}

bool set_ipv6(const char *name, struct in6_addr address, unsigned prefix,
              struct in6_addr gateway) {
  // As struct in6_ifreq, whose header clashes with libc's.
  struct {
    struct in6_addr address;
    uint32_t prefix;
    int index;
  } own = {address, prefix, (int)if_nametoindex(name)};
  struct in6_rtmsg rest = {.rtmsg_gateway = gateway,
                           .rtmsg_flags = RTF_UP | RTF_GATEWAY,
                           .rtmsg_ifindex = own.index};
  return ask(AF_INET6, SIOCSIFADDR, &own) &&
         (IN6_IS_ADDR_UNSPECIFIED(&gateway) || ask(AF_INET6, SIOCADDRT, &rest));
}
