/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_RUNS_H
#define _SECURITY_SYSWEIR_RUNS_H

#include <linux/types.h>

struct file;
struct sysweir_run;
struct sysweir_runs;

long sysweir_set_runs(const struct sysweir_run __user *files, unsigned long count);
int sysweir_may_run(struct file *file, bool as_interpreter);
struct sysweir_runs *sysweir_runs_get(struct sysweir_runs *runs);
void sysweir_runs_put(struct sysweir_runs *runs);

#endif /* _SECURITY_SYSWEIR_RUNS_H */
