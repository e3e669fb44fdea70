// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir as a security module. It comes last, and so is on whatever CONFIG_LSM
 * and lsm= say: a program counts on the policy that it carries.
 */
#include <linux/binfmts.h>
#include <linux/fs.h>
#include <linux/mman.h>
#include <linux/sysweir.h>

#include "cache.h"
#include "code.h"
#include "flow.h"
#include "lsm.h"
#include "modules.h"
#include "pin.h"
#include "report.h"
#include "runs.h"

struct lsm_blob_sizes sysweir_blob_sizes __ro_after_init = {
	.lbs_file = sizeof(struct sysweir_code *),
	.lbs_inode = sizeof(struct sysweir_cache *),
	.lbs_task = sizeof(struct sysweir_blob),
};

static int hook_task_alloc(struct task_struct *child, unsigned long clone_flags)
{
	sysweir_task_dup(child);
	sysweir_blob(child)->holds_references = true;
	return 0;
}

static void hook_task_free(struct task_struct *task)
{
	if (sysweir_blob(task)->holds_references)
		sysweir_task_release(task);
}

static int hook_task_prctl(int option, unsigned long address, unsigned long size,
			   unsigned long action, unsigned long flags)
{
	const void __user *data = (const void __user *)address;

	switch (option) {
	case PR_SET_XFILTER:
		return sysweir_set_xfilter(data, size, action, flags);
	case PR_SET_DENIAL:
		return action || flags ? -EINVAL : sysweir_set_denial(data, size);
	case PR_SET_RUNS:
		return action || flags ? -EINVAL : sysweir_set_runs(data, size);
	default:
		return -ENOSYS;
	}
}

/* For the file that was named, and again for each interpreter that a script leads to. */
static int hook_bprm_check(struct linux_binprm *bprm)
{
	return sysweir_check_pinned_root(bprm->file) ?:
	       sysweir_may_run(bprm->file, bprm->interp != bprm->filename);
}

/* Shared anonymous memory has a file too, but a private one. */
static int check_library(struct file *file, unsigned long prot)
{
	const struct sysweir_flow *flow = current->sysweir.flow;

	if (!flow || !(le32_to_cpu(flow->header->flags) & SYSFLOW_FLAG_NO_LIBRARIES) || !file ||
	    !(prot & PROT_EXEC) || current->in_execve || IS_PRIVATE(file_inode(file)))
		return 0;
	return sysweir_refuse_file(file, "a library, whose sites the program's policy lacks");
}

static int hook_mmap_file(struct file *file, unsigned long reqprot, unsigned long prot,
			  unsigned long flags)
{
	if (flags & MAP_ANONYMOUS)
		return prot & PROT_EXEC ? sysweir_check_mapping(NULL, reqprot, prot, flags) : 0;
	return sysweir_check_pinned_root(prot & PROT_EXEC ? file : NULL) ?:
	       check_library(file, reqprot) ?: sysweir_mmap_file(file, prot, flags) ?:
	       sysweir_check_mapping(file, reqprot, prot, flags);
}

static int hook_file_mprotect(struct vm_area_struct *vma, unsigned long reqprot, unsigned long prot)
{
	/* The program's own code may have its rights changed. */
	if (vma->vm_flags & VM_EXEC || vma->vm_file == rcu_access_pointer(vma->vm_mm->exe_file))
		reqprot = 0;
	return sysweir_check_pinned_root(prot & PROT_EXEC ? vma->vm_file : NULL) ?:
	       check_library(vma->vm_file, reqprot) ?: sysweir_file_mprotect(vma, prot) ?:
	       sysweir_check_rights(vma, prot);
}

static int hook_file_open(struct file *file)
{
	if (file->f_mode & FMODE_WRITE)
		sysweir_inode_forget(file_inode(file));
	return 0;
}

static int hook_inode_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	if (attr->ia_valid & ATTR_SIZE)
		sysweir_inode_forget(d_backing_inode(dentry));
	return 0;
}

static struct security_hook_list hooks[] __ro_after_init = {
	LSM_HOOK_INIT(task_alloc, hook_task_alloc),
	LSM_HOOK_INIT(task_free, hook_task_free),
	LSM_HOOK_INIT(task_prctl, hook_task_prctl),
	LSM_HOOK_INIT(bprm_check_security, hook_bprm_check),
	LSM_HOOK_INIT(bprm_committing_creds, sysweir_exec_commit),
	LSM_HOOK_INIT(mmap_file, hook_mmap_file),
	LSM_HOOK_INIT(file_mprotect, hook_file_mprotect),
	LSM_HOOK_INIT(file_ioctl, sysweir_check_ioctl),
	LSM_HOOK_INIT(file_ioctl_compat, sysweir_check_ioctl),
	LSM_HOOK_INIT(ptrace_access_check, sysweir_ptrace_access),
	LSM_HOOK_INIT(file_open, hook_file_open),
	LSM_HOOK_INIT(file_release, sysweir_unpin_code),
	LSM_HOOK_INIT(inode_setattr, hook_inode_setattr),
	LSM_HOOK_INIT(inode_free_security, sysweir_inode_forget),
};

static const struct lsm_id id = { .name = "sysweir", .id = LSM_ID_SYSWEIR };

static int __init sysweir_init(void)
{
	security_add_hooks(hooks, ARRAY_SIZE(hooks), &id);
	return 0;
}

DEFINE_LSM(sysweir) = {
	.name = "sysweir",
	.init = sysweir_init,
	.order = LSM_ORDER_LAST,
	.blobs = &sysweir_blob_sizes,
};
