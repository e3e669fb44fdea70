// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: knows a library by a digest of its code, as a build ID can be copied.
 *
 * The digest covers the notes too. So a build that differs only in its data, such
 * as the name of an import, is another library, and one that was stripped or
 * given another run path is the same.
 *
 * An open file is pinned to its code, and keeps writers out, until its last
 * mapping goes. So the mappings say which modules a process has, and no other
 * record has to follow fork(), munmap() or dlclose().
 */
#include <crypto/sha2.h>
#include <linux/fs.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cache.h"
#include "code.h"
#include "elf.h"
#include "lsm.h"

static_assert(SYSFLOW_DIGEST_SIZE == SHA256_DIGEST_SIZE);

static struct sysweir_code **pin_of(const struct file *file)
{
	return file->f_security + sysweir_blob_sizes.lbs_file;
}

struct sysweir_code *sysweir_pinned_code(const struct file *file)
{
	return file ? READ_ONCE(*pin_of(file)) : NULL;
}

void sysweir_code_put(struct sysweir_code *code)
{
	if (code && refcount_dec_and_test(&code->usage))
		kfree(code);
}

/* A mapping shows zeroes past the end of the file. */
static int hash_extent(struct sha256_state *hash, struct file *file, u64 offset, u64 size)
{
	u8 *page __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	u64 end = i_size_read(file_inode(file));

	if (!page)
		return -ENOMEM;
	if (offset > end || size > end - offset + SYSFLOW_CODE_ALIGNMENT)
		return -EBADMSG;
	while (size) {
		size_t step = min_t(u64, size, PAGE_SIZE);
		size_t held = min_t(u64, step, end - min(offset, end));
		int err = held ? sysweir_read_exactly(file, page, held, offset) : 0;

		if (err || fatal_signal_pending(current))
			return err ?: -EINTR;
		memset(page + held, 0, step - held);
		sha256_update(hash, page, step);
		offset += step;
		size -= step;
		cond_resched();
	}
	return 0;
}

static int add_segment(struct sysweir_code *code, struct sha256_state *hash, struct file *file,
		       const Elf64_Phdr *phdr)
{
	u64 slack = phdr->p_offset % SYSFLOW_CODE_ALIGNMENT;
	struct sysweir_segment segment = {
		.offset = phdr->p_offset - slack,
		.size = ALIGN(phdr->p_filesz + slack, SYSFLOW_CODE_ALIGNMENT),
		.address = phdr->p_vaddr - slack,
	};
	__le64 place[] = { cpu_to_le64(segment.address), cpu_to_le64(segment.size) };

	if (code->count == SYSFLOW_MAX_CODE_SEGMENTS)
		return -EBADMSG;
	code->segments[code->count++] = segment;
	sha256_update(hash, (const u8 *)place, sizeof(place));
	return hash_extent(hash, file, segment.offset, segment.size);
}

static struct sysweir_code *read_code(struct file *file, const Elf64_Ehdr *header)
{
	struct sysweir_code *code __free(kfree) = kzalloc(sizeof(*code), GFP_KERNEL_ACCOUNT);
	struct sha256_state hash;
	int err = 0;

	if (!code)
		return ERR_PTR(-ENOMEM);
	refcount_set(&code->usage, 1);
	code->ctime = inode_get_ctime(file_inode(file));
	sha256_init(&hash);
	for (u32 i = 0; !err && i < header->e_phnum; i++) {
		Elf64_Phdr phdr;

		err = sysweir_read_exactly(file, &phdr, sizeof(phdr),
					   header->e_phoff + i * sizeof(phdr));
		if (!err && phdr.p_type == PT_NOTE)
			err = hash_extent(&hash, file, phdr.p_offset, phdr.p_filesz);
		else if (!err && phdr.p_type == PT_LOAD && (phdr.p_flags & PF_X))
			err = add_segment(code, &hash, file, &phdr);
	}
	if (err)
		return ERR_PTR(err);
	sha256_final(&hash, code->digest);
	return_ptr(code);
}

/* A file can change behind its inode's back, on a server or under an overlay. */
static struct sysweir_code *cached_code(struct inode *inode)
{
	struct sysweir_code *code = sysweir_cached_code(inode);
	struct timespec64 ctime = inode_get_ctime(inode);

	if (code && timespec64_equal(&code->ctime, &ctime))
		return code;
	sysweir_code_put(code);
	return NULL;
}

/* Takes over the reference, and the denial of writes. Return: the code that is pinned. */
static struct sysweir_code *pin(struct file *file, struct sysweir_code *code)
{
	struct sysweir_code *earlier = cmpxchg(pin_of(file), NULL, code);

	if (!earlier)
		return code;
	sysweir_code_put(code);
	allow_write_access(file);
	return earlier;
}

/**
 * sysweir_pin_code() - identify a file, and keep it as it is
 * @file: One that is about to be mapped for execution.
 *
 * Return: its code, which lives as long as @file does; NULL if it is no ELF
 * file; -EBADMSG if it is a damaged one; -ETXTBSY if somebody may write to it; or
 * another error.
 */
struct sysweir_code *sysweir_pin_code(struct file *file)
{
	struct sysweir_code *code = sysweir_pinned_code(file);
	struct inode *inode = file_inode(file);
	Elf64_Ehdr header;
	int err;

	if (code || !sysweir_is_readable(file))
		return code;
	err = sysweir_read_exactly(file, &header, sizeof(header), 0);
	if (err || memcmp(header.e_ident, ELFMAG, SELFMAG))
		return err == -EBADMSG ? NULL : ERR_PTR(err);
	/* The descriptor that memfd_create() returns writes without access. */
	if ((inode->i_sb->s_flags & SB_KERNMOUNT) || deny_write_access(file))
		return ERR_PTR(-ETXTBSY);

	code = cached_code(inode);
	if (!code) {
		/* Again, now that it cannot change. */
		err = sysweir_read_exactly(file, &header, sizeof(header), 0);
		code = err ? ERR_PTR(err) : read_code(file, &header);
		if (IS_ERR(code)) {
			allow_write_access(file);
			return code;
		}
		sysweir_cache_code(inode, code);
	}
	return pin(file, code);
}

/* An overlay maps another file than the one that was opened. */
int sysweir_pin_backing_file(struct file *backing, struct sysweir_code *code)
{
	if (sysweir_pinned_code(backing))
		return 0;
	if (deny_write_access(backing))
		return -ETXTBSY;
	pin(backing, sysweir_code_get(code));
	return 0;
}

void sysweir_unpin_code(struct file *file)
{
	struct sysweir_code *code = sysweir_pinned_code(file);

	if (!code)
		return;
	sysweir_code_put(code);
	allow_write_access(file);
}
