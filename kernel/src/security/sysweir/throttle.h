/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: which lines reach the log.
 */
#ifndef _SECURITY_SYSWEIR_THROTTLE_H
#define _SECURITY_SYSWEIR_THROTTLE_H

#include <linux/compiler.h>
#include <linux/types.h>

/* Each has limits of its own, so that a flood of the others cannot hide a kill. */
enum sysweir_event {
	SYSWEIR_KILL,
	SYSWEIR_SURVIVAL,
	SYSWEIR_REFUSAL,
	SYSWEIR_EVENTS,
};

bool sysweir_may_log(enum sysweir_event event, const void *key, size_t size);
__printf(1, 2) void sysweir_log(const char *format, ...);

#endif /* _SECURITY_SYSWEIR_THROTTLE_H */
