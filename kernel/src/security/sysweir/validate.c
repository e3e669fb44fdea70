// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: validation of a .sysflow section, and of what all sections share.
 *
 * Any user can hand these bytes to the kernel. This file reads them and
 * nothing else: it allocates nothing and looks at no task.
 */
#include <linux/build_bug.h>
#include <linux/crc32.h>
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/stddef.h>

#include "validate.h"

static_assert(sizeof(struct sysflow_header) == 64);
static_assert(offsetof(struct sysflow_header, layers) == sizeof(struct sysweir_envelope));
static_assert(sizeof(struct sysflow_state) == 16);
static_assert(sizeof(struct sysflow_landing) == 8);
static_assert(sizeof(struct sysflow_rule) == 24);
static_assert(sizeof(struct sysflow_split) == 12);
static_assert(sizeof(struct sysflow_module) == 48);

const struct sysweir_format sysflow_format = {
	.magic = SYSFLOW_MAGIC,
	.version = SYSFLOW_VERSION,
	.header_size = sizeof(struct sysflow_header),
	.max_size = SYSFLOW_MAX_SIZE,
	.known_flags = SYSFLOW_FLAG_NO_LIBRARIES | SYSFLOW_FLAG_MODULES | SYSFLOW_FLAG_MAKES_CODE |
		       SYSFLOW_FLAG_CALLS_DLOPEN,
};

/* Bound a section's size before anything is allocated for it. */
int sysweir_check_size(u64 size, const struct sysweir_format *format, const char **why)
{
	if (size < format->header_size)
		return refuse(why, -EBADMSG, "shorter than its header");
	if (size > format->max_size)
		return refuse(why, -EFBIG, "larger than the limit");
	return 0;
}

static u32 checksum(const struct sysweir_envelope *envelope, size_t size)
{
	size_t done = offsetofend(struct sysweir_envelope, checksum);
	u32 crc = ~0U;

	while (done < size) {
		size_t step = min_t(size_t, size - done, SZ_64K);

		crc = crc32_le(crc, (const u8 *)envelope + done, step);
		done += step;
		cond_resched();
	}
	return ~crc;
}

int sysweir_check_envelope(const void *section, size_t size, const struct sysweir_format *format,
			   u32 arch, const char **why)
{
	const struct sysweir_envelope *envelope = section;

	if (le32_to_cpu(envelope->magic) != format->magic)
		return refuse(why, -EBADMSG, "bad magic number");
	if (!envelope->version || le32_to_cpu(envelope->version) > format->version)
		return refuse(why, -EOPNOTSUPP, "unknown version");
	if (le32_to_cpu(envelope->header_size) != format->header_size ||
	    le32_to_cpu(envelope->size) != size)
		return refuse(why, -EBADMSG, "wrong size");
	if (le32_to_cpu(envelope->checksum) != checksum(envelope, size))
		return refuse(why, -EBADMSG, "bad checksum");
	if (le32_to_cpu(envelope->arch) != arch)
		return refuse(why, -EOPNOTSUPP, "made for another architecture");
	if (le32_to_cpu(envelope->flags) & ~format->known_flags)
		return refuse(why, -EOPNOTSUPP, "unknown flag");
	return 0;
}

static int check_layers(const struct sysflow_header *header, const char **why)
{
	u32 layers = le32_to_cpu(header->layers);
	u32 newer = le32_to_cpu(header->flags) & ~SYSFLOW_FLAG_NO_LIBRARIES;

	if ((layers & ~SYSWEIR_LAYERS_KNOWN) ||
	    (newer & (SYSFLOW_FLAG_MODULES | SYSFLOW_FLAG_MAKES_CODE)) == SYSFLOW_FLAG_MAKES_CODE ||
	    (le32_to_cpu(header->version) == 1 &&
	     (header->rule_count || header->split_count || header->context_count || newer)))
		return refuse(why, -EOPNOTSUPP, "unknown flag or layer");
	if (!layers || (le32_to_cpu(header->log_layers) & ~layers))
		return refuse(why, -EBADMSG, "bad choice of layers");
	return 0;
}

static int check_counts(const struct sysflow_header *header, size_t size, const char **why)
{
	bool has_flow = le32_to_cpu(header->layers) & SYSWEIR_LAYER_FLOW;
	size_t states = le32_to_cpu(header->state_count);
	size_t landings = le32_to_cpu(header->landing_count);
	size_t rows = le32_to_cpu(header->row_count);
	size_t rules = le32_to_cpu(header->rule_count);
	size_t splits = le16_to_cpu(header->split_count);
	size_t contexts = le16_to_cpu(header->context_count);
	size_t tables;

	if (states > SYSFLOW_MAX_STATES || landings > SYSFLOW_MAX_LANDINGS ||
	    rows > SYSFLOW_MAX_ROWS || rules > SYSFLOW_MAX_RULES)
		return refuse(why, -EFBIG, "too many states, landings, rows or rules");
	if (splits > SYSFLOW_MAX_SPLITS ||
	    contexts * sysflow_node_count(header) > SYSFLOW_MAX_ENTRIES)
		return refuse(why, -EFBIG, "too many splits or contexts");
	if (has_flow ? !rows : rows || landings || contexts)
		return refuse(why, -EBADMSG, "tables do not match the layers");
	tables = sizeof(*header) + states * sizeof(struct sysflow_state) +
		 landings * sizeof(struct sysflow_landing) +
		 rows * sysflow_row_words(header) * sizeof(__le64) +
		 rules * sizeof(struct sysflow_rule) + splits * sizeof(struct sysflow_split) +
		 contexts * sysflow_context_size(header);
	if (le32_to_cpu(header->flags) & SYSFLOW_FLAG_MODULES ?
	    size < round_up(tables, 8) + sizeof(struct sysflow_modules) : size != tables)
		return refuse(why, -EBADMSG, "counts do not match the size");
	return 0;
}

static bool row_exists(const struct sysflow_header *header, __le32 row)
{
	return !row || le32_to_cpu(row) < le32_to_cpu(header->row_count);
}

static bool state_precedes(const struct sysflow_state *a, const struct sysflow_state *b)
{
	if (a->site != b->site)
		return le32_to_cpu(a->site) < le32_to_cpu(b->site);
	if (a->flags != b->flags)
		return le32_to_cpu(a->flags) < le32_to_cpu(b->flags);
	return le32_to_cpu(a->nr) < le32_to_cpu(b->nr);
}

static int check_states(const struct sysflow_header *header, const char **why)
{
	const struct sysflow_state *states = sysflow_states(header);

	for (u32 i = 0; i < le32_to_cpu(header->state_count); i++) {
		u32 flags = le32_to_cpu(states[i].flags);

		if (flags > SYSFLOW_STATE_ANY && flags != (SYSFLOW_STATE_ANY | SYSFLOW_STATE_RANGE))
			return refuse(why, -EOPNOTSUPP, "unknown flag in a state");
		if (flags == SYSFLOW_STATE_ANY && states[i].nr)
			return refuse(why, -EBADMSG, "a state for any number has a number");
		if (!row_exists(header, states[i].row))
			return refuse(why, -EBADMSG, "a state's row does not exist");
		if (i && !state_precedes(&states[i - 1], &states[i]))
			return refuse(why, -EBADMSG, "states out of order");
	}
	return 0;
}

static int check_landings(const struct sysflow_header *header, const char **why)
{
	const struct sysflow_landing *landings = sysflow_landings(header);

	for (u32 i = 0; i < le32_to_cpu(header->landing_count); i++) {
		if (!row_exists(header, landings[i].row))
			return refuse(why, -EBADMSG, "a landing's row does not exist");
		if (i && le32_to_cpu(landings[i - 1].address) >= le32_to_cpu(landings[i].address))
			return refuse(why, -EBADMSG, "landings out of order");
	}
	return 0;
}

static int check_rows(const struct sysflow_header *header, const char **why)
{
	u32 used_bits = le32_to_cpu(header->state_count) % 64;

	if (!row_exists(header, header->start_row) || !row_exists(header, header->handler_row))
		return refuse(why, -EBADMSG, "the start or handler row does not exist");

	for (u32 i = 0; used_bits && i < le32_to_cpu(header->row_count); i++) {
		if (le64_to_cpu(sysflow_row(header, i)[sysflow_row_words(header) - 1]) >> used_bits)
			return refuse(why, -EBADMSG, "a row names a state that does not exist");
	}
	return 0;
}

static u64 rule_key(const struct sysflow_rule *rule)
{
	return (u64)le32_to_cpu(rule->list) << 32 | le32_to_cpu(rule->argument);
}

static int check_rules(const struct sysflow_header *header, const char **why)
{
	const struct sysflow_rule *rules = sysflow_rules(header);
	u32 choices = 0;

	for (u32 i = 0; i < le32_to_cpu(header->rule_count); i++) {
		u32 list = le32_to_cpu(rules[i].list);

		if (list < le32_to_cpu(header->state_count) ? sysflow_states(header)[list].flags :
							      !header->split_count)
			return refuse(why, -EBADMSG, "a rule is for no state with one number");
		if (le32_to_cpu(rules[i].argument) >= SYSWEIR_ARGUMENTS ||
		    (rules[i].value & ~rules[i].mask))
			return refuse(why, -EBADMSG, "a rule's argument or value is bad");
		if (i && rule_key(&rules[i - 1]) > rule_key(&rules[i]))
			return refuse(why, -EBADMSG, "rules out of order");
		choices = i && rule_key(&rules[i - 1]) == rule_key(&rules[i]) ? choices + 1 : 1;
		if (choices > SYSFLOW_MAX_CHOICES)
			return refuse(why, -EFBIG, "too many rules for one argument");
	}
	return 0;
}

static bool starts_a_list(const struct sysflow_header *header, u32 rule)
{
	const struct sysflow_rule *rules = sysflow_rules(header);

	return rule < le32_to_cpu(header->rule_count) &&
	       (!rule || rules[rule - 1].list != rules[rule].list);
}

static int check_splits(const struct sysflow_header *header, const char **why)
{
	const struct sysflow_split *splits = sysflow_splits(header);

	for (u32 i = 0; i < le16_to_cpu(header->split_count); i++) {
		u32 rule = le32_to_cpu(splits[i].rule);

		if (le16_to_cpu(splits[i].node) >= sysflow_node_count(header) ||
		    le16_to_cpu(splits[i].context) >= le16_to_cpu(header->context_count) ||
		    !row_exists(header, splits[i].row) ||
		    (rule != SYSFLOW_NO_RULE && !starts_a_list(header, rule)))
			return refuse(why, -EBADMSG, "a split names what does not exist");
	}
	return 0;
}

static int check_context(const struct sysflow_header *header, const struct sysflow_context *context,
			 const char **why)
{
	const struct sysflow_split *splits = sysflow_splits(header);

	for (u32 node = 0; node < sysflow_node_count(header); node++) {
		u32 split = le16_to_cpu(context->splits[node]);
		const struct sysflow_context *next;

		if (split == SYSFLOW_NO_SPLIT)
			continue;
		if (split >= le16_to_cpu(header->split_count) ||
		    le16_to_cpu(splits[split].node) != node)
			return refuse(why, -EBADMSG, "a context has no split of that node");
		next = sysflow_context(header, le16_to_cpu(splits[split].context));
		if (le16_to_cpu(next->phase) < le16_to_cpu(context->phase))
			return refuse(why, -EBADMSG, "a context leads to an earlier phase");
	}
	return 0;
}

static int check_contexts(const struct sysflow_header *header, const char **why)
{
	int err = 0;

	for (u32 i = 0; !err && i < le16_to_cpu(header->context_count); i++) {
		err = check_context(header, sysflow_context(header, i), why);
		cond_resched();
	}
	return err;
}

static int check_modules(const struct sysflow_header *header, size_t size, const char **why)
{
	const struct sysflow_modules *table = sysflow_modules(header);
	u32 count, names_size, residents = 0;
	u64 end = 0;

	if (!table)
		return 0;
	count = le32_to_cpu(table->count);
	names_size = le32_to_cpu(table->names_size);
	if (count > SYSFLOW_MAX_MODULES)
		return refuse(why, -EFBIG, "too many modules");
	if (count < 2 || !names_size ||
	    size != (size_t)(sysflow_names(table) - (const char *)header) + names_size ||
	    sysflow_names(table)[names_size - 1])
		return refuse(why, -EBADMSG, "the modules do not match the size");

	for (u32 i = 0; i < count; i++) {
		const struct sysflow_module *module = &table->modules[i];
		u64 address = le32_to_cpu(module->address);

		if (le32_to_cpu(module->flags) & ~SYSFLOW_MODULE_RESIDENT)
			return refuse(why, -EOPNOTSUPP, "unknown flag in a module");
		if (address < end || (!i && address))
			return refuse(why, -EBADMSG, "modules out of order");
		end = address + le32_to_cpu(module->size);
		residents += !!module->flags;
		if (end >> 32 || residents > 1 || le32_to_cpu(module->name) >= names_size)
			return refuse(why, -EBADMSG, "a module's size, flag or name is bad");
	}
	return 0;
}

/**
 * sysflow_validate() - check every field of a policy
 * @header: The policy, in memory that cannot change.
 * @size: Its size.
 * @arch: The AUDIT_ARCH_* value that it must be made for.
 * @why: Set to the reason on failure.
 *
 * Return: 0, -EBADMSG if it is damaged, -EOPNOTSUPP if it asks for something
 * unknown, or -EFBIG if it is past a limit.
 */
int sysflow_validate(const struct sysflow_header *header, size_t size, u32 arch, const char **why)
{
	return sysweir_check_size(size, &sysflow_format, why) ?:
	       sysweir_check_envelope(header, size, &sysflow_format, arch, why) ?:
	       check_layers(header, why) ?:
	       check_counts(header, size, why) ?:
	       check_states(header, why) ?:
	       check_landings(header, why) ?:
	       check_rows(header, why) ?:
	       check_rules(header, why) ?:
	       check_splits(header, why) ?:
	       check_contexts(header, why) ?:
	       check_modules(header, size, why);
}
