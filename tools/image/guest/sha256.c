// SPDX-License-Identifier: MIT

#define _GNU_SOURCE
#include "sha256.h"
#include <endian.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define ROTATE __builtin_rotateright32

enum { ROUNDS = 64 };

static uint32_t constants[ROUNDS];

static uint32_t fraction(double root) {
  return (uint32_t)ldexp(root - floor(root), 32);
}

/// FIPS 180-4 takes its numbers from the roots of the first primes.
struct sha256 sha256_begin(void) {
  struct sha256 hash = {0};
  for (int number = 2, found = 0; found < ROUNDS; number++) {
    int divisor = 2;
    while (number % divisor)
      divisor++;
    if (divisor == number && found < 8)
      hash.state[found] = fraction(sqrt(number));
    if (divisor == number)
      constants[found++] = fraction(cbrt(number));
  }
  return hash;
}

static void take_block(struct sha256 *hash) {
  uint32_t words[ROUNDS], *s = hash->state;
  uint32_t a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6],
           h = s[7];
  memcpy(words, hash->block, sizeof(hash->block));
  for (int i = 0; i < ROUNDS; i++) {
    if (i < 16) {
      words[i] = be32toh(words[i]);
    } else {
      uint32_t far = words[i - 15], near = words[i - 2];
      words[i] = words[i - 16] + (ROTATE(far, 7) ^ ROTATE(far, 18) ^ far >> 3) +
                 words[i - 7] +
                 (ROTATE(near, 17) ^ ROTATE(near, 19) ^ near >> 10);
    }
    uint32_t first = h + (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) +
                     ((e & f) ^ (~e & g)) + constants[i] + words[i];
    uint32_t second = (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) +
                      ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  const uint32_t added[] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; i++)
    s[i] += added[i];
}

void sha256_add(struct sha256 *hash, const void *data, size_t size) {
  for (size_t done = 0, step = 0; done < size; done += step) {
    size_t filled = hash->size % sizeof(hash->block);
    step = MIN(size - done, sizeof(hash->block) - filled);
    memcpy(hash->block + filled, (const uint8_t *)data + done, step);
    hash->size += step;
    if (filled + step == sizeof(hash->block))
      take_block(hash);
  }
}

void sha256_end(struct sha256 *hash, uint8_t digest[DIGEST_SIZE]) {
  uint64_t bits = htobe64(8 * hash->size);
  sha256_add(hash, "\x80", 1);
  while ((hash->size + sizeof(bits)) % sizeof(hash->block))
    sha256_add(hash, "", 1);
  sha256_add(hash, &bits, sizeof(bits));
  for (int i = 0; i < DIGEST_SIZE; i++)
    digest[i] = hash->state[i / 4] >> (24 - 8 * (i % 4));
}
