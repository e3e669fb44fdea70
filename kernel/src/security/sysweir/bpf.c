// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: exec filters in seccomp-BPF.
 *
 * They pass seccomp's own checker, but stay out of its list: that holds the
 * manual filters, which never go.
 */
#include <linux/slab.h>

#include <asm/syscall.h>

#include "arch.h"
#include "bpf.h"

static struct bpf_prog *compile(const struct sysweir_bpf *bpf)
{
	struct bpf_prog *prog = bpf_prog_alloc(bpf_prog_size(bpf->length), 0);

	if (!prog)
		return ERR_PTR(-ENOMEM);
	memcpy(prog->insns, bpf->instructions, bpf->length * sizeof(*bpf->instructions));
	prog->len = bpf->length;
	/* It frees the program if it fails. */
	return bpf_prepare_filter(prog, seccomp_check_filter);
}

static void find_always_allowed(struct sysweir_bpf *bpf)
{
	struct sock_fprog_kern original = { .len = bpf->length, .filter = bpf->instructions };
	struct seccomp_data call = { .arch = SYSWEIR_AUDIT_ARCH };

	for (call.nr = 0; call.nr < NR_syscalls; call.nr++) {
		__assign_bit(call.nr, bpf->always_allowed, seccomp_is_const_allow(&original, &call));
		cond_resched();
	}
#ifdef __NR_uretprobe
	/* seccomp lets this one through from anywhere; we, from the trampoline. */
	__clear_bit(__NR_uretprobe, bpf->always_allowed);
#endif
}

struct sysweir_bpf *sysweir_bpf_create(const struct sysfilter_record *record, const char **why)
{
	u32 length = le32_to_cpu(record->size) / sizeof(struct sock_filter);
	struct sysweir_bpf *bpf;

	bpf = kvzalloc(struct_size(bpf, instructions, length), GFP_KERNEL_ACCOUNT);
	if (!bpf)
		return ERR_PTR(-ENOMEM);
	bpf->length = length;
	memcpy(bpf->instructions, record + 1, length * sizeof(struct sock_filter));

	bpf->prog = compile(bpf);
	if (IS_ERR(bpf->prog)) {
		bool is_invalid = PTR_ERR(bpf->prog) == -EINVAL;

		kvfree(bpf);
		/* The JIT has errors of its own for want of memory. */
		if (!is_invalid)
			return ERR_PTR(-ENOMEM);
		return ERR_PTR(refuse(why, -EBADMSG, "a program is not valid seccomp-BPF"));
	}
	refcount_set(&bpf->usage, 1);
	find_always_allowed(bpf);
	return bpf;
}

void sysweir_bpf_put(struct sysweir_bpf *bpf)
{
	if (!refcount_dec_and_test(&bpf->usage))
		return;
	bpf_prog_destroy(bpf->prog);
	kvfree(bpf);
}

/* Return: the program's SECCOMP_RET_* value for the current system call. */
u32 sysweir_bpf_run(const struct sysweir_bpf *bpf, struct pt_regs *regs, u32 nr)
{
	struct seccomp_data call = {
		.nr = nr,
		.arch = syscall_get_arch(current),
		.instruction_pointer = instruction_pointer(regs),
	};
	unsigned long args[ARRAY_SIZE(call.args)];

	syscall_get_arguments(current, regs, args);
	for (int i = 0; i < ARRAY_SIZE(args); i++)
		call.args[i] = args[i];
	return bpf_prog_run_pin_on_cpu(bpf->prog, &call);
}
