// SPDX-License-Identifier: MIT
//
// Sets up the image's one network interface. Each returns false, with errno, if
// it cannot.

#ifndef SYSWEIR_IMAGE_INTERFACE_H
#define SYSWEIR_IMAGE_INTERFACE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAC_SIZE = 6 };

bool raise_interface(const char *name, uint8_t mac[MAC_SIZE]);
bool has_ipv4(const char *name);
/// An address of zero takes it away, and a gateway of zero is none.
bool set_ipv4(const char *name, in_addr_t address, in_addr_t mask,
              in_addr_t gateway);
bool set_ipv6(const char *name, struct in6_addr address, unsigned prefix,
              struct in6_addr gateway);

#endif
