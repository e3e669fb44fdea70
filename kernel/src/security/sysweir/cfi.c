// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: the checks of the cfi layer, and the two links of a system call.
 *
 * The program keeps x28 in step with its control flow and checks nothing. A
 * wrong turn leaves x28 wrong for good, so a check at each entry to the kernel
 * is enough.
 *
 * The first link is the program's: it puts a keyed form of the number into x28,
 * which entry compares with x8. The second is the handler's: only with its own
 * mark does x28 become the state after the call.
 */
#include <linux/bsearch.h>
#include <linux/init.h>
#include <linux/irqflags.h>
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/syscalls.h>

#include <asm/syscall.h>

#include "arch.h"
#include "cfi.h"
#include "flow.h"
#include "report.h"

/* A copy, so that a fault in the dispatcher's table is seen too. */
static syscall_fn_t handlers[__NR_syscalls] __ro_after_init;

static int __init copy_handlers(void)
{
	memcpy(handlers, sys_call_table, sizeof(handlers));
	return 0;
}
core_initcall(copy_handlers);

static u64 *state_of(struct pt_regs *regs)
{
	return &regs->regs[CFI_STATE_REGISTER];
}

static u64 mark_of(const void *handler)
{
	/* Never zero: an instruction's address is even. */
	return (u64)((lower_32_bits((u64)handler) | 1) * current->sysweir.cfi->handler_key) << 32;
}

static const void *handler_of(u32 nr)
{
	if (nr >= __NR_syscalls)
		return __arm64_sys_ni_syscall;
	return handlers[array_index_nospec(nr, __NR_syscalls)];
}

/* Return: false if the program's control flow never leads to @pc. */
static bool find_state(unsigned long pc, u64 *value)
{
	const struct sysweir_task *task = &current->sysweir;
	const struct sfp_range *range = task->flow->sfp.ranges;
	u32 count = le32_to_cpu(task->flow->sfp.header->range_count);
	unsigned long address = pc - task->base;

	while (count > 1) {
		if (le32_to_cpu(range[count / 2].address) <= address)
			range += count / 2;
		count -= count / 2;
	}
	if (address < le32_to_cpu(range->address) || le32_to_cpu(range->state) == SFP_NO_STATE)
		return false;
	*value = sysweir_cfi_value(task->cfi, range->state);
	return true;
}

/* Code that the kernel put there keeps x28 for its caller, but may use it meanwhile. */
static bool is_kernels_code(unsigned long pc)
{
	return sysweir_is_in_vdso(pc) || sysweir_is_in_uprobe(pc);
}

static bool is_in_state(unsigned long pc, u64 state)
{
	u64 expected;

	return (find_state(pc, &expected) && (state & ~CFI_LINK_MASK) == expected) ||
	       is_kernels_code(pc);
}

/* Where the layer only logs, one wrong turn makes one line. */
static void report_and_mend(struct pt_regs *regs, const char *check, s64 nr)
{
	unsigned long pc = instruction_pointer(regs);

	if (sysweir_cfi_violation(check, pc - current->sysweir.base, nr))
		find_state(pc, state_of(regs));
}

void sysweir_cfi_start(struct pt_regs *regs)
{
	find_state(instruction_pointer(regs), state_of(regs));
}

static int compare_site(const void *address, const void *element)
{
	unsigned long wanted = *(const unsigned long *)address;
	u32 found = le32_to_cpu(((const struct sfp_site *)element)->address);

	return (wanted > found) - (wanted < found);
}

static bool number_is_linked(const struct sfp_site *site, u16 link, u32 nr)
{
	const struct sysweir_task *task = &current->sysweir;
	unsigned long address = le32_to_cpu(site->address);

	if (link)
		return link == sysweir_cfi_link(task->cfi, nr);
	return (le32_to_cpu(site->flags) & SFP_SITE_UNLINKED) &&
	       (sysweir_find(task->flow, address, nr) ||
		sysweir_find(task->flow, address, SYSWEIR_CALL_ANY));
}

bool sysweir_cfi_syscall_allowed(struct pt_regs *regs, u32 nr)
{
	struct sysweir_task *task = &current->sysweir;
	unsigned long ip = sysweir_call_address(regs), address = ip - task->base;
	const struct sfp *sfp = &task->flow->sfp;
	const struct sfp_site *site;
	u64 *state = state_of(regs), before;

	task->link = (struct sysweir_link){};
	site = __inline_bsearch(&address, sfp->sites, le32_to_cpu(sfp->header->site_count),
				sizeof(*site), compare_site);
	if (!site)
		return sysweir_is_kernels_call(ip, nr) || sysweir_cfi_violation("entry", address, nr);

	before = sysweir_cfi_value(task->cfi, site->before);
	if ((*state & ~CFI_LINK_MASK) != before || !number_is_linked(site, *state, nr)) {
		if (!sysweir_cfi_violation("entry", address, nr))
			return false;
		*state = before | sysweir_cfi_link(task->cfi, nr);
	}
	task->link = (struct sysweir_link){
		.pc = instruction_pointer(regs),
		.before = *state,
		.after = sysweir_cfi_value(task->cfi, site->after),
		.handler = mark_of(handler_of(nr)),
	};
	return true;
}

static void apply_second_link(struct pt_regs *regs, u64 mark)
{
	struct sysweir_link *link = &current->sysweir.link;

	*state_of(regs) ^= link->before ^ link->after ^ link->handler ^ mark;
	link->handler = 0;
}

/* Checked here and now: exit(), execve() and rt_sigreturn() would leave no trace. */
bool __sysweir_cfi_handler_may_run(const void *handler)
{
	struct sysweir_task *task = &current->sysweir;
	struct pt_regs *regs = current_pt_regs();
	u64 *state = state_of(regs);

	if (!task->link.handler)
		return true;
	apply_second_link(regs, mark_of(handler));
	if (*state == task->link.after)
		return true;
	*state = task->link.after;
	return sysweir_cfi_violation("handler", sysweir_call_address(regs) - task->base,
				     (u32)regs->regs[8]);
}

void __sysweir_cfi_syscall_skipped(struct pt_regs *regs)
{
	u64 mark = current->sysweir.link.handler;

	if (mark)
		apply_second_link(regs, mark);
}

void __sysweir_cfi_syscall_exit(struct pt_regs *regs)
{
	struct sysweir_link *link = &current->sysweir.link;
	unsigned long pc = instruction_pointer(regs);
	u64 state = *state_of(regs);

	if ((pc != link->pc || state != link->after) && !is_in_state(pc, state))
		report_and_mend(regs, "exit", in_syscall(regs) ? (u32)regs->syscallno : -1L);
}

/* If the kernel has rewound the latest call, undo its second link. */
void sysweir_cfi_syscall_restart(struct pt_regs *regs)
{
	const struct sysweir_task *task = &current->sysweir;
	u64 *state = state_of(regs);

	if (instruction_pointer(regs) + SYSWEIR_SYSCALL_SIZE != task->link.pc ||
	    *state != task->link.after)
		return;
	*state = task->link.before;
	if (sysweir_arch_next_nr(regs) == __NR_restart_syscall)
		*state = (*state & ~CFI_LINK_MASK) | sysweir_cfi_link(task->cfi, __NR_restart_syscall);
}

void __sysweir_cfi_interrupt(struct pt_regs *regs)
{
	if (is_in_state(instruction_pointer(regs), *state_of(regs)))
		return;
	local_irq_enable();
	report_and_mend(regs, "interrupt", -1);
	local_irq_disable();
}

void __sysweir_cfi_signal(struct pt_regs *regs)
{
	/* A system call has had checks of its own. */
	if (!in_syscall(regs) && !is_in_state(instruction_pointer(regs), *state_of(regs)))
		report_and_mend(regs, "signal", -1);
}

static u64 handler_state(void)
{
	const struct sysweir_task *task = &current->sysweir;

	return sysweir_cfi_value(task->cfi, task->flow->sfp.header->handler_state);
}

void __sysweir_cfi_enter_handler(struct pt_regs *regs)
{
	*state_of(regs) = handler_state();
}

/*
 * A handler has changed the saved program counter. A thread that was in a good
 * state may go to a landing, or wherever a handler could begin. Anything else
 * is left to the check at the exit of rt_sigreturn().
 */
void sysweir_cfi_redirect(struct pt_regs *regs, unsigned long old_pc, bool is_landing)
{
	u64 value;

	if (is_in_state(old_pc, *state_of(regs)) && find_state(instruction_pointer(regs), &value) &&
	    (is_landing || value == handler_state()))
		*state_of(regs) = value;
}
