/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_LSM_H
#define _SECURITY_SYSWEIR_LSM_H

#include <linux/lsm_hooks.h>

extern struct lsm_blob_sizes sysweir_blob_sizes;

void sysweir_task_dup(struct task_struct *child);
long sysweir_set_xfilter(const void __user *bitmap, unsigned long size, unsigned long action,
			 unsigned long flags);
void sysweir_exec_commit(const struct linux_binprm *bprm);
int sysweir_mmap_file(struct file *file, unsigned long prot, unsigned long flags);
int sysweir_file_mprotect(struct vm_area_struct *vma, unsigned long prot);
int sysweir_ptrace_access(struct task_struct *target, unsigned int mode);

#endif /* _SECURITY_SYSWEIR_LSM_H */
