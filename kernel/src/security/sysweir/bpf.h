/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_BPF_H
#define _SECURITY_SYSWEIR_BPF_H

#include <linux/err.h>
#include <linux/filter.h>
#include <linux/refcount.h>
#include <linux/seccomp.h>

#include "validate.h"

/**
 * struct sysweir_bpf - a seccomp-BPF exec filter, immutable
 * @always_allowed: The numbers that it allows whatever the arguments.
 * @usage: One for each set.
 * @prog: The compiled program.
 * @length: Number of @instructions.
 * @instructions: As the file has them.
 */
struct sysweir_bpf {
	DECLARE_BITMAP(always_allowed, XFILTER_NUMBERS);
	refcount_t usage;
	struct bpf_prog *prog;
	u32 length;
	struct sock_filter instructions[] __counted_by(length);
};

#ifdef CONFIG_SECCOMP_FILTER

struct sysweir_bpf *sysweir_bpf_create(const struct sysfilter_record *record, const char **why);
void sysweir_bpf_put(struct sysweir_bpf *bpf);
u32 sysweir_bpf_run(const struct sysweir_bpf *bpf, struct pt_regs *regs, u32 nr);

#else

static inline struct sysweir_bpf *sysweir_bpf_create(const struct sysfilter_record *record,
						     const char **why)
{
	return ERR_PTR(refuse(why, -EOPNOTSUPP, "this kernel has no seccomp-BPF"));
}

static inline void sysweir_bpf_put(struct sysweir_bpf *bpf) { }

static inline u32 sysweir_bpf_run(const struct sysweir_bpf *bpf, struct pt_regs *regs, u32 nr)
{
	return SECCOMP_RET_KILL_PROCESS;
}

#endif /* CONFIG_SECCOMP_FILTER */

#endif /* _SECURITY_SYSWEIR_BPF_H */
