/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_EXCHANGE_H
#define _SECURITY_SYSWEIR_EXCHANGE_H

#include <linux/types.h>

struct file;

bool sysweir_is_signed_program(struct file *program, struct file *interpreter);
bool sysweir_may_exchange(struct file *program, struct file *interpreter);

#endif /* _SECURITY_SYSWEIR_EXCHANGE_H */
