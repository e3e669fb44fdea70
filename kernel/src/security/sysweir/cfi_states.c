// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: computes a program's control-flow states and patch values at exec.
 *
 * The key is the task's generic authentication key, which every exec renews.
 * The patch table is the only memory that is written, and only the process's
 * own copy: its code stays shared, and the table stays read-only.
 */
#include <linux/cpufeature.h>
#include <linux/mm.h>
#include <linux/preempt.h>
#include <linux/ptrace.h>
#include <linux/random.h>
#include <linux/sched/task_stack.h>

#include <asm/barrier.h>

#include "cfi.h"
#include "flow.h"

#define STATES_PER_CHUNK	1024
/* No state has this bit, so no update in a program computes a root. */
#define ROOT_MODIFIER		BIT_ULL(16)

DEFINE_STATIC_KEY_FALSE(sysweir_cfi_used);

/* Everything that may fail for want of memory or of a CPU feature, before the exec is final. */
struct sysweir_cfi *sysweir_cfi_create(const struct sfp *sfp, unsigned long table, const char **why)
{
	struct sysweir_cfi *cfi;

	if (!system_supports_generic_auth())
		return ERR_PTR(refuse(why, -EOPNOTSUPP,
				      "cfi needs a CPU with pointer authentication"));
	cfi = kvmalloc(struct_size(cfi, values, le32_to_cpu(sfp->header->state_count)),
		       GFP_KERNEL_ACCOUNT);
	if (!cfi)
		return ERR_PTR(-ENOMEM);

	refcount_set(&cfi->usage, 1);
	cfi->link_keys[0] = get_random_u16() | 1;
	cfi->link_keys[1] = get_random_u16() | 1;
	cfi->handler_key = get_random_u32() | 1;
	cfi->table = table;
	/* Also if it seems on: another exec may be half way through the patching. */
	static_branch_enable(&sysweir_cfi_used);
	return cfi;
}

static u32 pacga(u64 data, u64 modifier)
{
	register u64 x0 asm("x0") = data;
	register u64 x1 asm("x1") = modifier;

	/* pacga x0, x0, x1, which the kernel's baseline architecture lacks. */
	asm volatile(".inst 0x9ac13000" : "+r" (x0) : "r" (x1));
	return x0 >> 32;
}

static u32 compute_state(const struct sysweir_cfi *cfi, const struct sfp_state *state, u32 index)
{
	u64 input;

	if (le16_to_cpu(state->kind) == SFP_STATE_ROOT)
		return pacga(index, ROOT_MODIFIER);
	input = sysweir_cfi_value(cfi, state->parent) | le16_to_cpu(state->salt);
	return pacga(le16_to_cpu(state->kind) == SFP_STATE_SALTED ? input : 0, input);
}

static void compute_states(struct sysweir_cfi *cfi, const struct sfp *sfp)
{
	u32 count = le32_to_cpu(sfp->header->state_count);

	for (u32 i = 0; i < count;) {
		u32 end = min(count, i + STATES_PER_CHUNK);

		/* An exec and a context switch install the key, but leave this barrier to ERET. */
		preempt_disable();
		isb();
		for (; i < end; i++)
			cfi->values[i] = compute_state(cfi, &sfp->states[i], i);
		preempt_enable();
		cond_resched();
	}
}

static u64 patch_value(const struct sysweir_cfi *cfi, const struct sfp_patch *patch)
{
	return sysweir_cfi_value(cfi, patch->from) ^ sysweir_cfi_value(cfi, patch->to);
}

/* Word @index of the table, in which a link takes two. */
static u32 table_word(const struct sysweir_cfi *cfi, const struct sfp *sfp, u32 index)
{
	u32 link_words = 2 * le32_to_cpu(sfp->header->link_count);
	const struct sfp_link *link;

	if (index >= link_words)
		return patch_value(cfi, &sfp->patches[index - link_words]) >> 32;
	link = &sfp->links[index / 2];
	return index % 2 ? patch_value(cfi, &link->patch) >> 32 :
			   sysweir_cfi_link(cfi, le32_to_cpu(link->nr));
}

/* Nothing but the loader has mapped anything yet, so every page is private. */
static int write_table(const struct sysweir_cfi *cfi, const struct sfp *sfp, unsigned long address)
{
	u32 *words __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	size_t left = sfp_table_size(sfp->header);
	u32 index = 0;

	if (!words)
		return -ENOMEM;
	while (left) {
		size_t size = min(left, PAGE_SIZE - offset_in_page(address));

		for (u32 i = 0; i < size / sizeof(*words); i++)
			words[i] = table_word(cfi, sfp, index++);
		if (access_remote_vm(current->mm, address, words, size, FOLL_WRITE | FOLL_FORCE) != size)
			return -EFAULT;
		address += size;
		left -= size;
		cond_resched();
	}
	return 0;
}

/*
 * Confine the current task, which has its policy, its new key and its first
 * registers. Takes over the reference.
 */
int sysweir_cfi_install(struct sysweir_cfi *cfi)
{
	struct sysweir_task *task = &current->sysweir;
	int err;

	compute_states(cfi, &task->flow->sfp);
	err = write_table(cfi, &task->flow->sfp, task->base + cfi->table);
	if (err) {
		sysweir_cfi_put(cfi);
		return err;
	}
	task->cfi = cfi;
	task->link = (struct sysweir_link){};
	sysweir_cfi_start(current_pt_regs());
	return 0;
}
