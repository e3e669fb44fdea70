// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: derives a program's control-flow states when they are needed.
 *
 * A state's value follows from its parent's and the key, so it costs a PACGA
 * for each step from its root. To bound that whatever the file says, long
 * chains are cut at anchors, whose values alone are computed at exec.
 */
#include <linux/preempt.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include <asm/barrier.h>
#include <asm/gpr-num.h>
#include <asm/pointer_auth.h>

#include "cfi.h"
#include "flow.h"

/* From a state to its root or anchor. */
#define MAX_STEPS		64
/* A kind that no file has. The parent is an index into the anchors. */
#define STATE_ANCHOR		U16_MAX
/* No state has this bit, so no update in a program computes a root. */
#define ROOT_MODIFIER		BIT_ULL(16)
#define WORDS_PER_CHUNK		256
#define MEMO_SIZE		256

/* Neighbours in the table have most of their chains in common. State 0 is a root. */
struct memo {
	u32 index, value;
};

/* The section is this policy's own copy, and nobody else has it yet. */
int sysweir_cfi_add_anchors(struct sysweir_flow *flow)
{
	struct sfp *sfp = &flow->sfp;
	struct sfp_state *states = (struct sfp_state *)sfp->states;
	u32 count = le32_to_cpu(sfp->header->state_count), found = 0;
	/* The steps to each state from the farthest that depends on it, its own included. */
	u8 *steps __free(kvfree) = kvzalloc(count, GFP_KERNEL_ACCOUNT);

	if (!steps)
		return -ENOMEM;
	for (u32 i = count; i--;) {
		u32 parent = le32_to_cpu(states[i].parent);

		if (!(i % 4096))
			cond_resched();
		if (le16_to_cpu(states[i].kind) == SFP_STATE_ROOT)
			steps[i] = 0;
		else if (++steps[i] == MAX_STEPS)
			found++;
		else
			steps[parent] = max(steps[parent], steps[i]);
	}

	sfp->anchors = kvmalloc_array(found, sizeof(*sfp->anchors), GFP_KERNEL_ACCOUNT);
	if (!sfp->anchors)
		return -ENOMEM;
	flow->footprint += found * sizeof(*sfp->anchors);
	for (u8 *next = steps; sfp->anchor_count < found; next++) {
		next = memchr(next, MAX_STEPS, steps + count - next);
		sfp->anchors[sfp->anchor_count] = states[next - steps];
		states[next - steps].kind = cpu_to_le16(STATE_ANCHOR);
		states[next - steps].parent = cpu_to_le32(sfp->anchor_count++);
	}
	return 0;
}

/* A debugger, for one, reads the table with another key in the processor. */
static void begin_deriving(const struct sysweir_cfi *cfi)
{
	preempt_disable();
	if (current->sysweir.cfi != cfi)
		__ptrauth_key_install_nosync(APGA, ((struct ptrauth_key){ cfi->key[0], cfi->key[1] }));
	/* An exec and a context switch install the key too, but leave this barrier to ERET. */
	isb();
}

static void end_deriving(const struct sysweir_cfi *cfi)
{
	if (current->sysweir.cfi != cfi)
		__ptrauth_key_install_nosync(APGA, current->thread.keys_user.apga);
	preempt_enable();
}

static u32 pacga(u64 data, u64 modifier)
{
	u64 result;

	/* The kernel's baseline architecture lacks it. */
	asm volatile(__DEFINE_ASM_GPR_NUMS
		     ".equ .Lsources, (.L__gpr_num_%1 << 5) | (.L__gpr_num_%2 << 16)\n"
		     ".inst 0x9ac03000 | .Lsources | .L__gpr_num_%0"
		     : "=r" (result) : "r" (data), "r" (modifier));
	return result >> 32;
}

static u32 update(u32 parent, const struct sfp_state *state)
{
	u64 input = (u64)parent << 32 | le16_to_cpu(state->salt);

	return pacga(le16_to_cpu(state->kind) == SFP_STATE_SALTED ? input : 0, input);
}

/* @chain has room for MAX_STEPS. @memo may be NULL. */
static __always_inline u32 derive(const struct sysweir_cfi *cfi, const struct sfp_state *states,
				  __le32 state, u32 *chain, struct memo *memo)
{
	u32 index = le32_to_cpu(state), *end = chain, value;

	for (;; index = le32_to_cpu(states[index].parent)) {
		if (le16_to_cpu(states[index].kind) == SFP_STATE_ROOT) {
			value = pacga(index, ROOT_MODIFIER);
			break;
		}
		if (memo && memo[index % MEMO_SIZE].index == index) {
			value = memo[index % MEMO_SIZE].value;
			break;
		}
		if (unlikely(le16_to_cpu(states[index].kind) == STATE_ANCHOR)) {
			value = cfi->anchors[le32_to_cpu(states[index].parent)];
			break;
		}
		*end++ = index;
	}
	while (end != chain) {
		index = *--end;
		value = update(value, &states[index]);
		if (memo)
			memo[index % MEMO_SIZE] = (struct memo){ index, value };
	}
	return value;
}

/* Return: what x28 holds in @state. */
u64 sysweir_cfi_value(const struct sysweir_cfi *cfi, __le32 state)
{
	u32 chain[MAX_STEPS], value;

	begin_deriving(cfi);
	value = derive(cfi, cfi->flow->sfp.states, state, chain, NULL);
	end_deriving(cfi);
	return (u64)value << 32;
}

/* They are in the order of their states, so each depends only on those before it. */
void sysweir_cfi_compute_anchors(struct sysweir_cfi *cfi)
{
	const struct sfp *sfp = &cfi->flow->sfp;

	for (u32 i = 0; i < sfp->anchor_count; i++) {
		u32 parent = sysweir_cfi_value(cfi, sfp->anchors[i].parent) >> 32;

		begin_deriving(cfi);
		cfi->anchors[i] = update(parent, &sfp->anchors[i]);
		end_deriving(cfi);
		cond_resched();
	}
}

/* @count words of the patch table from word @first on. A link takes two. */
int sysweir_cfi_compute_table(const struct sysweir_cfi *cfi, u32 *words, u32 first, u32 count)
{
	struct memo *memo __free(kfree) = kcalloc(MEMO_SIZE, sizeof(*memo), GFP_KERNEL);
	const struct sfp sfp = cfi->flow->sfp;
	u32 link_words = 2 * le32_to_cpu(sfp.header->link_count), chain[MAX_STEPS];

	if (!memo)
		return -ENOMEM;
	for (u32 i = first, last = first + count; i < last;) {
		begin_deriving(cfi);
		for (u32 end = min(last, i + WORDS_PER_CHUNK); i < end; i++) {
			const struct sfp_patch *patch;

			if (likely(i >= link_words)) {
				patch = &sfp.patches[i - link_words];
			} else if (i % 2) {
				patch = &sfp.links[i / 2].patch;
			} else {
				*words++ = sysweir_cfi_link(cfi, le32_to_cpu(sfp.links[i / 2].nr));
				continue;
			}
			*words++ = derive(cfi, sfp.states, patch->from, chain, memo) ^
				   derive(cfi, sfp.states, patch->to, chain, memo);
		}
		end_deriving(cfi);
		cond_resched();
	}
	return 0;
}
