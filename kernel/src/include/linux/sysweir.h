/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir's calls in the rest of the kernel, where no LSM hook would serve.
 */
#ifndef _LINUX_SYSWEIR_H
#define _LINUX_SYSWEIR_H

#include <linux/bitops.h>
#include <linux/compat.h>
#include <linux/errno.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <uapi/linux/sysweir.h>

struct file;
struct linux_binprm;
struct seq_file;
struct vm_area_struct;

#ifdef CONFIG_SYSWEIR

#include <linux/sysweir_nodes.h>

bool __sysweir_syscall_allowed(struct pt_regs *regs, u32 nr);
bool __sysweir_set_allows(struct pt_regs *regs, u32 nr);
long sysweir_syscall_enter(struct pt_regs *regs, long nr);

#define SYSWEIR_SYSCALL_SIZE	(IS_ENABLED(CONFIG_X86_64) ? 2 : 4)

/* The call came in through a 32-bit entry point. */
static __always_inline bool sysweir_is_compat_entry(void)
{
#ifdef CONFIG_X86_64
	return in_ia32_syscall();
#else
	return is_compat_task();
#endif
}

/* Whether every filter of a thread that has some allows @nr, whatever the arguments. */
static __always_inline bool sysweir_table_has(const struct sysweir_task *task, u32 nr)
{
	/* A set begins with its table. */
	const unsigned long *allowed = (const unsigned long *)READ_ONCE(task->set);

	if (unlikely(nr >= XFILTER_NUMBERS || sysweir_is_compat_entry()))
		return false;
	/* The remainder bounds the index under speculation, so it must stay. */
	OPTIMIZER_HIDE_VAR(nr);
	return test_bit(nr % XFILTER_NUMBERS, allowed);
}

static __always_inline bool sysweir_table_allows(struct sysweir_task *task, int nr)
{
	if (unlikely(!sysweir_table_has(task, nr)))
		return false;
	task->last_call = nr;
	return true;
}

/*
 * A state is a pair of an instruction and a number, so one look-up answers both
 * questions: origin holds if the pair exists, and flow holds if the current
 * state's row has its bit. A state with rules for its arguments fails that test
 * at first, and gets a second look. The thread then enters the split of the
 * state that its context names.
 *
 * Return false, with the state unchanged, for all but an ordinary call that may
 * come next.
 */
static __always_inline bool sysweir_step(struct sysweir_task *task, struct pt_regs *regs, int nr)
{
	unsigned long site = instruction_pointer(regs) - SYSWEIR_SYSCALL_SIZE - task->base;
	const struct sysweir_node *from = task->cursor.node, *state;

	if (unlikely(sysweir_is_compat_entry()))
		return false;
	/* No node has a negative number, with its sign extended. */
	state = sysweir_look_up((const struct sysweir_hash *)task->flow, site, (long)nr);
	if (unlikely(!(from->next[state->word] & state->plain_bit))) {
		/* So that the test above keeps no copy. */
		OPTIMIZER_HIDE_VAR(from);
		if (!sysweir_may_follow(from, state) ||
		    sysweir_failed_test(sysweir_enter(from, state)->tests, regs))
			return false;
	}
	WRITE_ONCE(task->cursor.node, sysweir_enter(from, state));
	task->cursor.flags = 0;
	return true;
}

static __always_inline bool sysweir_passes_in_order(struct pt_regs *regs, int nr)
{
	struct sysweir_task *task = &current->sysweir;

	if (unlikely(!(task->flow_layers & SYSWEIR_FLOW_DECIDES)) &&
	    ((IS_ENABLED(CONFIG_SYSWEIR_CFI) && task->cfi) || !sysweir_table_has(task, nr)))
		return false;
	if (unlikely(!sysweir_step(task, regs, nr)))
		return false;
	task->last_call = nr;
	return true;
}

/*
 * All that an ordinary call pays. On false the caller must judge it in full.
 * With any @work, ptrace or seccomp may change it.
 */
static __always_inline bool sysweir_passes_at_once(struct pt_regs *regs, u32 nr, unsigned long work)
{
	struct sysweir_task *task = &current->sysweir;

	if (unlikely(task->flow))
		return likely(!work) && sysweir_passes_in_order(regs, nr);
	return likely(!task->set) || (likely(!work) && sysweir_table_allows(task, nr));
}

/*
 * Judge a system call as the program issued it. On false the caller must skip
 * it: the process will die before it is back in user mode.
 */
static __always_inline bool sysweir_syscall_allowed(struct pt_regs *regs, u32 nr)
{
	return likely(!current->sysweir.flow) || __sysweir_syscall_allowed(regs, nr);
}

/*
 * Judge the system call that is about to run, after ptrace and seccomp. On
 * false the caller must skip it; its result is set.
 */
static __always_inline bool sysweir_set_allows(struct pt_regs *regs, u32 nr)
{
	struct sysweir_task *task = &current->sysweir;

	return !task->set || sysweir_table_allows(task, nr) || __sysweir_set_allows(regs, nr);
}

void sysweir_syscall_restart(struct pt_regs *regs);

bool sysweir_signal_has_token(void);
int sysweir_signal_deliver(struct pt_regs *regs, void __user *token);
void sysweir_signal_return(struct pt_regs *regs, const void __user *token);

static inline bool sysweir_checks_code(void)
{
	return unlikely(current->sysweir.flow);
}

bool sysweir_may_remap(struct vm_area_struct *vma);

void sysweir_task_release(struct task_struct *task);
void sysweir_task_status(struct seq_file *m, struct task_struct *task);

void sysweir_exec_start(struct linux_binprm *bprm);
int sysweir_exec_prepare(struct linux_binprm *bprm, const void *phdrs, int count, int elf_class,
			 struct file *interpreter);
int sysweir_exec_install(struct linux_binprm *bprm, unsigned long load_bias);
void sysweir_exec_free(struct linux_binprm *bprm);

#else /* !CONFIG_SYSWEIR */

static __always_inline bool sysweir_passes_at_once(struct pt_regs *regs, u32 nr, unsigned long work)
{
	return true;
}

static inline long sysweir_syscall_enter(struct pt_regs *regs, long nr)
{
	return nr;
}

static __always_inline bool sysweir_syscall_allowed(struct pt_regs *regs, u32 nr)
{
	return true;
}

static __always_inline bool sysweir_set_allows(struct pt_regs *regs, u32 nr)
{
	return true;
}

static inline void sysweir_syscall_restart(struct pt_regs *regs) { }

static inline bool sysweir_signal_has_token(void)
{
	return false;
}

static inline int sysweir_signal_deliver(struct pt_regs *regs, void __user *token)
{
	return 0;
}

static inline void sysweir_signal_return(struct pt_regs *regs, const void __user *token) { }

static inline bool sysweir_checks_code(void)
{
	return false;
}

static inline bool sysweir_may_remap(struct vm_area_struct *vma)
{
	return true;
}

static inline void sysweir_task_release(struct task_struct *task) { }
static inline void sysweir_task_status(struct seq_file *m, struct task_struct *task) { }

static inline void sysweir_exec_start(struct linux_binprm *bprm) { }

static inline int sysweir_exec_prepare(struct linux_binprm *bprm, const void *phdrs, int count,
				       int elf_class, struct file *interpreter)
{
	return 0;
}

static inline int sysweir_exec_install(struct linux_binprm *bprm, unsigned long load_bias)
{
	return 0;
}

static inline void sysweir_exec_free(struct linux_binprm *bprm) { }

#endif /* CONFIG_SYSWEIR */

/* In place of do_mmap(), for code, in a thread of which sysweir_checks_code() holds. */
unsigned long sysweir_mmap(struct file *file, unsigned long addr, unsigned long len,
			   unsigned long prot, unsigned long flags, unsigned long pgoff,
			   unsigned long *populate, struct list_head *uf);

#endif /* _LINUX_SYSWEIR_H */
