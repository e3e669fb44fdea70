/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_LSM_H
#define _SECURITY_SYSWEIR_LSM_H

#include <linux/lsm_hooks.h>

/**
 * struct sysweir_blob - what no ordinary system call reads of a thread's confinement
 * @runs: What it may execute, or NULL for anything. Holds a reference.
 * @loader: During an exec of a program with modules, its loader. Holds a reference.
 * @load_bias: Of its program, under origin or flow.
 * @waiting: How many of its manual programs, the newest, wait for an exec.
 * @holds_references: False in a child that an earlier module has refused.
 */
struct sysweir_blob {
	struct sysweir_runs *runs;
	struct file *loader;
	unsigned long load_bias;
	u32 waiting;
	bool holds_references;
};

extern struct lsm_blob_sizes sysweir_blob_sizes;

static inline struct sysweir_blob *sysweir_blob(const struct task_struct *task)
{
	return task->security + sysweir_blob_sizes.lbs_task;
}

bool sysweir_may_confine_children(void);
long sysweir_set_denial(const void __user *instructions, unsigned long size);

void sysweir_task_dup(struct task_struct *child);
long sysweir_set_xfilter(const void __user *bitmap, unsigned long size, unsigned long action,
			 unsigned long flags);
void sysweir_exec_commit(const struct linux_binprm *bprm);
int sysweir_mmap_file(struct file *file, unsigned long prot, unsigned long flags);
int sysweir_file_mprotect(struct vm_area_struct *vma, unsigned long prot);
int sysweir_ptrace_access(struct task_struct *target, unsigned int mode);

#endif /* _SECURITY_SYSWEIR_LSM_H */
