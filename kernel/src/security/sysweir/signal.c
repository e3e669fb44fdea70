// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: keeps the flow layer on across signal handlers.
 *
 * Delivery moves the thread to the handler state, and rt_sigreturn() brings
 * the interrupted state back. That state travels in the signal frame, under a
 * MAC: the kernel stores nothing for each frame, so handlers may nest to any
 * depth or never return.
 *
 * A MAC does not stop the replay of a genuine token. The thread counts its
 * open frames and keeps the XOR of their serial numbers, which names the frame
 * whenever only one is open. No call in a handler changes the phase, so a token
 * of another phase is never good.
 */
#include <linux/nospec.h>
#include <linux/once.h>
#include <linux/ptrace.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/uaccess.h>

#include <asm/unistd.h>

#include "cfi.h"
#include "flow.h"
#include "modules.h"
#include "report.h"

struct token {
	u64 pc;
	u64 site;
	u32 node;
	u32 nr;
	u32 flags;
	u32 serial;
	u64 mac;
};

static_assert(sizeof(struct token) == SYSWEIR_TOKEN_SIZE);

static u64 token_mac(struct token token)
{
	static siphash_aligned_key_t key;

	get_random_once(&key, sizeof(key));
	token.mac = current->sysweir.install_id;
	return siphash(&token, sizeof(token), &key);
}

bool sysweir_signal_has_token(void)
{
	const struct sysweir_flow *flow = current->sysweir.flow;

	return flow && (flow->layers & SYSWEIR_LAYER_FLOW);
}

/**
 * sysweir_signal_deliver() - enter the handler state
 * @regs: The interrupted registers.
 * @user_token: SYSWEIR_TOKEN_SIZE bytes in the signal frame.
 *
 * Return: 0 or -EFAULT.
 */
int sysweir_signal_deliver(struct pt_regs *regs, void __user *user_token)
{
	struct sysweir_task *task = &current->sysweir;
	struct token token;

	if (!sysweir_signal_has_token())
		return 0;

	token = (struct token){
		.pc = instruction_pointer(regs),
		.site = sysweir_last_site(&task->cursor),
		.node = task->cursor.node - task->flow->nodes,
		.nr = sysweir_last_nr(&task->cursor),
		.flags = task->cursor.flags,
		.serial = ++task->frame_serial,
	};
	token.mac = token_mac(token);
	if (copy_to_user(user_token, &token, sizeof(token)))
		return -EFAULT;

	task->open_frames++;
	task->open_serials ^= token.serial;
	sysweir_advance(task, sysweir_handler_node(task->cursor.node), 0, 0);
	return 0;
}

static const struct sysweir_node *node_of(const struct sysweir_flow *flow, const struct token *token)
{
	return &flow->nodes[array_index_nospec(token->node, flow->node_count)];
}

static bool token_is_open(const struct sysweir_task *task, const struct token *token)
{
	const struct sysweir_node *now = task->cursor.node;

	if (token->mac != token_mac(*token) || token->node >= task->flow->node_count)
		return false;
	/* After a logged violation the thread has no context, and so no phase. */
	if (now->context != task->flow->contexts && node_of(task->flow, token)->phase != now->phase)
		return false;
	return task->open_frames > 1 || (task->open_frames && token->serial == task->open_serials);
}

/* The handler changed the saved program counter. */
static void redirect(struct sysweir_task *task, struct pt_regs *regs, unsigned long old_pc)
{
	unsigned long address = sysweir_site_of(instruction_pointer(regs));
	const struct sysweir_node *landing = sysweir_find(task->flow, address, SYSWEIR_CALL_LANDING);
	const struct sysweir_node *handler = sysweir_handler_node(task->cursor.node);

	if (sysweir_has_cfi())
		sysweir_cfi_redirect(regs, old_pc, landing);
	/* Of the thread's past only its phase still holds, as for a handler. */
	if (landing)
		return sysweir_advance(task, sysweir_enter(handler, landing), landing->site, 0);
	if (task->cursor.node->index != SYSWEIR_NODE_LOST)
		WRITE_ONCE(task->cursor.node, sysweir_enter(handler, task->cursor.node));
	task->cursor.flags |= SYSWEIR_CURSOR_REDIRECTED;
}

/**
 * sysweir_signal_return() - go back to the interrupted state
 * @regs: The registers that rt_sigreturn() has restored.
 * @user_token: The frame's token, or NULL if it has none.
 */
void sysweir_signal_return(struct pt_regs *regs, const void __user *user_token)
{
	struct sysweir_task *task = &current->sysweir;
	struct token token;

	if (!sysweir_signal_has_token())
		return;

	if (!user_token || copy_from_user(&token, user_token, sizeof(token)) ||
	    !token_is_open(task, &token)) {
		unsigned long site = sysweir_last_site(&task->cursor);

		if (sysweir_violation(SYSWEIR_LAYER_FLOW, site, __NR_rt_sigreturn))
			sysweir_advance(task, &task->flow->nodes[SYSWEIR_NODE_LOST], site,
					sysweir_last_nr(&task->cursor));
		return;
	}

	task->open_frames--;
	task->open_serials ^= token.serial;
	sysweir_advance(task, node_of(task->flow, &token), token.site, token.nr);
	task->cursor.flags |= token.flags;
	if (instruction_pointer(regs) != token.pc)
		redirect(task, regs, token.pc);
}
