/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SECURITY_SYSWEIR_SIGNATURE_H
#define _SECURITY_SYSWEIR_SIGNATURE_H

#include <linux/types.h>

struct file;

#ifdef CONFIG_IMA_APPRAISE
bool sysweir_mapping_was_verified(struct file *file);
#else
static inline bool sysweir_mapping_was_verified(struct file *file)
{
	return false;
}
#endif

#endif /* _SECURITY_SYSWEIR_SIGNATURE_H */
