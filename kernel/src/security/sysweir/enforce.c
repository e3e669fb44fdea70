// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: the origin and flow checks, for all that sysweir_step() does not pass.
 */
#ifdef CONFIG_GENERIC_ENTRY
#include <linux/entry-common.h>
#endif

#include "arch.h"
#include "cfi.h"
#include "flow.h"
#include "modules.h"
#include "report.h"

static const struct sysweir_node *find_range(const struct sysweir_flow *flow, unsigned long site)
{
	const struct sysflow_state *states = sysflow_states(flow->header);

	for (u32 i = 0; i < le32_to_cpu(flow->header->state_count); i++) {
		const struct sysweir_node *node = &flow->nodes[SYSWEIR_NODE_FIRST_STATE + i];

		if ((le32_to_cpu(states[i].flags) & SYSFLOW_STATE_RANGE) &&
		    site - node->site < le32_to_cpu(states[i].nr))
			return node;
	}
	return NULL;
}

static bool is_known_site(const struct sysweir_flow *flow, unsigned long site)
{
	const struct sysweir_node *states = &flow->nodes[SYSWEIR_NODE_FIRST_STATE];

	for (u32 i = 0; i < le32_to_cpu(flow->header->state_count); i++) {
		if (states[i].site == site)
			return true;
	}
	return find_range(flow, site);
}

static bool is_restart(const struct sysweir_task *task, unsigned long site, u32 nr)
{
	const struct sysweir_cursor *cursor = &task->cursor;

	/*
	 * Without flow no token carries a pending restart across a handler.
	 * restart_syscall() only resumes a call that has been judged.
	 */
	if (!(task->flow->layers & SYSWEIR_LAYER_FLOW))
		return nr == __NR_restart_syscall && is_known_site(task->flow, site);
	return (cursor->flags & SYSWEIR_CURSOR_RESTART) && site == sysweir_last_site(cursor) &&
	       (nr == sysweir_last_nr(cursor) || nr == __NR_restart_syscall);
}

static bool may_come_next(const struct sysweir_task *task, const struct sysweir_node *node)
{
	if (sysweir_may_follow(task->cursor.node, node))
		return true;
	return (task->cursor.flags & SYSWEIR_CURSOR_REDIRECTED) &&
	       sysweir_may_follow(sysweir_handler_node(task->cursor.node), node);
}

static bool number_may_come_next(const struct sysweir_task *task, u32 nr)
{
	const struct sysweir_node *states = &task->flow->nodes[SYSWEIR_NODE_FIRST_STATE];

	for (u32 i = 0; i < le32_to_cpu(task->flow->header->state_count); i++) {
		if ((states[i].call == nr || states[i].call == SYSWEIR_CALL_ANY) &&
		    may_come_next(task, &states[i]))
			return true;
	}
	return false;
}

/* Return false if the thread may not go on. */
static bool require(u32 layer, bool holds, unsigned long site, u32 nr)
{
	return holds || !(current->sysweir.flow->layers & layer) ||
	       sysweir_violation(layer, site, nr);
}

static bool require_arguments(const struct sysweir_node *node, struct pt_regs *regs,
			      unsigned long site, u32 nr)
{
	const struct sysweir_test *test = sysweir_failed_test(node->tests, regs);

	return !test || sysweir_argument_violation(site, nr, test->argument,
						   sysweir_tested_bits(test, regs));
}

static bool judge_unknown_site(struct sysweir_task *task, unsigned long site, u32 nr, bool native)
{
	const struct sysweir_flow *flow = task->flow;
	const struct sysweir_node *node = NULL;

	if (!require(SYSWEIR_LAYER_ORIGIN, false, site, nr) ||
	    !require(SYSWEIR_LAYER_FLOW, native && number_may_come_next(task, nr), site, nr))
		return false;

	if (native)
		node = sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, nr) ?:
		       sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, SYSWEIR_CALL_ANY);
	sysweir_advance(task, node ?: &flow->nodes[SYSWEIR_NODE_LOST], site, nr);
	return true;
}

static noinline bool judge_slowly(struct pt_regs *regs, u32 nr)
{
	unsigned long ip = sysweir_call_address(regs);
	struct sysweir_task *task = &current->sysweir;
	unsigned long site = sysweir_site_of(ip);
	const struct sysweir_node *node;
	bool is_in_order;

	if (sysweir_is_foreign_call(nr))
		return judge_unknown_site(task, site, nr, false);

	/* Calls that the kernel's own code makes do not move the state. */
	if (sysweir_is_kernels_call(ip, nr))
		return true;
	if (is_restart(task, site, nr)) {
		task->cursor.flags &= ~SYSWEIR_CURSOR_RESTART;
		/* A handler may have changed them in its frame. */
		return nr == __NR_restart_syscall ||
		       require_arguments(task->cursor.node, regs, site, nr);
	}

	node = sysweir_find(task->flow, site, nr) ?:
	       sysweir_find(task->flow, site, SYSWEIR_CALL_ANY) ?:
	       find_range(task->flow, site);
	if (!node || !node->bit)
		return judge_unknown_site(task, site, nr, true);

	/* A call out of order, if that is only logged, shows the context to be wrong. */
	is_in_order = may_come_next(task, node);
	if (is_in_order)
		node = sysweir_enter(task->cursor.node, node);
	if (!require_arguments(node, regs, site, nr) ||
	    !require(SYSWEIR_LAYER_FLOW, is_in_order, site, nr))
		return false;
	sysweir_advance(task, node, site, nr);
	return true;
}

bool __sysweir_syscall_allowed(struct pt_regs *regs, u32 nr)
{
	if (sysweir_has_cfi() && !sysweir_cfi_syscall_allowed(regs, nr))
		return false;
	return sysweir_step(&current->sysweir, regs, nr) || judge_slowly(regs, nr);
}

#ifdef CONFIG_GENERIC_ENTRY
/**
 * sysweir_syscall_enter() - all the entry work for a call that has not passed at once
 * @regs: The thread's registers.
 * @nr: The system call that it issued.
 *
 * It does the tracing too, so that its caller has no register to save.
 *
 * Return: the system call to run, or -1 to skip it.
 */
long sysweir_syscall_enter(struct pt_regs *regs, long nr)
{
	unsigned long work = READ_ONCE(current_thread_info()->syscall_work);

	if (!sysweir_syscall_allowed(regs, nr))
		return -1L;
	if (work & SYSCALL_WORK_ENTER) {
		nr = syscall_trace_enter(regs, nr, work);
		if (nr == -1L)
			return nr;
	}
	return sysweir_set_allows(regs, nr) ? nr : -1L;
}
#endif

/**
 * sysweir_syscall_restart() - note that the kernel may have rewound a call
 * @regs: The registers with which the thread leaves a system call.
 *
 * If they point at that call's instruction again, the thread may repeat it or
 * make restart_syscall() in its place, once, and stays in the same state. No
 * filter need allow that restart_syscall().
 */
void sysweir_syscall_restart(struct pt_regs *regs)
{
	struct sysweir_task *task = &current->sysweir;

	if (sysweir_has_cfi())
		sysweir_cfi_syscall_restart(regs);
	if (task->set && sysweir_arch_next_nr(regs) == __NR_restart_syscall)
		task->owed_restarts++;
	if (task->flow && sysweir_site_of(sysweir_original_address(instruction_pointer(regs))) ==
			  sysweir_last_site(&task->cursor))
		task->cursor.flags |= SYSWEIR_CURSOR_RESTART;
}
