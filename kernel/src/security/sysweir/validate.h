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

/* The fields with which the header of every section begins. */
struct sysweir_envelope {
	__le32 magic;
	__le32 checksum;
	__le32 version;
	__le32 header_size;
	__le32 size;
	__le32 arch;
	__le32 flags;
};

struct sysweir_format {
	u32 magic;
	/* The latest; it reads those before it too. */
	u32 version;
	u32 header_size;
	u32 max_size;
	u32 known_flags;
};

extern const struct sysweir_format sysflow_format, sysfilter_format, sfp_format;

static inline int refuse(const char **why, int error, const char *reason)
{
	*why = reason;
	return error;
}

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

static inline const struct sysflow_rule *sysflow_rules(const struct sysflow_header *header)
{
	return (const void *)sysflow_row(header, le32_to_cpu(header->row_count));
}

static inline const struct sysflow_split *sysflow_splits(const struct sysflow_header *header)
{
	return (const void *)(sysflow_rules(header) + le32_to_cpu(header->rule_count));
}

static inline size_t sysflow_node_count(const struct sysflow_header *header)
{
	return SYSFLOW_NODE_FIRST_STATE + le32_to_cpu(header->state_count) +
	       le32_to_cpu(header->landing_count);
}

static inline size_t sysflow_context_size(const struct sysflow_header *header)
{
	return sizeof(struct sysflow_context) + sysflow_node_count(header) * sizeof(__le16);
}

static inline const struct sysflow_context *sysflow_context(const struct sysflow_header *header,
							    u32 context)
{
	const void *first = sysflow_splits(header) + le16_to_cpu(header->split_count);

	return first + context * sysflow_context_size(header);
}

/* NULL for a static program. */
static inline const struct sysflow_modules *sysflow_modules(const struct sysflow_header *header)
{
	const void *end = sysflow_context(header, le16_to_cpu(header->context_count));

	if (!(le32_to_cpu(header->flags) & SYSFLOW_FLAG_MODULES))
		return NULL;
	return (const void *)header + round_up(end - (const void *)header, 8);
}

static inline const char *sysflow_names(const struct sysflow_modules *table)
{
	return (const char *)&table->modules[le32_to_cpu(table->count)];
}

static inline const struct sysfilter_record *sysfilter_first(const struct sysfilter_header *header)
{
	return (const void *)(header + 1);
}

static inline const struct sysfilter_record *sysfilter_next(const struct sysfilter_record *record)
{
	return (const void *)(record + 1) + le32_to_cpu(record->size);
}

/* A .sfp section and its tables. sysweir_cfi_add_anchors() adds the last. */
struct sfp {
	const struct sfp_header *header;
	const struct sfp_state *states;
	const struct sfp_range *ranges;
	const struct sfp_site *sites;
	const struct sfp_link *links;
	const struct sfp_patch *patches;
	struct sfp_state *anchors;
	u32 anchor_count;
};

static inline size_t sfp_table_size(const struct sfp_header *header)
{
	return le32_to_cpu(header->link_count) * sizeof(__le64) +
	       le32_to_cpu(header->patch_count) * sizeof(__le32);
}

int sysweir_check_size(u64 size, const struct sysweir_format *format, const char **why);
int sysweir_check_envelope(const void *section, size_t size, const struct sysweir_format *format,
			   u32 arch, const char **why);
int sysflow_validate(const struct sysflow_header *header, size_t size, u32 arch, const char **why);
int sysfilter_validate(const struct sysfilter_header *header, size_t size, u32 arch,
		       const char **why);
int sfp_validate(const struct sfp_header *header, size_t size, struct sfp *sfp, const char **why);
bool xfilter_is_valid(u64 size, u64 action);

#endif /* _SECURITY_SYSWEIR_VALIDATE_H */
