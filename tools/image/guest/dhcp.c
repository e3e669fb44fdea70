// SPDX-License-Identifier: MIT
//
// A DHCP client, after RFC 2131. The kernel's own never renews its lease. This
// one broadcasts every request, so it renews as the RFC rebinds.

#define _GNU_SOURCE
#include "dhcp.h"
#include "../../run/guest/job.h"
#include "say.h"
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define RESOLVER "/run/resolv.conf"

enum {
  SERVER_PORT = 67,
  CLIENT_PORT = 68,
  COOKIE = 0x63825363,
  BROADCAST = 0x8000
};
enum { DISCOVER = 1, OFFER, REQUEST, ACK = 5, NAK };
enum {
  PAD,
  MASK,
  ROUTER = 3,
  NAME_SERVERS = 6,
  HOST_NAME = 12,
  WANTED = 50,
  LEASE,
  TYPE = 53,
  SERVER,
  PARAMETERS,
  END = 255
};
enum {
  SHORTEST_MESSAGE = 300,
  ANSWER_SECONDS = 2,
  LONGEST_PAUSE = 64,
  SHORTEST_LEASE = 10
};

struct message {
  uint8_t operation, hardware, mac_size, hops;
  uint32_t id;
  uint16_t seconds, flags;
  in_addr_t client, yours, next_server, relay;
  uint8_t mac[16], names[192];
  uint32_t cookie;
  uint8_t options[1232];
};

static int port;
static struct message blank = {1, 1, MAC_SIZE};

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec;
}

/// Its length, and then its value. Null if there is none.
static const uint8_t *find_option(const struct message *in, int code) {
  const uint8_t *at = in->options, *end = at + sizeof(in->options);
  for (; end - at >= 2 && *at != END; at += *at == PAD ? 1 : 2 + at[1]) {
    if (*at != PAD && at[1] > end - at - 2)
      break;
    if (*at == code)
      return at + 1;
  }
  return NULL;
}

/// In the network's order. Zero if there is none.
static uint32_t word_of(const struct message *in, int code, size_t index) {
  const uint8_t *option = find_option(in, code);
  uint32_t word = 0;
  if (option && *option >= (index + 1) * sizeof(word))
    memcpy(&word, option + 1 + index * sizeof(word), sizeof(word));
  return word;
}

static uint8_t *add_option(uint8_t *at, int code, const void *value,
                           size_t size) {
  *at++ = code;
  *at++ = size;
  return mempcpy(at, value, size);
}

static void send_message(uint8_t type, in_addr_t held,
                         const struct message *offer) {
  struct message out = blank;
  char name[65] = "";
  gethostname(name, sizeof(name) - 1);
  out.client = held;
  out.flags = held ? 0 : htons(BROADCAST);
  uint8_t *at = add_option(out.options, TYPE, &type, 1);
  at = add_option(at, PARAMETERS, (uint8_t[]){MASK, ROUTER, NAME_SERVERS}, 3);
  at = add_option(at, HOST_NAME, name, strlen(name));
  if (offer) {
    at = add_option(at, WANTED, &offer->yours, sizeof(in_addr_t));
    at = add_option(at, SERVER, &(in_addr_t){word_of(offer, SERVER, 0)},
                    sizeof(in_addr_t));
  }
  *at++ = END;
  struct sockaddr_in all = {AF_INET, htons(SERVER_PORT), {INADDR_BROADCAST}};
  sendto(port, &out, MAX(at - (uint8_t *)&out, SHORTEST_MESSAGE), 0,
         (struct sockaddr *)&all, sizeof(all));
}

/// Returns the type, which is the wanted one, NAK, or zero if none came.
static int await(int wanted, struct message *in) {
  for (long end = now() + ANSWER_SECONDS;
       now() <= end &&
       poll(&(struct pollfd){port, POLLIN}, 1, ANSWER_SECONDS * 1000) > 0;) {
    memset(in, 0, sizeof(*in));
    recv(port, in, sizeof(*in), MSG_DONTWAIT);
    const uint8_t *type = find_option(in, TYPE);
    if (in->id == blank.id && in->cookie == blank.cookie &&
        !memcmp(in->mac, blank.mac, MAC_SIZE) && type && *type &&
        (type[1] == NAK || (type[1] == wanted && in->yours)))
      return type[1];
  }
  return 0;
}

static int request(in_addr_t held, struct message *lease) {
  getrandom(&blank.id, sizeof(blank.id), GRND_INSECURE);
  if (!held) {
    send_message(DISCOVER, 0, NULL);
    if (await(OFFER, lease) != OFFER)
      return 0;
  }
  send_message(REQUEST, held, held ? NULL : lease);
  return await(ACK, lease);
}

static void use(const char *interface, const struct message *lease) {
  enum { MOST_NAME_SERVERS = 3 };
  if (!set_ipv4(interface, lease->yours,
                word_of(lease, MASK, 0) ?: INADDR_BROADCAST,
                word_of(lease, ROUTER, 0)))
    say("cannot use the lease: %s", strerror(errno));
  FILE *file = fopen(RESOLVER ".new", "we");
  for (size_t i = 0;
       file && i < MOST_NAME_SERVERS && word_of(lease, NAME_SERVERS, i); i++)
    fprintf(file, "nameserver %s\n",
            inet_ntoa((struct in_addr){word_of(lease, NAME_SERVERS, i)}));
  if (file && !fclose(file))
    rename(RESOLVER ".new", RESOLVER);
}

void keep_lease(const char *interface, const uint8_t mac[MAC_SIZE],
                int waiter) {
  struct sockaddr_in own = {AF_INET, htons(CLIENT_PORT)};
  port = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (setsockopt(port, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)) ||
      setsockopt(port, SOL_SOCKET, SO_BINDTODEVICE, interface,
                 strlen(interface)) ||
      bind(port, (struct sockaddr *)&own, sizeof(own)))
    fail("listen for DHCP");
  blank.cookie = htonl(COOKIE);
  memcpy(blank.mac, mac, MAC_SIZE);

  in_addr_t held = 0;
  for (long expiry = 0, pause = 1;; sleep(pause)) {
    struct message lease;
    int answer = request(held, &lease);
    pause = MIN(2 * pause, LONGEST_PAUSE);
    if (answer == ACK) {
      long seconds = MAX(ntohl(word_of(&lease, LEASE, 0)), SHORTEST_LEASE);
      use(interface, &lease);
      if (held != lease.yours)
        note("%s has the address %s", interface,
             inet_ntoa((struct in_addr){lease.yours}));
      held = lease.yours;
      expiry = now() + seconds;
      pause = seconds / 2;
      close(waiter);
      waiter = -1;
    } else if (held && (answer == NAK || now() + pause >= expiry)) {
      say("%s has lost its lease", interface);
      held = 0;
      set_ipv4(interface, 0, 0, 0);
      pause = 1;
    }
  }
}
