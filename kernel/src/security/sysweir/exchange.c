// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: when an exec may shed the exec filters of its caller.
 *
 * The caller is assumed to be hostile: it chooses the environment, and would
 * like code of its own to run under the wider set. So the program must be
 * signed, it can then map only signed code, and confined tasks cannot trace it.
 */
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/moduleparam.h>
#include <linux/ptrace.h>
#include <linux/security.h>

#include "exchange.h"
#include "lsm.h"
#include "report.h"
#include "set.h"
#include "signature.h"

#define UNVERIFIED "unverified code after an exchange of filters"

static bool exchange __ro_after_init = true;
module_param(exchange, bool, 0444);
MODULE_PARM_DESC(exchange, "Let a signed program replace the exec filters of its caller");

static bool has_confined_tracer(void)
{
	struct task_struct *tracer;

	guard(rcu)();
	tracer = ptrace_parent(current);
	return tracer && (READ_ONCE(tracer->sysweir.set) || READ_ONCE(tracer->sysweir.flow_layers));
}

/* The loader is about to map the file, and IMA caches what it finds now. */
static bool is_signed(struct file *file)
{
	return !security_mmap_file(file, PROT_READ | PROT_EXEC, MAP_PRIVATE) &&
	       sysweir_mapping_was_verified(file);
}

bool sysweir_is_signed_program(struct file *program, struct file *interpreter)
{
	return is_signed(program) && (!interpreter || is_signed(interpreter));
}

/* The exec holds cred_guard_mutex, so no tracer can attach meanwhile. */
bool sysweir_may_exchange(struct file *program, struct file *interpreter)
{
	return exchange && !has_confined_tracer() && sysweir_is_signed_program(program, interpreter);
}

/*
 * An exec has checked what it maps. Shared anonymous memory has a file too,
 * but a private one.
 */
static bool needs_signature(struct file *file, unsigned long prot)
{
	return current->sysweir.signed_code_only && file && (prot & PROT_EXEC) &&
	       !current->in_execve && !IS_PRIVATE(file_inode(file));
}

/* After IMA's hook. It closes the gaps that IMA's policy or mode leaves. */
int sysweir_mmap_file(struct file *file, unsigned long prot, unsigned long flags)
{
	/*
	 * A library needs no code to take over: its relocations will do. Only
	 * glibc's loader still passes this flag, for every part of one.
	 */
	if ((flags & MAP_DENYWRITE) && !(prot & PROT_EXEC) && needs_signature(file, PROT_EXEC))
		return security_mmap_file(file, PROT_READ | PROT_EXEC, flags);
	if (needs_signature(file, prot) && !sysweir_mapping_was_verified(file))
		return sysweir_refuse_file(file, UNVERIFIED);
	return 0;
}

/* Under mmap_lock no signature can be checked, so this refuses all, as IMA does. */
int sysweir_file_mprotect(struct vm_area_struct *vma, unsigned long prot)
{
	if (needs_signature(vma->vm_file, prot) && !(vma->vm_flags & VM_EXEC))
		return sysweir_refuse_file(vma->vm_file, UNVERIFIED);
	return 0;
}

/* Processes that stem from the same exchange are within the same set. */
int sysweir_ptrace_access(struct task_struct *target, unsigned int mode)
{
	u64 id = READ_ONCE(target->sysweir.exchange_id);

	if ((mode & PTRACE_MODE_ATTACH) && id && id != current->sysweir.exchange_id &&
	    sysweir_has_exec_filter(current->sysweir.set))
		return -EPERM;
	return 0;
}
