/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_CODE_H
#define _SECURITY_SYSWEIR_CODE_H

#include <linux/refcount.h>
#include <linux/time64.h>
#include <uapi/linux/sysweir.h>

struct file;

/**
 * struct sysweir_segment - executable bytes of a file
 * @offset: Where they begin in the file.
 * @size: How many.
 * @address: Where they begin among the file's addresses.
 */
struct sysweir_segment {
	u64 offset;
	u64 size;
	u64 address;
};

/**
 * struct sysweir_code - what a library is known by; immutable
 * @usage: One for each open file that is pinned to it, and one for the inode.
 * @digest: As in &struct sysflow_module.
 * @ctime: The file's, when it was read.
 * @count: Of @segments.
 * @segments: Rounded out to SYSFLOW_CODE_ALIGNMENT.
 */
struct sysweir_code {
	refcount_t usage;
	u8 digest[SYSFLOW_DIGEST_SIZE];
	struct timespec64 ctime;
	u32 count;
	struct sysweir_segment segments[SYSFLOW_MAX_CODE_SEGMENTS];
};

static inline struct sysweir_code *sysweir_code_get(struct sysweir_code *code)
{
	if (code)
		refcount_inc(&code->usage);
	return code;
}

void sysweir_code_put(struct sysweir_code *code);

struct sysweir_code *sysweir_pinned_code(const struct file *file);
struct sysweir_code *sysweir_pin_code(struct file *file);
int sysweir_pin_backing_file(struct file *backing, struct sysweir_code *code);
void sysweir_unpin_code(struct file *file);

#endif /* _SECURITY_SYSWEIR_CODE_H */
