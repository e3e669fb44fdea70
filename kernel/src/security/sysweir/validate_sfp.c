// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: validation of a .sfp section.
 *
 * Like the other validators, it reads the bytes and nothing else.
 */
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/sched.h>
#include <linux/stddef.h>
#include <uapi/linux/audit.h>

#include "validate.h"

static_assert(sizeof(struct sfp_header) == 64);
static_assert(offsetof(struct sfp_header, log_layers) == sizeof(struct sysweir_envelope));
/* So that the patch table is aligned if the section is. */
static_assert(sizeof(struct sfp_state) == 8 && sizeof(struct sfp_range) == 8 &&
	      sizeof(struct sfp_site) == 16 && sizeof(struct sfp_link) == 16 &&
	      sizeof(struct sfp_patch) == 8 && sizeof(struct sfp_class) == 8);

const struct sysweir_format sfp_format = {
	.magic = SFP_MAGIC,
	.version = SFP_VERSION,
	.header_size = sizeof(struct sfp_header),
	.max_size = SFP_MAX_SIZE,
};

static int find_tables(const struct sfp_header *header, size_t size, struct sfp *sfp,
		       const char **why)
{
	size_t states = le32_to_cpu(header->state_count), ranges = le32_to_cpu(header->range_count);
	size_t sites = le32_to_cpu(header->site_count), links = le32_to_cpu(header->link_count);
	size_t patches = le32_to_cpu(header->patch_count);
	size_t classes = le32_to_cpu(header->class_count);

	if (header->reserved || (le32_to_cpu(header->log_layers) & ~SYSWEIR_LAYER_CFI))
		return refuse(why, -EOPNOTSUPP, "unknown flag or layer");
	if (states > SFP_MAX_RECORDS || ranges > SFP_MAX_RECORDS || sites > SFP_MAX_RECORDS ||
	    links > SFP_MAX_RECORDS || patches > SFP_MAX_RECORDS || classes > SFP_MAX_RECORDS)
		return refuse(why, -EFBIG, "too many records");
	if (size != sizeof(*header) + states * sizeof(*sfp->states) +
		    ranges * sizeof(*sfp->ranges) + sites * sizeof(*sfp->sites) +
		    links * sizeof(*sfp->links) + patches * sizeof(*sfp->patches) +
		    classes * sizeof(struct sfp_class))
		return refuse(why, -EBADMSG, "counts do not match the size");

	sfp->header = header;
	sfp->states = (const void *)(header + 1);
	sfp->ranges = (const void *)(sfp->states + states);
	sfp->sites = (const void *)(sfp->ranges + ranges);
	sfp->links = (const void *)(sfp->sites + sites);
	sfp->patches = (const void *)(sfp->links + links);
	return 0;
}

static bool exists(const struct sfp *sfp, __le32 state)
{
	return le32_to_cpu(state) < le32_to_cpu(sfp->header->state_count);
}

static bool state_is_good(const struct sfp *sfp, u32 i)
{
	const struct sfp_state *state = &sfp->states[i];

	switch (le16_to_cpu(state->kind)) {
	case SFP_STATE_ROOT:
		return !state->parent && !state->salt;
	case SFP_STATE_SALTED:
		return le32_to_cpu(state->parent) < i;
	case SFP_STATE_SIBLING:
		return le32_to_cpu(state->parent) < i && !state->salt;
	default:
		return false;
	}
}

static bool range_is_good(const struct sfp *sfp, u32 i)
{
	const struct sfp_range *range = &sfp->ranges[i];
	bool is_last = i + 1 == le32_to_cpu(sfp->header->range_count);

	if (i && le32_to_cpu(range[-1].address) >= le32_to_cpu(range->address))
		return false;
	return le32_to_cpu(range->state) == SFP_NO_STATE || (!is_last && exists(sfp, range->state));
}

static bool site_is_good(const struct sfp *sfp, u32 i)
{
	const struct sfp_site *site = &sfp->sites[i];

	return (!i || le32_to_cpu(site[-1].address) < le32_to_cpu(site->address)) &&
	       exists(sfp, site->before) && exists(sfp, site->after) &&
	       !(le32_to_cpu(site->flags) & ~SFP_SITE_UNLINKED);
}

static bool link_is_good(const struct sfp *sfp, u32 i)
{
	const struct sfp_link *link = &sfp->links[i];

	return exists(sfp, link->patch.from) && exists(sfp, link->patch.to) && !link->reserved;
}

static bool patch_is_good(const struct sfp *sfp, u32 i)
{
	return exists(sfp, sfp->patches[i].from) && exists(sfp, sfp->patches[i].to);
}

static __always_inline bool all(const struct sfp *sfp, __le32 count,
				bool (*is_good)(const struct sfp *sfp, u32 i))
{
	for (u32 i = 0; i < le32_to_cpu(count); i++) {
		if (!is_good(sfp, i))
			return false;
		if (!(i % 4096))
			cond_resched();
	}
	return true;
}

/**
 * sfp_validate() - check every field of a .sfp section
 * @header: The section, in memory that cannot change.
 * @size: Its size.
 * @sfp: Set to its tables.
 * @why: Set to the reason on failure.
 *
 * Return: as sysflow_validate().
 */
int sfp_validate(const struct sfp_header *header, size_t size, struct sfp *sfp, const char **why)
{
	int err = sysweir_check_size(size, &sfp_format, why) ?:
		  sysweir_check_envelope(header, size, &sfp_format, AUDIT_ARCH_AARCH64, why) ?:
		  find_tables(header, size, sfp, why);

	if (err)
		return err;
	if (!exists(sfp, header->handler_state) || !all(sfp, header->state_count, state_is_good))
		return refuse(why, -EBADMSG, "a bad control-flow state");
	if (!header->range_count || !all(sfp, header->range_count, range_is_good))
		return refuse(why, -EBADMSG, "a bad range");
	if (!all(sfp, header->site_count, site_is_good))
		return refuse(why, -EBADMSG, "a bad site");
	if (!all(sfp, header->link_count, link_is_good) ||
	    !all(sfp, header->patch_count, patch_is_good))
		return refuse(why, -EBADMSG, "a bad patch");
	return 0;
}
