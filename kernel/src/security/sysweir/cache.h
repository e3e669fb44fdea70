/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_CACHE_H
#define _SECURITY_SYSWEIR_CACHE_H

#include <linux/sysweir_types.h>

#include "elf.h"

struct inode;
struct sysweir_code;

/**
 * struct sysweir_search - a search of a file's sections for its filter
 * @found: The result of sysweir_elf_find_filter().
 * @extent: Where the filter is.
 */
struct sysweir_search {
	int found;
	struct sysweir_extent extent;
};

struct sysweir_flow *sysweir_cached_flow(struct inode *inode);
struct sysweir_set *sysweir_cached_set(struct inode *inode);
struct sysweir_code *sysweir_cached_code(struct inode *inode);
bool sysweir_cached_search(struct inode *inode, struct sysweir_search *search);

void sysweir_cache_flow(struct inode *inode, struct sysweir_flow *flow);
void sysweir_cache_set(struct inode *inode, struct sysweir_set *set);
void sysweir_cache_code(struct inode *inode, struct sysweir_code *code);
void sysweir_cache_search(struct inode *inode, const struct sysweir_search *search);
void sysweir_inode_forget(struct inode *inode);

#endif /* _SECURITY_SYSWEIR_CACHE_H */
