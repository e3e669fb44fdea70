/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SYSWEIR_FUZZ_INPUT_H
#define SYSWEIR_FUZZ_INPUT_H

#include "flow.h"

/*
 * A copy that the parser may keep. No mutation would get past the size and the
 * checksum, so they are made right, unless the checksum is given as zero.
 */
static inline void *section_from(const u8 *data, size_t size)
{
	struct sysweir_envelope *envelope = memcpy(malloc(size), data, size);
	size_t skipped = offsetofend(struct sysweir_envelope, checksum);

	if (size >= sizeof(*envelope) && envelope->checksum) {
		envelope->size = size;
		envelope->checksum = crc32(0, (u8 *)envelope + skipped, size - skipped);
	}
	return envelope;
}

/* A file that is refused gets a reason, and an error that no shell takes for a script's. */
static inline void check_refusal(long error, const char *why)
{
	assert(why && (error == -EBADMSG || error == -EOPNOTSUPP || error == -EFBIG));
}

/* The tests must agree with the rules, on arguments that meet the rule @chosen. */
static inline void check_tests(const struct sysweir_flow *flow, u32 first, u32 end, u32 chosen)
{
	const struct sysflow_rule *rules = sysflow_rules(flow->header);
	u64 arguments[SYSWEIR_ARGUMENTS] = {};
	u32 ruled = 0, met = 0;

	for (u32 i = first; i < end; i++)
		arguments[rules[i].argument] = rules[i <= chosen ? i : first].value;
	for (u32 i = first; i < end; i++) {
		ruled |= BIT(rules[i].argument);
		if ((arguments[rules[i].argument] & rules[i].mask) == rules[i].value)
			met |= BIT(rules[i].argument);
	}
	assert(!sysweir_failed_test(&flow->tests[first], arguments) == (met == ruled));
}

static inline void check_rules(const struct sysweir_flow *flow)
{
	const struct sysflow_rule *rules = sysflow_rules(flow->header);
	u32 count = flow->layers & SYSWEIR_LAYER_ORIGIN ? flow->header->rule_count : 0;

	for (u32 first = 0, end = 0; first < count; first = end) {
		while (end < count && rules[end].list == rules[first].list)
			end++;
		check_tests(flow, first, end, first);
		check_tests(flow, first, end, end - 1);
		if (rules[first].list < flow->header->state_count)
			assert(!flow->nodes[SYSWEIR_NODE_FIRST_STATE + rules[first].list].plain_bit);
	}
}

/* From anywhere, a node leads to itself or to a split of it, and never to an earlier phase. */
static inline void check_contexts(const struct sysweir_flow *flow)
{
	u32 count = SYSWEIR_NODE_START + sysflow_node_count(flow->header);

	assert(flow->start->index == SYSWEIR_NODE_START);
	for (u32 i = 0; i < flow->node_count; i++) {
		const struct sysweir_node *from = &flow->nodes[i], *to = &flow->nodes[i * 7 % count];
		const struct sysweir_node *next = sysweir_enter(from, to);

		assert(next == to || (next->index == to->index && next->phase >= from->phase));
		assert(next->tests && (!to->plain_bit || !next->tests->mask));
		assert(sysweir_handler_node(from)->index == SYSWEIR_NODE_HANDLER);
	}
}

/* Only the resident module's sites are within reach of the fast path, and every name ends. */
static inline void check_modules(const struct sysweir_flow *flow)
{
	for (u32 i = 0; flow->modules && i < flow->modules->count; i++) {
		const struct sysflow_module *module = &flow->modules->modules[i];

		assert(strlen(sysflow_names(flow->modules) + module->name) < flow->modules->names_size);
		assert(!module->size || (module == flow->resident) ==
					(sysweir_site_at(flow, module->address) == module->address));
	}
}

/*
 * Enforcement must find every state, and allow after it just what its row says.
 * Of those that take any number and begin at one site, it must find the first.
 */
static inline void check_flow(const struct sysweir_flow *flow)
{
	const struct sysweir_node *nodes = &flow->nodes[SYSWEIR_NODE_FIRST_STATE];
	const struct sysflow_state *states = sysflow_states(flow->header);
	u32 count = flow->header->state_count;

	for (u32 i = 0, first = 0; i < count; i++) {
		u32 next = (i * 7 + 1) % count;
		u64 call = states[i].flags ? SYSWEIR_CALL_ANY : states[i].nr;
		bool is_foreign = !states[next].flags && sysweir_arch_foreign_nr(states[next].nr);
		bool allowed = !(flow->layers & SYSWEIR_LAYER_FLOW) ||
			       (sysflow_row(flow->header, states[i].row)[next / 64] & BIT(next % 64));

		if (!states[first].flags || states[first].site != states[i].site)
			first = i;
		assert(sysweir_find(flow, sysweir_site_at(flow, states[i].site), call) == &nodes[first]);
		assert(sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, call));
		assert(sysweir_may_follow(&nodes[i], &nodes[next]) == (allowed && !is_foreign));
	}
	for (u32 i = 0; count && i < flow->node_count; i++)
		assert(!sysweir_may_follow(&flow->nodes[i],
					   sysweir_look_up(&flow->hash, BIT(32), i)));
	check_rules(flow);
	check_contexts(flow);
	check_modules(flow);
}

#endif /* SYSWEIR_FUZZ_INPUT_H */
