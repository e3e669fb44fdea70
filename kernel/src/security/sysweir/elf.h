/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_ELF_H
#define _SECURITY_SYSWEIR_ELF_H

#include <linux/buildid.h>
#include <linux/elf.h>
#include <linux/fs.h>

struct sysweir_build_id {
	u8 bytes[BUILD_ID_SIZE_MAX];
	u32 size;
};

struct sysweir_extent {
	u64 offset;
	u64 size;
};

/* By kernel_read(), and with no effect that a device's read may have. */
static inline bool sysweir_is_readable(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) && (file->f_mode & FMODE_READ) &&
	       file->f_op->read_iter && !file->f_op->read;
}

int sysweir_read_exactly(struct file *file, void *buffer, size_t size, u64 offset);
void sysweir_elf_build_id(struct file *file, const Elf64_Phdr *phdrs, int count,
			  struct sysweir_build_id *id);
int sysweir_elf_find_filter(struct file *file, const void *ehdr, int elf_class,
			    struct sysweir_extent *extent);
struct file *sysweir_elf_locate(unsigned long *address, struct sysweir_build_id *id);

#endif /* _SECURITY_SYSWEIR_ELF_H */
