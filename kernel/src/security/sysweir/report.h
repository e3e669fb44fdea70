/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_REPORT_H
#define _SECURITY_SYSWEIR_REPORT_H

#include <linux/types.h>

struct file;
struct sysweir_flow;

bool sysweir_may_kill(const struct sysweir_flow *flow);
bool sysweir_violation(u32 layer, unsigned long site, u32 nr);
bool sysweir_argument_violation(unsigned long site, u32 nr, u32 argument, u64 value);
bool sysweir_cfi_violation(const char *check, unsigned long site, s64 nr);
u32 sysweir_set_violation(u32 action, const char *source, unsigned long ip, u32 nr, int argument);
void sysweir_report_refusal(const char *path, const char *why);
int sysweir_refuse_file(struct file *file, const char *why);
void sysweir_report_admission(struct file *file, const char *why);

#endif /* _SECURITY_SYSWEIR_REPORT_H */
