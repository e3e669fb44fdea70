// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: an inode keeps the parsed policies of its file, and the digest of its
 * code, until somebody opens that to write, or truncates it. An exec excludes
 * both, as does a pinned library, so they do not race.
 *
 * Killing a process does not free that memory, so all inodes together have a
 * budget. Past it, each exec parses its policies again.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "cache.h"
#include "code.h"
#include "flow.h"
#include "lsm.h"
#include "set.h"

#define SHARE_OF_MEMORY		32
/* An estimate of how much larger seccomp-BPF is when compiled. */
#define BPF_GROWTH		16

static atomic_long_t cached_bytes;

/* Under the inode's i_lock. */
struct sysweir_cache {
	struct sysweir_flow *flow;
	struct sysweir_set *set;
	struct sysweir_code *code;
	struct sysweir_search search;
	bool has_search;
};

static struct sysweir_cache **cache_of(const struct inode *inode)
{
	return inode->i_security + sysweir_blob_sizes.lbs_inode;
}

struct sysweir_flow *sysweir_cached_flow(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	return *cache_of(inode) ? sysweir_flow_get((*cache_of(inode))->flow) : NULL;
}

struct sysweir_set *sysweir_cached_set(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	return *cache_of(inode) ? sysweir_set_get((*cache_of(inode))->set) : NULL;
}

struct sysweir_code *sysweir_cached_code(struct inode *inode)
{
	guard(spinlock)(&inode->i_lock);
	return *cache_of(inode) ? sysweir_code_get((*cache_of(inode))->code) : NULL;
}

bool sysweir_cached_search(struct inode *inode, struct sysweir_search *search)
{
	const struct sysweir_cache *cache;

	guard(spinlock)(&inode->i_lock);
	cache = *cache_of(inode);
	if (!cache || !cache->has_search)
		return false;
	*search = cache->search;
	return true;
}

static bool fits_budget(size_t bytes)
{
	if (atomic_long_add_return(bytes, &cached_bytes) <=
	    totalram_pages() / SHARE_OF_MEMORY * PAGE_SIZE)
		return true;
	atomic_long_sub(bytes, &cached_bytes);
	return false;
}

static size_t set_footprint(const struct sysweir_set *set)
{
	return sizeof(*set) + set->program_count * 2 * PAGE_SIZE +
	       le32_to_cpu(set->section->size) * BPF_GROWTH;
}

static void uncache_flow(struct sysweir_flow *flow)
{
	if (flow)
		atomic_long_sub(flow->footprint, &cached_bytes);
	sysweir_flow_put(flow);
}

static void uncache_set(struct sysweir_set *set)
{
	if (set)
		atomic_long_sub(set_footprint(set), &cached_bytes);
	sysweir_set_put(set);
}

static void cache_free(struct sysweir_cache *cache)
{
	if (!cache)
		return;
	uncache_flow(cache->flow);
	uncache_set(cache->set);
	sysweir_code_put(cache->code);
	kfree(cache);
}

/* Return: whether the inode may have a cache, and there was memory for one. */
static bool make_cache(struct inode *inode)
{
	struct sysweir_cache *new;

	/* An exec under a pre-content watch does not keep writers out. */
	if (atomic_read(&inode->i_writecount) >= 0)
		return false;
	if (READ_ONCE(*cache_of(inode)))
		return true;
	new = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	if (!new)
		return false;

	scoped_guard(spinlock, &inode->i_lock) {
		if (!*cache_of(inode))
			WRITE_ONCE(*cache_of(inode), no_free_ptr(new));
	}
	kfree(new);
	return true;
}

void sysweir_cache_flow(struct inode *inode, struct sysweir_flow *flow)
{
	if (!make_cache(inode) || !fits_budget(flow->footprint))
		return;
	sysweir_flow_get(flow);
	scoped_guard(spinlock, &inode->i_lock) {
		if (*cache_of(inode))
			swap((*cache_of(inode))->flow, flow);
	}
	uncache_flow(flow);
}

void sysweir_cache_set(struct inode *inode, struct sysweir_set *set)
{
	if (!make_cache(inode) || !fits_budget(set_footprint(set)))
		return;
	sysweir_set_get(set);
	scoped_guard(spinlock, &inode->i_lock) {
		if (*cache_of(inode))
			swap((*cache_of(inode))->set, set);
	}
	uncache_set(set);
}

/* It is smaller than its inode, so it needs no budget. */
void sysweir_cache_code(struct inode *inode, struct sysweir_code *code)
{
	if (!make_cache(inode))
		return;
	sysweir_code_get(code);
	scoped_guard(spinlock, &inode->i_lock) {
		if (*cache_of(inode))
			swap((*cache_of(inode))->code, code);
	}
	sysweir_code_put(code);
}

void sysweir_cache_search(struct inode *inode, const struct sysweir_search *search)
{
	if (!make_cache(inode))
		return;
	spin_lock(&inode->i_lock);
	if (*cache_of(inode)) {
		(*cache_of(inode))->search = *search;
		(*cache_of(inode))->has_search = true;
	}
	spin_unlock(&inode->i_lock);
}

void sysweir_inode_forget(struct inode *inode)
{
	struct sysweir_cache *old;

	if (!inode->i_security || likely(!READ_ONCE(*cache_of(inode))))
		return;
	spin_lock(&inode->i_lock);
	old = *cache_of(inode);
	WRITE_ONCE(*cache_of(inode), NULL);
	spin_unlock(&inode->i_lock);
	cache_free(old);
}
