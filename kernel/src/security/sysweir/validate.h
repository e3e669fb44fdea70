/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: the checks that a policy passes before anything trusts it.
 */
#ifndef _SECURITY_SYSWEIR_VALIDATE_H
#define _SECURITY_SYSWEIR_VALIDATE_H

#include <linux/math.h>
#include <linux/types.h>
#include <uapi/linux/sysweir.h>

#include <asm/byteorder.h>

#define SYSWEIR_LAYERS_KNOWN	(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW)

static inline const struct sysflow_state *sysflow_states(const struct sysflow_header *header)
{
	return (const void *)(header + 1);
}

static inline const struct sysflow_landing *sysflow_landings(const struct sysflow_header *header)
{
	return (const void *)(sysflow_states(header) + le32_to_cpu(header->state_count));
}

static inline size_t sysflow_row_words(const struct sysflow_header *header)
{
	return DIV_ROUND_UP(le32_to_cpu(header->state_count), 64);
}

static inline const __le64 *sysflow_row(const struct sysflow_header *header, u32 row)
{
	const __le64 *rows = (const void *)(sysflow_landings(header) +
					    le32_to_cpu(header->landing_count));

	return rows + row * sysflow_row_words(header);
}

int sysflow_check_size(u64 size, const char **why);
int sysflow_validate(const struct sysflow_header *header, size_t size, u32 arch, const char **why);

#endif /* _SECURITY_SYSWEIR_VALIDATE_H */
