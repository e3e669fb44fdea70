// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_IMAGE_DHCP_H
#define SYSWEIR_IMAGE_DHCP_H

#include "interface.h"

/// Gets an address and keeps it. It closes `waiter` once it has the first.
_Noreturn void keep_lease(const char *interface, const uint8_t mac[MAC_SIZE],
                          int waiter);

#endif
