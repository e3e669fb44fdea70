/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: where a system call came from, which is all that differs by architecture.
 */
#ifndef _SECURITY_SYSWEIR_ARCH_H
#define _SECURITY_SYSWEIR_ARCH_H

#include <linux/mm_types.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sysweir.h>
#include <linux/uprobes.h>
#include <uapi/linux/audit.h>

#include <asm/unistd.h>
#include <asm/vdso.h>

#if defined(CONFIG_X86_64)

#define SYSWEIR_AUDIT_ARCH	AUDIT_ARCH_X86_64

/* In struct pt_regs. */
static inline u32 sysweir_arch_argument_offset(u32 argument)
{
	static const u8 offsets[] = {
		offsetof(struct pt_regs, di), offsetof(struct pt_regs, si),
		offsetof(struct pt_regs, dx), offsetof(struct pt_regs, r10),
		offsetof(struct pt_regs, r8), offsetof(struct pt_regs, r9),
	};

	return offsets[argument];
}

/* Zero where calls push the return address. */
static inline unsigned long sysweir_arch_link_register(const struct pt_regs *regs)
{
	return 0;
}

/* The number selects another ABI's table. */
static inline bool sysweir_arch_foreign_nr(u32 nr)
{
	return (nr & GENMASK(31, 30)) == __X32_SYSCALL_BIT;
}

/* The number that a rewound system call instruction will make. */
static inline u32 sysweir_arch_next_nr(const struct pt_regs *regs)
{
	return regs->ax;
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

static inline u32 sysweir_arch_argument_offset(u32 argument)
{
	return offsetof(struct pt_regs, regs) + argument * sizeof(u64);
}

static inline unsigned long sysweir_arch_link_register(const struct pt_regs *regs)
{
	return regs->regs[30];
}

static inline bool sysweir_arch_foreign_nr(u32 nr)
{
	return false;
}

static inline u32 sysweir_arch_next_nr(const struct pt_regs *regs)
{
	return regs->regs[8];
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

/* The call is of another ABI than the one that policies are made for. */
static inline bool sysweir_is_foreign_call(u32 nr)
{
	return sysweir_is_compat_entry() || sysweir_arch_foreign_nr(nr);
}

static inline bool sysweir_is_in_vdso(unsigned long ip)
{
	unsigned long vdso = (unsigned long)current->mm->context.vdso;

	return vdso && ip - vdso < sysweir_arch_vdso_size();
}

/* The thread steps over a probed instruction, or returns through a probe's trampoline. */
static inline bool sysweir_is_in_uprobe(unsigned long ip)
{
#ifdef CONFIG_UPROBES
	const struct uprobe_task *utask = current->utask;

	return utask && ((utask->active_uprobe && ip - utask->xol_vaddr <= UPROBE_XOL_SLOT_BYTES) ||
			 (utask->return_instances && ip == uprobe_get_trampoline_vaddr()));
#else
	return false;
#endif
}

/* The instruction at @ip is the kernel's own code, making a call that it is there for. */
static inline bool sysweir_is_kernels_call(unsigned long ip, u32 nr)
{
	if (!sysweir_is_in_vdso(ip))
		return sysweir_arch_uretprobe(ip, nr);

	switch (nr) {
	case __NR_clock_getres:
	case __NR_clock_gettime:
	case __NR_getrandom:
	case __NR_gettimeofday:
		return true;
	default:
		return sysweir_arch_vdso_sigreturn(nr);
	}
}

/* A uprobe runs a copy of the instruction that it replaced. */
static inline unsigned long sysweir_original_address(unsigned long ip)
{
#ifdef CONFIG_UPROBES
	const struct uprobe_task *utask = current->utask;

	if (utask && utask->active_uprobe && ip == utask->xol_vaddr)
		return utask->vaddr;
#endif
	return ip;
}

/* The address of the instruction that made the current system call. */
static inline unsigned long sysweir_call_address(struct pt_regs *regs)
{
	return sysweir_original_address(instruction_pointer(regs) - SYSWEIR_SYSCALL_SIZE);
}

#endif /* _SECURITY_SYSWEIR_ARCH_H */
