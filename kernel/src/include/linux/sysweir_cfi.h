/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The hooks of Sysweir's cfi layer in arm64's code. Until a program has used
 * the layer, each is one NOP.
 */
#ifndef _LINUX_SYSWEIR_CFI_H
#define _LINUX_SYSWEIR_CFI_H

#include <linux/jump_label.h>
#include <linux/sched.h>

struct pt_regs;

DECLARE_STATIC_KEY_FALSE(sysweir_cfi_used);

static __always_inline bool sysweir_has_cfi(void)
{
#ifdef CONFIG_SYSWEIR_CFI
	return static_branch_unlikely(&sysweir_cfi_used) && current->sysweir.cfi;
#else
	return false;
#endif
}

bool __sysweir_cfi_handler_may_run(const void *handler);
void __sysweir_cfi_syscall_skipped(struct pt_regs *regs);
void __sysweir_cfi_syscall_exit(struct pt_regs *regs);
void __sysweir_cfi_interrupt(struct pt_regs *regs);
void __sysweir_cfi_signal(struct pt_regs *regs);
void __sysweir_cfi_enter_handler(struct pt_regs *regs);

/* The second link. A system call's handler names itself, before it does anything. */
static __always_inline bool sysweir_cfi_handler_may_run(const void *handler)
{
	return !sysweir_has_cfi() || __sysweir_cfi_handler_may_run(handler);
}

/* The kernel has decided to run no handler, and so supplies the second link. */
static __always_inline void sysweir_cfi_syscall_skipped(struct pt_regs *regs)
{
	if (sysweir_has_cfi())
		__sysweir_cfi_syscall_skipped(regs);
}

static __always_inline void sysweir_cfi_syscall_exit(struct pt_regs *regs)
{
	if (sysweir_has_cfi())
		__sysweir_cfi_syscall_exit(regs);
}

/* After an interrupt from user mode, outside its context and with others still masked. */
static __always_inline void sysweir_cfi_interrupt(struct pt_regs *regs)
{
	if (sysweir_has_cfi())
		__sysweir_cfi_interrupt(regs);
}

/* Before a signal is chosen: its handler gets a good state, which would hide a bad one. */
static __always_inline void sysweir_cfi_signal(struct pt_regs *regs)
{
	if (sysweir_has_cfi())
		__sysweir_cfi_signal(regs);
}

static __always_inline void sysweir_cfi_enter_handler(struct pt_regs *regs)
{
	if (sysweir_has_cfi())
		__sysweir_cfi_enter_handler(regs);
}

#endif /* _LINUX_SYSWEIR_CFI_H */
