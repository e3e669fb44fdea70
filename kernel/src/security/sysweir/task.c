// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: how a task gets, passes on and loses its policy.
 */
#include <linux/atomic.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/syscalls.h>
#include <linux/uaccess.h>

#include "flow.h"

/* Confine the current thread. Takes over the caller's reference. */
void sysweir_task_install(struct sysweir_flow *flow, unsigned long base)
{
	static atomic64_t installs;

	current->sysweir = (struct sysweir_task){
		.flow = flow,
		.base = base,
		.cursor.node = &flow->nodes[SYSWEIR_NODE_START],
		.install_id = atomic64_inc_return(&installs),
	};
}

/* @child is a fresh copy of the current task, and so starts from its state. */
void sysweir_task_dup(struct task_struct *child)
{
	sysweir_flow_get(child->sysweir.flow);
}

void sysweir_task_release(struct task_struct *task)
{
	sysweir_flow_put(task->sysweir.flow);
	task->sysweir.flow = NULL;
}

/**
 * sys_syscall_sequence() - confine the calling process by hand
 * @policy: The contents of a .sysflow section.
 * @size: Their size.
 * @base: The address to which the policy's addresses are relative.
 * @flags: Which of the policy's layers to enforce: SYSWEIR_LAYER_*.
 *
 * The policy ends at the next exec, so it cannot mislead a more privileged
 * program, and needs no privilege.
 *
 * Return: 0, or
 *
 * - %EINVAL: @flags is zero, unknown, or names a layer that the policy lacks;
 * - %EEXIST: the process already has a policy;
 * - %EBUSY: it has other threads, which would stay unconfined;
 * - %EBADMSG, %EOPNOTSUPP or %EFBIG: see sysflow_validate();
 * - %EFAULT or %ENOMEM.
 */
SYSCALL_DEFINE4(syscall_sequence, const void __user *, policy, size_t, size,
		unsigned long, base, unsigned int, flags)
{
	struct sysflow_header *header;
	struct sysweir_flow *flow;
	const char *why;
	int err;

	if (!flags || (flags & ~SYSWEIR_LAYERS_KNOWN))
		return -EINVAL;
	if (current->sysweir.flow)
		return -EEXIST;
	if (!thread_group_empty(current))
		return -EBUSY;

	err = sysflow_check_size(size, &why);
	if (err)
		return err;
	header = kvmalloc(size, GFP_KERNEL_ACCOUNT);
	if (!header)
		return -ENOMEM;
	if (copy_from_user(header, policy, size)) {
		kvfree(header);
		return -EFAULT;
	}

	flow = sysweir_flow_create(header, size, flags, &why);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	sysweir_task_install(flow, base);
	return 0;
}
