/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: all that differs by architecture.
 */
#ifndef _SECURITY_SYSWEIR_ARCH_H
#define _SECURITY_SYSWEIR_ARCH_H

#include <linux/compat.h>
#include <linux/mm_types.h>
#include <linux/sched.h>
#include <linux/uprobes.h>
#include <uapi/linux/audit.h>

#include <asm/unistd.h>
#include <asm/vdso.h>

#if defined(CONFIG_X86_64)

#define SYSWEIR_AUDIT_ARCH	AUDIT_ARCH_X86_64
#define SYSWEIR_SYSCALL_SIZE	2

/* The call came in through a 32-bit entry point. */
static inline bool sysweir_arch_compat_entry(void)
{
	return in_ia32_syscall();
}

/* The number selects another ABI's table. */
static inline bool sysweir_arch_foreign_nr(u32 nr)
{
	return (nr & GENMASK(31, 30)) == __X32_SYSCALL_BIT;
}

static inline unsigned long sysweir_arch_vdso_size(void)
{
	return vdso_image_64.size;
}

static inline bool sysweir_arch_vdso_sigreturn(u32 nr)
{
	return false;
}

/* A return probe's trampoline, which the kernel put there, calls back. */
static inline bool sysweir_arch_uretprobe(unsigned long ip, u32 nr)
{
#ifdef CONFIG_UPROBES
	unsigned long trampoline = uprobe_get_trampoline_vaddr();

	return nr == __NR_uretprobe && trampoline != UPROBE_NO_TRAMPOLINE_VADDR &&
	       ip - trampoline < UPROBE_XOL_SLOT_BYTES;
#else
	return false;
#endif
}

#elif defined(CONFIG_ARM64)

#define SYSWEIR_AUDIT_ARCH	AUDIT_ARCH_AARCH64
#define SYSWEIR_SYSCALL_SIZE	4

/* A task changes between AArch64 and AArch32 only at exec. */
static inline bool sysweir_arch_compat_entry(void)
{
	return false;
}

static inline bool sysweir_arch_foreign_nr(u32 nr)
{
	return false;
}

static inline unsigned long sysweir_arch_vdso_size(void)
{
	return vdso_end - vdso_start;
}

/* A handler without SA_RESTORER returns through the vDSO. */
static inline bool sysweir_arch_vdso_sigreturn(u32 nr)
{
	return nr == __NR_rt_sigreturn;
}

static inline bool sysweir_arch_uretprobe(unsigned long ip, u32 nr)
{
	return false;
}

#endif

#endif /* _SECURITY_SYSWEIR_ARCH_H */
