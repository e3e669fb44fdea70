/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SHA-256, as FIPS 180-4 defines it. The tests are static, and a kernel that
 * is fit to ship has no AF_ALG.
 */
#ifndef SYSWEIR_TEST_SHA256_H
#define SYSWEIR_TEST_SHA256_H

#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define DIGEST_SIZE	32
#define CHUNK_SIZE	64
#define ROUNDS		64

static inline uint32_t rotate(uint32_t x, int n)
{
	return x >> n | x << (32 - n);
}

/* The constants are the fractions of the roots of the first primes. */
static inline void fractions_of(double (*root)(double), uint32_t *out, int count)
{
	for (int n = 2, divisor; count; n++) {
		for (divisor = 2; n % divisor; divisor++)
			;
		if (divisor == n) {
			*out++ = (uint64_t)ldexp(root(n), 32);
			count--;
		}
	}
}

static inline void compress(uint32_t hash[8], const uint32_t k[ROUNDS], const uint8_t *block)
{
	uint32_t w[ROUNDS], a = hash[0], b = hash[1], c = hash[2], d = hash[3];
	uint32_t e = hash[4], f = hash[5], g = hash[6], h = hash[7];

	memcpy(w, block, CHUNK_SIZE);
	for (int i = 0; i < ROUNDS; i++) {
		uint32_t t1, t2;

		if (i < 16)
			w[i] = be32toh(w[i]);
		else
			w[i] = w[i - 16] + w[i - 7] +
			       (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
			       (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
		t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
		     k[i] + w[i];
		t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
		h = g, g = f, f = e, e = d + t1;
		d = c, c = b, b = a, a = t1 + t2;
	}
	hash[0] += a, hash[1] += b, hash[2] += c, hash[3] += d;
	hash[4] += e, hash[5] += f, hash[6] += g, hash[7] += h;
}

static inline void digest_file(const char *name, uint8_t digest[DIGEST_SIZE])
{
	FILE *file = fopen(name, "r");
	uint32_t hash[8], k[ROUNDS];
	uint8_t block[CHUNK_SIZE];
	uint64_t bits;
	size_t size;

	fractions_of(sqrt, hash, 8);
	fractions_of(cbrt, k, ROUNDS);
	while ((size = fread(block, 1, CHUNK_SIZE, file)) == CHUNK_SIZE)
		compress(hash, k, block);
	bits = htobe64(8 * ftell(file));
	fclose(file);

	memset(block + size, 0, CHUNK_SIZE - size);
	block[size] = 0x80;
	if (size >= CHUNK_SIZE - sizeof(bits)) {
		compress(hash, k, block);
		memset(block, 0, CHUNK_SIZE);
	}
	memcpy(block + CHUNK_SIZE - sizeof(bits), &bits, sizeof(bits));
	compress(hash, k, block);
	for (int i = 0; i < 8; i++)
		hash[i] = htobe32(hash[i]);
	memcpy(digest, hash, DIGEST_SIZE);
}

#endif /* SYSWEIR_TEST_SHA256_H */
