/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_CACHE_H
#define _SECURITY_SYSWEIR_CACHE_H

#include <linux/sysweir_types.h>

struct sysweir_flow *sysweir_cached_flow(struct inode *inode);
struct sysweir_set *sysweir_cached_set(struct inode *inode);
void sysweir_cache_add(struct inode *inode, struct sysweir_flow *flow, struct sysweir_set *set);

#endif /* _SECURITY_SYSWEIR_CACHE_H */
