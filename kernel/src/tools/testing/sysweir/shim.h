/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * As much of the kernel as Sysweir's parsers use, for user space on x86-64.
 */
#ifndef SYSWEIR_FUZZ_SHIM_H
#define SYSWEIR_FUZZ_SHIM_H

#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include <uapi/linux/sysweir.h>

#define u8	__u8
#define u16	__u16
#define u32	__u32
#define u64	__u64

#undef static_assert
#define static_assert(condition)	_Static_assert(condition, #condition)
#define __aligned(bytes)		__attribute((aligned(bytes)))
#define __free(function)		__attribute((cleanup(cleanup_##function)))
#define WRITE_ONCE(place, value)	((place) = (value))
#define likely(condition)		(condition)
#define unlikely(condition)		(condition)

#define SZ_2K		0x800
#define SZ_64K		0x10000
#define SZ_1M		0x100000
#define U32_MAX		UINT32_MAX
#define PAGE_SHIFT	12

#define BIT(n)				(1UL << (n))
#define BIT_ULL(n)			(1ULL << (n))
#define DIV_ROUND_UP(n, d)		(((n) + (d) - 1) / (d))
#define ALIGN(n, to)			(DIV_ROUND_UP(n, to) * (to))
#define round_up(n, to)			ALIGN(n, to)
#define max(a, b)			((a) > (b) ? (a) : (b))
#define min_t(type, a, b)		((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define order_base_2(n)			(64 - __builtin_clzl((n) - 1))
#define offsetofend(type, member)	(offsetof(type, member) + sizeof(((type *)0)->member))
#define struct_size(p, member, n)	(sizeof(*(p)) + (n) * sizeof(*(p)->member))

#define le16_to_cpu(n)	((__u16)(n))
#define le32_to_cpu(n)	((__u32)(n))
#define le64_to_cpu(n)	((__u64)(n))
#define cpu_to_le64(n)	((__u64)(n))

#define ERR_PTR(error)	((void *)(long)(error))
#define PTR_ERR(p)	((long)(p))
#define IS_ERR(p)	((unsigned long)(p) >= -4095UL)

#define GFP_KERNEL			0
#define GFP_KERNEL_ACCOUNT		0
#define kmalloc(size, flags)		((void)(flags), malloc(size))
#define kvcalloc(n, size, flags)	((void)(flags), calloc(n, size))
#define kzalloc(size, flags)		kvcalloc(1, size, flags)
#define kmalloc_array			kvcalloc
#define kfree(p)			free((void *)(p))
#define kvfree(p)			free((void *)(p))

static inline void cleanup_kfree(void *p)
{
	free(*(void **)p);
}

static inline void memset_p(void **to, void *value, size_t count)
{
	while (count--)
		*to++ = value;
}

#define refcount_t			int
#define refcount_set(count, n)		(*(count) = (n))
#define refcount_inc(count)		(++*(count))
#define refcount_dec_and_test(count)	(!--*(count))

#define BITS_TO_LONGS(bits)		DIV_ROUND_UP(bits, 64)
#define DECLARE_BITMAP(name, bits)	unsigned long name[BITS_TO_LONGS(bits)]
#define __set_bit(n, map)		((map)[(n) / 64] |= BIT((n) % 64))
#define bitmap_fill(map, bits)		memset(map, 0xff, (bits) / 8)
#define DEFINE_BITMAP_OPERATION(name, word)						\
	static inline void bitmap_##name(unsigned long *to, const unsigned long *a,	\
					 const unsigned long *b, size_t bits)		\
	{										\
		for (size_t i = 0; i < BITS_TO_LONGS(bits); i++)			\
			to[i] = (word);							\
	}
DEFINE_BITMAP_OPERATION(or, a[i] | b[i])
DEFINE_BITMAP_OPERATION(and, a[i] & b[i])
DEFINE_BITMAP_OPERATION(andnot, a[i] & ~b[i])

#define crc32_le(crc, bytes, size)	((u32)~crc32(~(crc), bytes, size))
/* The same each time, so that an input that fails does so again. */
#define get_random_u64()		0x9e3779b97f4a7c15

static inline void cond_resched(void) { }

struct sysweir_task {
	struct sysweir_cursor {
		const struct sysweir_node *node;
		unsigned long site;
		u32 nr, flags;
	} cursor;
};

struct timespec64 {
	long seconds;
};

/* A file is some bytes in memory, and no process has a mapping. */
#define BUILD_ID_SIZE_MAX		20
#define FMODE_READ			1
#define file_inode(file)		(file)
#define get_file(file)			(file)
#define i_size_read(file)		((file)->size)
#define fatal_signal_pending(...)	false
#define mmap_read_lock_killable(...)	true
#define mmap_read_unlock(...)		abort()
#define vma_lookup(...)			NULL

struct file {
	const u8 *bytes;
	/* The last @unreadable bytes lie on a bad block. */
	size_t size, unreadable;
	int f_mode, i_mode;
	struct {
		void *read, *read_iter;
	} *f_op;
};

struct vm_area_struct {
	struct file *vm_file;
	unsigned long vm_start, vm_pgoff;
};

static inline ssize_t kernel_read(struct file *file, void *buffer, size_t size, loff_t *position)
{
	size_t end = file->size - file->unreadable;

	/* That is what ext4 calls a bad checksum. */
	if (size && *position >= end)
		return -EBADMSG;
	size = min_t(size_t, size, end - *position);
	memcpy(buffer, file->bytes + *position, size);
	return size;
}

/* In place of arch.h. */
#define _SECURITY_SYSWEIR_ARCH_H
#define NR_syscalls			601
#define SYSWEIR_AUDIT_ARCH		AUDIT_ARCH_X86_64
#define sysweir_arch_argument_offset(n)	((n) * sizeof(u64))
#define sysweir_arch_foreign_nr(nr)	((u32)(nr) >> 30 == 1)

/* In place of bpf.h. The instructions are left to the kernel's own checker. */
#define _SECURITY_SYSWEIR_BPF_H

struct sysweir_bpf {
	DECLARE_BITMAP(always_allowed, XFILTER_NUMBERS);
	refcount_t usage;
	u32 length;
	struct sock_filter instructions[];
};

static inline struct sysweir_bpf *sysweir_bpf_create(const struct sysfilter_record *record,
						     const char **why)
{
	struct sysweir_bpf *bpf = calloc(1, sizeof(*bpf) + record->size);

	bpf->usage = 1;
	bpf->length = record->size / sizeof(*bpf->instructions);
	memcpy(bpf->instructions, record + 1, record->size);
	return bpf;
}

static inline void sysweir_bpf_put(struct sysweir_bpf *bpf)
{
	if (refcount_dec_and_test(&bpf->usage))
		free(bpf);
}

#endif /* SYSWEIR_FUZZ_SHIM_H */
