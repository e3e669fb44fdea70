// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: a guess at the callers of a violating instruction, for the log.
 *
 * Programs keep no frame pointers, so this lists the words near the top of the
 * stack that point into the program's code, and leaves it to a tool to tell
 * which are return addresses. The stack is the attacker's: no verdict uses it.
 */
#include <linux/sched/task_stack.h>
#include <linux/seq_buf.h>
#include <linux/uaccess.h>

#include "arch.h"
#include "backtrace.h"

#define WORDS_SEARCHED		1024
/* Above them may be a signature. */
#define ADDRESS_BITS		GENMASK_ULL(47, 0)

/* @base is what the addresses of the program's file are relative to. */
void sysweir_add_backtrace(struct seq_buf *line, unsigned long base)
{
	struct pt_regs *regs = current_pt_regs();
	const unsigned long __user *stack = (const void __user *)user_stack_pointer(regs);
	unsigned long word = sysweir_arch_link_register(regs), last = 0;
	const struct mm_struct *mm = current->mm;
	int found = 0;

	for (int i = 0; i < WORDS_SEARCHED && found < SYSWEIR_BACKTRACE_DEPTH; i++) {
		word &= ADDRESS_BITS;
		if (word > mm->start_code && word <= mm->end_code && word != last &&
		    word - base <= U32_MAX) {
			seq_buf_printf(line, "%s0x%lx", found++ ? "," : " stack=", word - base);
			last = word;
		}
		/* Without a fault, which a userfaultfd could hold up, and the kill with it. */
		if (copy_from_user_nofault(&word, stack + i, sizeof(word)))
			break;
	}
}
