/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: the filters of a task or of a file, as one table.
 */
#ifndef _SECURITY_SYSWEIR_SET_H
#define _SECURITY_SYSWEIR_SET_H

#include <linux/bitmap.h>
#include <linux/refcount.h>
#include <linux/sysweir.h>

#include "validate.h"

struct sysweir_bpf;

/* Where a filter came from, which decides when it goes. */
enum sysweir_source {
	SYSWEIR_MANUAL,
	/* From the programs before the latest one that had a filter. */
	SYSWEIR_INHERITED,
	SYSWEIR_LATEST,
	SYSWEIR_SOURCES,
};

/**
 * struct sysweir_view - the xfilters of one source, stacked
 * @blocked: For each XFILTER_ACTION_*, less one, the numbers that get it.
 * @strictest: What all other numbers and other ABIs get. Zero without a filter.
 */
struct sysweir_view {
	unsigned long blocked[XFILTER_ACTION_KILL][BITS_TO_LONGS(XFILTER_NUMBERS)];
	u32 strictest;
};

/**
 * struct sysweir_set - shared by tasks and inodes, and copied to be changed
 * @allowed: The numbers that every filter allows, whatever the arguments.
 * @usage: One for each task, exec in progress and inode.
 * @views: The xfilters, by source.
 * @section: For a file's own set, the bytes that it was made from.
 * @mitigates: For a file's own set: it wants the store-bypass mitigation.
 * @is_more_than_denial: For a file's own set: some record lacks SYSFILTER_FLAG_DENIAL.
 * @manual_count: How many of @programs, from the first, are manual.
 * @inherited_count: How many are manual or inherited.
 * @program_count: How many there are.
 * @programs: The filters in seccomp-BPF, oldest first in each source.
 */
struct sysweir_set {
	DECLARE_BITMAP(allowed, XFILTER_NUMBERS);
	refcount_t usage;
	struct sysweir_view views[SYSWEIR_SOURCES];
	struct sysfilter_header *section;
	bool mitigates;
	bool is_more_than_denial;
	u32 manual_count;
	u32 inherited_count;
	u32 program_count;
	struct sysweir_bpf *programs[];
};

struct sysweir_set *sysweir_set_parse(struct sysfilter_header *section, size_t size,
				      const char **why);
struct sysweir_set *sysweir_set_add_manual(const struct sysweir_set *old, const void *bitmap,
					   size_t size, u32 action);
struct sysweir_set *sysweir_set_add_denial(const struct sysweir_set *old,
					   const struct sysfilter_record *record);
struct sysweir_set *sysweir_set_add_exec(const struct sysweir_set *old, struct sysweir_set *own,
					 bool exchange, const char **why);
void sysweir_set_put(struct sysweir_set *set);

static inline struct sysweir_set *sysweir_set_get(struct sysweir_set *set)
{
	if (set)
		refcount_inc(&set->usage);
	return set;
}

static inline bool sysweir_has_exec_filter(const struct sysweir_set *set)
{
	return set && (set->program_count > set->manual_count ||
		       set->views[SYSWEIR_INHERITED].strictest ||
		       set->views[SYSWEIR_LATEST].strictest);
}

void sysweir_task_install_set(struct sysweir_set *set, bool mitigate);

#endif /* _SECURITY_SYSWEIR_SET_H */
