/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SYSWEIR_PIN_H
#define _SYSWEIR_PIN_H

struct file;

int sysweir_check_pinned_root(struct file *file);
int sysweir_check_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* _SYSWEIR_PIN_H */
