// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: builds sets of filters.
 *
 * All the work is done here, at install time, so that a system call which
 * every filter allows costs one bit test however many filters there are.
 */
#include <linux/slab.h>

#include "arch.h"
#include "bpf.h"
#include "set.h"

static_assert(NR_syscalls <= XFILTER_NUMBERS);
/* For sysweir_table_has(). */
static_assert(offsetof(struct sysweir_set, allowed) == 0);

static struct sysweir_set *set_alloc(u32 programs)
{
	struct sysweir_set *set;

	set = kzalloc(struct_size(set, programs, programs), GFP_KERNEL_ACCOUNT);
	if (set)
		refcount_set(&set->usage, 1);
	return set;
}

void sysweir_set_put(struct sysweir_set *set)
{
	if (!set || !refcount_dec_and_test(&set->usage))
		return;
	for (u32 i = 0; i < set->program_count; i++)
		sysweir_bpf_put(set->programs[i]);
	kvfree(set->section);
	kfree(set);
}

static void view_add_xfilter(struct sysweir_view *view, const void *bitmap, size_t size, u32 action)
{
	const __le64 *allowed = bitmap;

	for (size_t i = 0; i < BITS_TO_LONGS(XFILTER_NUMBERS); i++)
		view->blocked[action - 1][i] |= i < size / 8 ? ~le64_to_cpu(allowed[i]) : ~0UL;
	view->strictest = max(view->strictest, action);
}

static void view_add_view(struct sysweir_view *view, const struct sysweir_view *other)
{
	for (u32 i = 0; i < other->strictest; i++)
		bitmap_or(view->blocked[i], view->blocked[i], other->blocked[i], XFILTER_NUMBERS);
	view->strictest = max(view->strictest, other->strictest);
}

/* A program that execs itself again and again must not run into the limit. */
static void add_programs(struct sysweir_set *set, const struct sysweir_set *from)
{
	for (u32 i = 0; i < from->program_count; i++) {
		struct sysweir_bpf *bpf = from->programs[i];
		bool is_new = true;

		for (u32 j = 0; is_new && j < set->program_count; j++)
			is_new = set->programs[j]->length != bpf->length ||
				 memcmp(set->programs[j]->instructions, bpf->instructions,
					bpf->length * sizeof(*bpf->instructions));
		if (is_new) {
			refcount_inc(&bpf->usage);
			set->programs[set->program_count++] = bpf;
		}
	}
}

static struct sysweir_set *seal(struct sysweir_set *set)
{
	bitmap_fill(set->allowed, XFILTER_NUMBERS);
	for (int source = 0; source < SYSWEIR_SOURCES; source++) {
		for (u32 i = 0; i < set->views[source].strictest; i++)
			bitmap_andnot(set->allowed, set->allowed, set->views[source].blocked[i],
				      XFILTER_NUMBERS);
	}
	for (u32 i = 0; i < set->program_count; i++)
		bitmap_and(set->allowed, set->allowed, set->programs[i]->always_allowed,
			   XFILTER_NUMBERS);
	return set;
}

static int check_limits(const struct sysweir_set *set, const char **why)
{
	size_t instructions = 0;

	for (u32 i = 0; i < set->program_count; i++)
		instructions += set->programs[i]->length;
	if (set->program_count > SYSFILTER_MAX_RECORDS || instructions > SYSFILTER_MAX_INSTRUCTIONS)
		return refuse(why, -EFBIG, "more seccomp-BPF than the limit");
	return 0;
}

static int add_record(struct sysweir_set *set, const struct sysfilter_record *record,
		      const char **why)
{
	struct sysweir_bpf *bpf;

	set->mitigates |= !(le32_to_cpu(record->flags) & SYSFILTER_FLAG_SPEC_ALLOW);
	set->is_more_than_denial |= !(le32_to_cpu(record->flags) & SYSFILTER_FLAG_DENIAL);
	if (le32_to_cpu(record->type) == SYSFILTER_TYPE_XFILTER) {
		view_add_xfilter(&set->views[SYSWEIR_LATEST], record + 1, le32_to_cpu(record->size),
				 le32_to_cpu(record->action));
		return 0;
	}

	bpf = sysweir_bpf_create(record, why);
	if (IS_ERR(bpf))
		return PTR_ERR(bpf);
	set->programs[set->program_count++] = bpf;
	return check_limits(set, why);
}

/**
 * sysweir_set_parse() - make a file's own set
 * @section: Its .filter section, from kvmalloc(). Taken over, also on failure.
 * @size: The section's size.
 * @why: Set to the reason if the section is at fault.
 *
 * Return: the set, or an error of sysfilter_validate(), or -ENOMEM.
 */
struct sysweir_set *sysweir_set_parse(struct sysfilter_header *section, size_t size,
				      const char **why)
{
	const struct sysfilter_record *record = sysfilter_first(section);
	int err = sysfilter_validate(section, size, SYSWEIR_AUDIT_ARCH, why);
	struct sysweir_set *set = err ? NULL : set_alloc(le32_to_cpu(section->record_count));

	if (!set) {
		kvfree(section);
		return ERR_PTR(err ?: -ENOMEM);
	}
	set->section = section;

	for (u32 i = 0; !err && i < le32_to_cpu(section->record_count); i++) {
		err = add_record(set, record, why);
		record = sysfilter_next(record);
	}
	if (err) {
		sysweir_set_put(set);
		return ERR_PTR(err);
	}
	return seal(set);
}

static void copy_programs(struct sysweir_set *set, const struct sysweir_set *from, u32 first,
			  u32 end)
{
	for (u32 i = first; i < end; i++) {
		refcount_inc(&from->programs[i]->usage);
		set->programs[set->program_count++] = from->programs[i];
	}
}

/* @old may be NULL. So may @manual, which is one more program, and is taken over on success. */
static struct sysweir_set *set_copy(const struct sysweir_set *old, struct sysweir_bpf *manual)
{
	static const struct sysweir_set empty;
	struct sysweir_set *set;

	old = old ?: &empty;
	set = set_alloc(old->program_count + !!manual);
	if (!set)
		return NULL;
	memcpy(set->views, old->views, sizeof(set->views));
	copy_programs(set, old, 0, old->manual_count);
	if (manual)
		set->programs[set->program_count++] = manual;
	copy_programs(set, old, old->manual_count, old->program_count);
	set->manual_count = old->manual_count + !!manual;
	set->inherited_count = old->inherited_count + !!manual;
	return set;
}

/* Return: a copy of @old, which may be NULL, with one more manual xfilter. */
struct sysweir_set *sysweir_set_add_manual(const struct sysweir_set *old, const void *bitmap,
					   size_t size, u32 action)
{
	struct sysweir_set *set = set_copy(old, NULL);

	if (!set)
		return ERR_PTR(-ENOMEM);
	view_add_xfilter(&set->views[SYSWEIR_MANUAL], bitmap, size, action);
	return seal(set);
}

/* Likewise with one more manual program. */
struct sysweir_set *sysweir_set_add_denial(const struct sysweir_set *old,
					   const struct sysfilter_record *record)
{
	const char *why;
	struct sysweir_bpf *bpf = sysweir_bpf_create(record, &why);
	struct sysweir_set *set;

	if (IS_ERR(bpf))
		return ERR_PTR(PTR_ERR(bpf));
	set = set_copy(old, bpf);
	if (!set) {
		sysweir_bpf_put(bpf);
		return ERR_PTR(-ENOMEM);
	}
	if (check_limits(set, &why)) {
		sysweir_set_put(set);
		return ERR_PTR(-EFBIG);
	}
	return seal(set);
}

/**
 * sysweir_set_add_exec() - work out the filters of a task after an exec
 * @old: The task's, or NULL.
 * @own: The new file's.
 * @exchange: Leave out the exec filters of @old. Its manual ones always stay.
 * @why: Set to the reason if a limit is passed.
 *
 * Return: a reference to the set, -EFBIG or -ENOMEM.
 */
struct sysweir_set *sysweir_set_add_exec(const struct sysweir_set *old, struct sysweir_set *own,
					 bool exchange, const char **why)
{
	struct sysweir_set *set;
	int err;

	if (!old || (exchange && !old->views[SYSWEIR_MANUAL].strictest && !old->manual_count))
		return sysweir_set_get(own);

	set = set_alloc(old->program_count + own->program_count);
	if (!set)
		return ERR_PTR(-ENOMEM);
	set->views[SYSWEIR_MANUAL] = old->views[SYSWEIR_MANUAL];
	copy_programs(set, old, 0, old->manual_count);
	set->manual_count = old->manual_count;
	if (!exchange) {
		set->views[SYSWEIR_INHERITED] = old->views[SYSWEIR_INHERITED];
		view_add_view(&set->views[SYSWEIR_INHERITED], &old->views[SYSWEIR_LATEST]);
		add_programs(set, old);
	}
	set->inherited_count = set->program_count;
	set->views[SYSWEIR_LATEST] = own->views[SYSWEIR_LATEST];
	add_programs(set, own);

	err = check_limits(set, why);
	if (err) {
		sysweir_set_put(set);
		return ERR_PTR(err);
	}
	return seal(set);
}
