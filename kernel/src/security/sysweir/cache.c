// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: an inode keeps the parsed policies of its file until somebody gets
 * write access to it. An exec excludes writers, so the two do not race.
 */
#include <linux/export.h>
#include <linux/fs.h>
#include <linux/slab.h>

#include "cache.h"
#include "flow.h"
#include "set.h"

/* Under the inode's i_lock. */
struct sysweir_cache {
	struct sysweir_flow *flow;
	struct sysweir_set *set;
};

struct sysweir_flow *sysweir_cached_flow(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	return inode->i_sysweir ? sysweir_flow_get(inode->i_sysweir->flow) : NULL;
}

struct sysweir_set *sysweir_cached_set(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	return inode->i_sysweir ? sysweir_set_get(inode->i_sysweir->set) : NULL;
}

static void cache_free(struct sysweir_cache *cache)
{
	if (!cache)
		return;
	sysweir_flow_put(cache->flow);
	sysweir_set_put(cache->set);
	kfree(cache);
}

/* Keep whichever of @flow and @set is not NULL, if there is memory for it. */
void sysweir_cache_add(struct inode *inode, struct sysweir_flow *flow, struct sysweir_set *set)
{
	struct sysweir_cache *new, *old;

	/* An exec under a pre-content watch does not keep writers out. */
	if (atomic_read(&inode->i_writecount) >= 0)
		return;
	new = kmalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	if (!new)
		return;

	spin_lock(&inode->i_lock);
	old = inode->i_sysweir;
	new->flow = sysweir_flow_get(old && !flow ? old->flow : flow);
	new->set = sysweir_set_get(old && !set ? old->set : set);
	WRITE_ONCE(inode->i_sysweir, new);
	spin_unlock(&inode->i_lock);
	cache_free(old);
}

void __sysweir_inode_forget(struct inode *inode)
{
	struct sysweir_cache *old;

	spin_lock(&inode->i_lock);
	old = inode->i_sysweir;
	WRITE_ONCE(inode->i_sysweir, NULL);
	spin_unlock(&inode->i_lock);
	cache_free(old);
}
EXPORT_SYMBOL_GPL(__sysweir_inode_forget);
