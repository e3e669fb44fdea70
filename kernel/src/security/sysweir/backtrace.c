// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: a guess at the callers of a violating instruction, for the log.
 *
 * Programs keep no frame pointers, so this lists the words near the top of the
 * stack that point into code that the policy covers, and leaves it to a tool to
 * tell which are return addresses. The stack is the attacker's: no verdict uses it.
 */
#include <linux/sched/task_stack.h>
#include <linux/seq_buf.h>
#include <linux/uaccess.h>

#include "arch.h"
#include "backtrace.h"
#include "modules.h"

#define WORDS_SEARCHED		1024
/* Above them may be a signature. */
#define ADDRESS_BITS		GENMASK_ULL(47, 0)

/* Return: more than U32_MAX for a word that points into no such code. */
static unsigned long address_in_policy(unsigned long word, unsigned long base)
{
	const struct sysweir_flow *flow = current->sysweir.flow;

	if (word > current->mm->start_code && word <= current->mm->end_code)
		return word - base;
	return flow && flow->modules ? sysweir_mapped_site(word) & ~SYSWEIR_SITE_FAR : ULONG_MAX;
}

/* @base is what the addresses of the program's file are relative to. */
void sysweir_add_backtrace(struct seq_buf *line, unsigned long base)
{
	struct pt_regs *regs = current_pt_regs();
	const unsigned long __user *stack = (const void __user *)user_stack_pointer(regs);
	unsigned long word = sysweir_arch_link_register(regs), last = 0;
	int found = 0;

	for (int i = 0; i < WORDS_SEARCHED && found < SYSWEIR_BACKTRACE_DEPTH; i++) {
		unsigned long address = address_in_policy(word & ADDRESS_BITS, base);

		if (address <= U32_MAX && address != last) {
			seq_buf_printf(line, "%s0x%lx", found++ ? "," : " stack=", address);
			last = address;
		}
		/* Without a fault, which a userfaultfd could hold up, and the kill with it. */
		if (copy_from_user_nofault(&word, stack + i, sizeof(word)))
			break;
	}
}
