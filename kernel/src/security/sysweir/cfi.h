/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: the values that one exec gives to a program's control-flow states.
 *
 * x28 holds the state in its upper half. Its low 16 bits hold the first link on
 * the way to a system call, a salt for one instruction, and else zero.
 */
#ifndef _SECURITY_SYSWEIR_CFI_H
#define _SECURITY_SYSWEIR_CFI_H

#include <linux/minmax.h>
#include <linux/refcount.h>
#include <linux/sysweir_cfi.h>

#include "validate.h"

#define CFI_STATE_REGISTER	28
#define CFI_LINK_MASK		GENMASK_ULL(15, 0)

/**
 * struct sysweir_cfi - shared by the threads and children of one exec
 * @usage: One for each task, exec in progress and mapping of @pages.
 * @link_keys: Odd, for the first link.
 * @handler_key: Odd, for the second.
 * @key: A copy of the generic authentication key that the exec made.
 * @flow: Has the .sfp section. Holds a reference.
 * @table: The address of the patch table, relative to the load base.
 * @pages: Those that lie wholly in the table. Each is NULL until it is first read.
 * @page_count: How many.
 * @anchors: The value of each of &sfp.anchors.
 */
struct sysweir_cfi {
	refcount_t usage;
	u16 link_keys[2];
	u32 handler_key;
	unsigned long key[2];
	struct sysweir_flow *flow;
	unsigned long table;
	struct page **pages;
	unsigned long page_count;
	u32 anchors[];
};

/*
 * A keyed permutation, because a MAC of 16 bits would now and then give two
 * numbers one link. It is never zero, which stands for no link. The numbers
 * that share the last value are all far past the table.
 */
static inline u16 sysweir_cfi_link(const struct sysweir_cfi *cfi, u32 nr)
{
	u16 link = (min_t(u32, nr, U16_MAX - 1) + 1) * cfi->link_keys[0];

	return (u32)(link ^ link >> 8) * cfi->link_keys[1];
}

static inline struct sysweir_cfi *sysweir_cfi_get(struct sysweir_cfi *cfi)
{
	if (cfi)
		refcount_inc(&cfi->usage);
	return cfi;
}

/* Callers are behind IS_ENABLED(CONFIG_SYSWEIR_CFI) or sysweir_has_cfi(). */
int sysweir_cfi_add_anchors(struct sysweir_flow *flow);
u64 sysweir_cfi_value(const struct sysweir_cfi *cfi, __le32 state);
void sysweir_cfi_compute_anchors(struct sysweir_cfi *cfi);
int sysweir_cfi_compute_table(const struct sysweir_cfi *cfi, u32 *words, u32 first, u32 count);

struct sysweir_cfi *sysweir_cfi_create(struct sysweir_flow *flow, unsigned long table,
				       const char **why);
int sysweir_cfi_install(struct sysweir_cfi *cfi);
void sysweir_cfi_free(struct sysweir_cfi *cfi);

static inline void sysweir_cfi_put(struct sysweir_cfi *cfi)
{
	if (IS_ENABLED(CONFIG_SYSWEIR_CFI) && cfi && refcount_dec_and_test(&cfi->usage))
		sysweir_cfi_free(cfi);
}

void sysweir_cfi_start(struct pt_regs *regs);
bool sysweir_cfi_syscall_allowed(struct pt_regs *regs, u32 nr);
void sysweir_cfi_syscall_restart(struct pt_regs *regs);
void sysweir_cfi_redirect(struct pt_regs *regs, unsigned long old_pc, bool is_landing);

#endif /* _SECURITY_SYSWEIR_CFI_H */
