// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: the set check at system call entry.
 *
 * Verdicts are seccomp's return values, whichever type of filter gave them, so
 * that they rank as they do there and the strictest wins.
 */
#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include <asm/syscall.h>

#include "arch.h"
#include "bpf.h"
#include "lsm.h"
#include "report.h"
#include "set.h"

struct verdict {
	u32 value;
	enum sysweir_source source;
};

static u32 view_verdict(const struct sysweir_view *view, u32 nr, bool in_table)
{
	static const u32 values[] = {
		[0] = SECCOMP_RET_ALLOW,
		[XFILTER_ACTION_LOG] = SECCOMP_RET_LOG,
		[XFILTER_ACTION_ERRNO] = SECCOMP_RET_ERRNO | ENOSYS,
		[XFILTER_ACTION_KILL] = SECCOMP_RET_KILL_PROCESS,
	};
	u32 action = view->strictest;

	while (in_table && action &&
	       !test_bit(array_index_nospec(nr, XFILTER_NUMBERS), view->blocked[action - 1]))
		action--;
	return values[action];
}

/* Of two with the same action the later stands, as the newer does in seccomp. */
static void consider(struct verdict *verdict, u32 value, enum sysweir_source source)
{
	if ((s32)(value & SECCOMP_RET_ACTION_FULL) <= (s32)(verdict->value & SECCOMP_RET_ACTION_FULL))
		*verdict = (struct verdict){ value, source };
}

static struct verdict strictest(const struct sysweir_set *set, struct pt_regs *regs, u32 nr)
{
	bool in_table = nr < XFILTER_NUMBERS && !sysweir_is_foreign_call(nr);
	struct verdict verdict = { SECCOMP_RET_ALLOW };
	u32 i = 0;

	for (int source = 0; source < SYSWEIR_SOURCES; source++) {
		u32 end = source == SYSWEIR_LATEST ? set->program_count :
			  source == SYSWEIR_INHERITED ? set->inherited_count : set->manual_count;

		consider(&verdict, view_verdict(&set->views[source], nr, in_table), source);
		for (; i < end; i++) {
			if (source != SYSWEIR_MANUAL || i + sysweir_blob(current)->waiting < end)
				consider(&verdict, sysweir_bpf_run(set->programs[i], regs, nr), source);
		}
	}
	return verdict;
}

static const char *source_name(const struct sysweir_task *task, enum sysweir_source source)
{
	if (source == SYSWEIR_MANUAL)
		return "manual";
	return source == SYSWEIR_LATEST && task->brought_filter ? "own" : "inherited";
}

/* The program's code does not make these calls, so no analysis of it finds them. */
static bool is_exempt(struct sysweir_task *task, unsigned long ip, u32 nr)
{
	if (sysweir_is_foreign_call(nr))
		return false;
	if (nr == __NR_restart_syscall && task->owed_restarts) {
		task->owed_restarts--;
		return true;
	}
	return sysweir_is_kernels_call(ip, nr);
}

/* For a call that the table does not let through. */
bool __sysweir_set_allows(struct pt_regs *regs, u32 nr)
{
	struct sysweir_task *task = &current->sysweir;
	unsigned long ip = sysweir_call_address(regs);
	struct verdict verdict;
	int argument = -1;
	u32 action, data;

	if (is_exempt(task, ip, nr))
		return true;

	verdict = strictest(task->set, regs, nr);
	action = verdict.value & SECCOMP_RET_ACTION_FULL;
	data = verdict.value & SECCOMP_RET_DATA;
	if (action == SECCOMP_RET_TRACE && data == SYSFILTER_RET_QUIET) {
		syscall_set_return_value(current, regs, -ENOSYS, 0);
		return false;
	}
	if ((data & SYSFILTER_RET_ARGUMENT) && action != SECCOMP_RET_TRAP) {
		argument = (data & ~SYSFILTER_RET_ARGUMENT) >> SYSFILTER_RET_ARGUMENT_SHIFT;
		data &= MAX_ERRNO;
	}
	/* An exec filter has no listener, and no tracer may overrule it. */
	if (action == SECCOMP_RET_USER_NOTIF || action == SECCOMP_RET_TRACE) {
		action = SECCOMP_RET_ERRNO;
		data = ENOSYS;
	}
	if (action != SECCOMP_RET_ALLOW)
		action = sysweir_set_violation(action, source_name(task, verdict.source), ip, nr,
					       argument);

	switch (action) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		task->last_call = nr;
		return true;
	case SECCOMP_RET_ERRNO:
		syscall_set_return_value(current, regs, -(int)min_t(u32, data, MAX_ERRNO), 0);
		return false;
	case SECCOMP_RET_TRAP:
		syscall_rollback(current, regs);
		force_sig_seccomp(nr, data, false);
		return false;
	default:
		syscall_set_return_value(current, regs, -ENOSYS, 0);
		return false;
	}
}
