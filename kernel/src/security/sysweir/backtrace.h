/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_BACKTRACE_H
#define _SECURITY_SYSWEIR_BACKTRACE_H

#define SYSWEIR_BACKTRACE_DEPTH		8
#define SYSWEIR_BACKTRACE_SIZE		(sizeof(" stack=") + SYSWEIR_BACKTRACE_DEPTH * sizeof("0x12345678"))

struct seq_buf;

void sysweir_add_backtrace(struct seq_buf *line, unsigned long base);

#endif /* _SECURITY_SYSWEIR_BACKTRACE_H */
