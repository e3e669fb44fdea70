// SPDX-License-Identifier: MIT
//
// SHA-256. The kernel's is out of reach, as AF_ALG would be open to every user.

#ifndef SYSWEIR_IMAGE_SHA256_H
#define SYSWEIR_IMAGE_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_SIZE = 32 };

struct sha256 {
  uint32_t state[8];
  uint8_t block[64];
  uint64_t size;
};

struct sha256 sha256_begin(void);
void sha256_add(struct sha256 *hash, const void *data, size_t size);
void sha256_end(struct sha256 *hash, uint8_t digest[DIGEST_SIZE]);

#endif
