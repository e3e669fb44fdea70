// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: how a task gets, passes on and loses its policy.
 */
#include <linux/atomic.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/syscalls.h>
#include <linux/uaccess.h>

#include "cfi.h"
#include "flow.h"
#include "lsm.h"
#include "runs.h"
#include "set.h"

static bool flow_decides(const struct sysweir_flow *flow, const struct sysweir_set *set)
{
	if (flow->layers & SYSWEIR_LAYER_CFI)
		return false;
	return !set || (!test_bit(XFILTER_NUMBERS, flow->numbers) &&
			bitmap_subset(flow->numbers, set->allowed, XFILTER_NUMBERS));
}

/* After every change of the flow policy or of the set. */
static void update_layers(struct sysweir_task *task)
{
	u32 layers = task->flow ? task->flow->layers : 0;

	if (layers && flow_decides(task->flow, task->set))
		layers |= SYSWEIR_FLOW_DECIDES;
	WRITE_ONCE(task->flow_layers, layers);
}

/* Confine the current thread, or with NULL release it. Takes over the reference. */
void sysweir_task_install_flow(struct sysweir_flow *flow, unsigned long base)
{
	struct sysweir_task *task = &current->sysweir;
	struct sysweir_flow *old = task->flow;
	static atomic64_t installs;

	sysweir_cfi_put(no_free_ptr(task->cfi));
	if (!old && !flow)
		return;
	/* Against phase_of(). */
	task_lock(current);
	task->flow = flow;
	task->cursor = (struct sysweir_cursor){ .node = flow ? flow->start : NULL };
	task_unlock(current);
	update_layers(task);
	sysweir_flow_put(old);
	if (!flow)
		return;

	task->base = base;
	sysweir_blob(current)->load_bias = base;
	task->install_id = atomic64_inc_return(&installs);
	task->frame_serial = 0;
	task->open_serials = 0;
	task->open_frames = 0;
}

/* Replace the current thread's filters. Takes over the caller's reference. */
void sysweir_task_install_set(struct sysweir_set *set, bool mitigate)
{
	struct sysweir_task *task = &current->sysweir;
	struct sysweir_set *old = task->set;

	WRITE_ONCE(task->set, set);
	update_layers(task);
	if (!old)
		task->last_call = -1;
	sysweir_set_put(old);
	if (IS_ENABLED(CONFIG_SECCOMP_FILTER) && mitigate)
		arch_seccomp_spec_mitigate(current);
}

/* @child is a fresh copy of the current task, and so starts from its state. */
void sysweir_task_dup(struct task_struct *child)
{
	sysweir_flow_get(child->sysweir.flow);
	sysweir_cfi_get(child->sysweir.cfi);
	sysweir_set_get(child->sysweir.set);
	*sysweir_blob(child) = *sysweir_blob(current);
	sysweir_runs_get(sysweir_blob(child)->runs);
}

/*
 * At exit, since freeing may sleep and the last reference to a task may go in
 * any context. The hook task_free finds something left only after a failed fork.
 */
void sysweir_task_release(struct task_struct *task)
{
	struct sysweir_flow *flow = task->sysweir.flow;

	if (flow) {
		task_lock(task);
		task->sysweir.flow = NULL;
		task_unlock(task);
		sysweir_flow_put(flow);
	}
	sysweir_cfi_put(no_free_ptr(task->sysweir.cfi));
	sysweir_set_put(xchg(&task->sysweir.set, NULL));
	sysweir_runs_put(no_free_ptr(sysweir_blob(task)->runs));
}

static unsigned int phase_of(struct task_struct *task)
{
	unsigned int phase;

	task_lock(task);
	phase = task->sysweir.flow ? READ_ONCE(task->sysweir.cursor.node)->phase : 0;
	task_unlock(task);
	return phase;
}

void sysweir_task_status(struct seq_file *m, struct task_struct *task)
{
	u32 layers = READ_ONCE(task->sysweir.flow_layers);
	bool has_set = READ_ONCE(task->sysweir.set);
	const char *gap = "";

	seq_puts(m, "Sysweir:\t");
	if (has_set || !layers) {
		seq_puts(m, has_set ? "set" : "none");
		gap = " ";
	}
	if (layers & SYSWEIR_LAYER_ORIGIN) {
		seq_printf(m, "%sorigin", gap);
		gap = " ";
	}
	if (layers & SYSWEIR_LAYER_FLOW)
		seq_printf(m, "%sflow", gap);
	if (layers & SYSWEIR_LAYER_CFI)
		seq_puts(m, " cfi");
	seq_putc(m, '\n');
	if (layers & SYSWEIR_LAYER_FLOW)
		seq_printf(m, "SysweirPhase:\t%u\n", phase_of(task));
}

/* What outlasts an exec could mislead a more privileged program. */
bool sysweir_may_confine_children(void)
{
	return task_no_new_privs(current) || ns_capable_noaudit(current_user_ns(), CAP_SYS_ADMIN);
}

/**
 * sysweir_set_xfilter() - install a manual xfilter: prctl(PR_SET_XFILTER)
 * @bitmap: The allowed numbers, as in a %SYSFILTER_TYPE_XFILTER record.
 * @size: Its size: a multiple of 8, and at most %XFILTER_NUMBERS / 8.
 * @action: XFILTER_ACTION_*.
 * @flags: SYSFILTER_FLAG_*.
 *
 * The filter binds the calling thread and all that it starts, for good.
 *
 * Return: 0, or
 *
 * - %EINVAL: @size, @action or @flags is bad;
 * - %EACCES: the thread has neither no_new_privs nor %CAP_SYS_ADMIN;
 * - %EFAULT or %ENOMEM.
 */
long sysweir_set_xfilter(const void __user *bitmap, unsigned long size, unsigned long action,
			 unsigned long flags)
{
	DECLARE_BITMAP(allowed, XFILTER_NUMBERS);
	struct sysweir_set *set;

	if (!xfilter_is_valid(size, action) || (flags & ~SYSFILTER_FLAG_SPEC_ALLOW))
		return -EINVAL;
	if (!sysweir_may_confine_children())
		return -EACCES;
	if (copy_from_user(allowed, bitmap, size))
		return -EFAULT;

	set = sysweir_set_add_manual(current->sysweir.set, allowed, size, action);
	if (IS_ERR(set))
		return PTR_ERR(set);
	sysweir_task_install_set(set, !(flags & SYSFILTER_FLAG_SPEC_ALLOW));
	return 0;
}

/**
 * sysweir_set_denial() - install a manual seccomp-BPF filter: prctl(PR_SET_DENIAL)
 * @instructions: As in a %SYSFILTER_TYPE_SECCOMP record.
 * @size: Their size in bytes.
 *
 * It comes into force with the thread's next exec, so that it can refuse that
 * very call, and then binds all that the program starts, for good.
 *
 * Return: 0, %EINVAL for a bad @size, %EBADMSG for a bad program, %EFBIG, or as
 * sysweir_set_xfilter().
 */
long sysweir_set_denial(const void __user *instructions, unsigned long size)
{
	struct sysfilter_record *record __free(kvfree) = NULL;
	struct sysweir_set *set;

	if (!size || size % sizeof(struct sock_filter) ||
	    size > BPF_MAXINSNS * sizeof(struct sock_filter))
		return -EINVAL;
	if (!sysweir_may_confine_children())
		return -EACCES;
	record = kvzalloc(sizeof(*record) + size, GFP_KERNEL_ACCOUNT);
	if (!record)
		return -ENOMEM;
	record->size = cpu_to_le32(size);
	if (copy_from_user(record + 1, instructions, size))
		return -EFAULT;

	set = sysweir_set_add_denial(current->sysweir.set, record);
	if (IS_ERR(set))
		return PTR_ERR(set);
	sysweir_blob(current)->waiting++;
	sysweir_task_install_set(set, false);
	return 0;
}

/* Return: the bytes, from kvmalloc(). They may be too many to copy without a pause. */
static void *copy_policy(const void __user *policy, size_t size)
{
	void *bytes = kvmalloc(size, GFP_KERNEL_ACCOUNT);

	if (!bytes)
		return ERR_PTR(-ENOMEM);
	for (size_t done = 0; done < size; done += SZ_64K) {
		if (copy_from_user(bytes + done, policy + done, min_t(size_t, size - done, SZ_64K))) {
			kvfree(bytes);
			return ERR_PTR(-EFAULT);
		}
		cond_resched();
	}
	return bytes;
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
 * With %SYSWEIR_QUERY_VERSION or %SYSWEIR_QUERY_LAYERS for @flags, and zero for
 * all else, it returns the latest version that this kernel reads, or its layers.
 *
 * Return: 0, or
 *
 * - %EINVAL: @flags is zero, unknown, or names a layer that the policy lacks;
 * - %EEXIST: the process already has a policy;
 * - %EBUSY: it has other threads, which would stay unconfined;
 * - %EBADMSG, %EOPNOTSUPP or %EFBIG: see sysflow_validate(). Only an exec can
 *   bind modules;
 * - %EFAULT or %ENOMEM.
 */
SYSCALL_DEFINE4(syscall_sequence, const void __user *, policy, size_t, size,
		unsigned long, base, unsigned int, flags)
{
	struct sysflow_header *header;
	struct sysweir_flow *flow;
	const char *why;
	int err;

	if (!policy && !size && !base && flags == SYSWEIR_QUERY_VERSION)
		return SYSFLOW_VERSION;
	if (!policy && !size && !base && flags == SYSWEIR_QUERY_LAYERS)
		return SYSWEIR_LAYERS_KNOWN | (IS_ENABLED(CONFIG_SYSWEIR_CFI) ? SYSWEIR_LAYER_CFI : 0);
	if (!flags || (flags & ~SYSWEIR_LAYERS_KNOWN))
		return -EINVAL;
	if (current->sysweir.flow)
		return -EEXIST;
	if (!thread_group_empty(current))
		return -EBUSY;

	err = sysweir_check_size(size, &sysflow_format, &why);
	if (err)
		return err;
	header = copy_policy(policy, size);
	if (IS_ERR(header))
		return PTR_ERR(header);

	flow = sysweir_flow_create(header, size, flags, &why);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	if (flow->modules) {
		sysweir_flow_put(flow);
		return -EOPNOTSUPP;
	}
	sysweir_task_install_flow(flow, base);
	return 0;
}
