/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Builds small policies by hand.
 */
#ifndef SYSWEIR_TEST_POLICY_H
#define SYSWEIR_TEST_POLICY_H

#include <linux/audit.h>
#include <linux/sysweir.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "sites.h"

#define ORIGIN		SYSWEIR_LAYER_ORIGIN
#define FLOW		SYSWEIR_LAYER_FLOW
#define BOTH		(ORIGIN | FLOW)
#define MAX_STATES	16
#define MAX_RULES	16
#define MAX_SPLITS	16
#define MAX_CONTEXTS	4
#define ANY_NUMBER	(1L << 40)

/* Rows that belong to no state. They follow the states' own. */
enum { START = MAX_STATES, HANDLER, LANDING, FIRST_SPLIT, ROW_COUNT = FIRST_SPLIT + MAX_SPLITS };

/* A node, a split and a list of rules are each known by their row. */
struct split {
	int node;
	/* The context that leads to it, and that in which it goes on. */
	int from, to;
};

struct policy {
	unsigned int log_layers;
	int count;
	struct sysflow_state states[MAX_STATES];
	uint32_t landing;
	uint64_t rows[ROW_COUNT];
	int rule_count, split_count, context_count;
	struct sysflow_rule rules[MAX_RULES];
	struct split splits[MAX_SPLITS];
	int phases[MAX_CONTEXTS];
};

struct encoded {
	struct sysflow_header header;
	union {
		struct sysflow_state states[MAX_STATES];
		char rest[2048];
	};
};

/* Addresses in a policy are relative to this, which lies below all sites. */
static inline unsigned long base(void)
{
	return ((unsigned long)call_a & ~0xfffUL) - 0x100000;
}

static inline uint32_t relative(const void *address)
{
	return (unsigned long)address - base();
}

static inline int add_state_at(struct policy *policy, uint32_t site, long nr)
{
	policy->states[policy->count] = (struct sysflow_state){
		.site = site,
		.nr = nr == ANY_NUMBER ? 0 : nr,
		.flags = nr == ANY_NUMBER ? SYSFLOW_STATE_ANY : 0,
		.row = policy->count,
	};
	return policy->count++;
}

static inline int add_state(struct policy *policy, const void *site, long nr)
{
	return add_state_at(policy, relative(site), nr);
}

static inline int allow(struct policy *policy, int from, int to)
{
	policy->rows[from] |= 1ULL << to;
	return to;
}

/* Adds a state that may follow @from, and returns it. */
static inline int then(struct policy *policy, int from, const void *site, long nr)
{
	return allow(policy, from, add_state(policy, site, nr));
}

/* A list's rules must come in the order of their arguments. */
static inline void add_rule(struct policy *policy, int list, int argument, uint64_t mask,
			    uint64_t value)
{
	policy->rules[policy->rule_count++] = (struct sysflow_rule){ list, argument, mask, value };
}

static inline int add_context(struct policy *policy, int phase)
{
	policy->phases[policy->context_count] = phase;
	return policy->context_count++;
}

static inline int add_split(struct policy *policy, int from, int node, int to)
{
	policy->splits[policy->split_count] = (struct split){ node, from, to };
	return FIRST_SPLIT + policy->split_count++;
}

/* The checksum is in the same place in every kind of section. */
static inline void seal(void *section, size_t size)
{
	struct sysflow_header *header = section;
	uint32_t crc = ~0U;

	for (size_t i = offsetof(struct sysflow_header, version); i < size; i++) {
		crc ^= ((const uint8_t *)header)[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	header->checksum = ~crc;
}

static inline int rank_of(const struct policy *policy, int state)
{
	const struct sysflow_state *own = &policy->states[state];
	int rank = 0;

	for (const struct sysflow_state *s = policy->states; s < policy->states + policy->count; s++)
		rank += s->site != own->site ? s->site < own->site :
			s->flags != own->flags ? s->flags < own->flags : s->nr < own->nr;
	return rank;
}

static inline int node_of(const struct policy *policy, int row)
{
	return row == START ? SYSFLOW_NODE_START :
	       row == HANDLER ? SYSFLOW_NODE_HANDLER :
	       SYSFLOW_NODE_FIRST_STATE + (row == LANDING ? policy->count : rank_of(policy, row));
}

static inline int list_of(const struct policy *policy, int row)
{
	return row < MAX_STATES ? rank_of(policy, row) : row;
}

/* Return: where they end. */
static inline void *encode_rules_and_splits(const struct policy *policy, struct sysflow_rule *rules)
{
	struct sysflow_split *splits = (void *)(rules + policy->rule_count);
	int count = 0;

	for (int i = 0; i < policy->split_count; i++)
		splits[i] = (struct sysflow_split){ node_of(policy, policy->splits[i].node),
						    policy->splits[i].to, FIRST_SPLIT + i,
						    SYSFLOW_NO_RULE };
	for (int list = 0; list < ROW_COUNT; list++) {
		for (int i = 0, first = count; i < policy->rule_count; i++) {
			if (list_of(policy, policy->rules[i].list) != list)
				continue;
			rules[count] = policy->rules[i];
			rules[count++].list = list;
			if (list >= FIRST_SPLIT)
				splits[list - FIRST_SPLIT].rule = first;
		}
	}
	return splits + policy->split_count;
}

static inline void *encode_contexts(const struct policy *policy, uint16_t *out)
{
	int nodes = node_of(policy, LANDING) + 1;

	for (int context = 0; context < policy->context_count; context++, out += nodes) {
		*out++ = policy->phases[context];
		memset(out, 0xff, nodes * sizeof(*out));
		for (int i = 0; i < policy->split_count; i++) {
			if (policy->splits[i].from == context)
				out[node_of(policy, policy->splits[i].node)] = i;
		}
	}
	return out;
}

static inline struct encoded encode(const struct policy *policy)
{
	struct encoded out = { .header = {
		.magic = SYSFLOW_MAGIC,
		.version = SYSFLOW_VERSION,
		.header_size = sizeof(out.header),
		.arch = TEST_AUDIT_ARCH,
		.layers = BOTH,
		.log_layers = policy->log_layers,
		.state_count = policy->count,
		.landing_count = 1,
		.row_count = ROW_COUNT,
		.start_row = START,
		.handler_row = HANDLER,
		.rule_count = policy->rule_count,
		.split_count = policy->split_count,
		.context_count = policy->context_count,
	} };
	struct sysflow_landing landing = { policy->landing, LANDING };
	char *end = out.rest + policy->count * sizeof(out.states[0]);
	uint64_t rows[ROW_COUNT] = {};

	for (int state = 0; state < policy->count; state++) {
		out.states[rank_of(policy, state)] = policy->states[state];
		for (int row = 0; row < ROW_COUNT; row++)
			rows[row] |= (policy->rows[row] >> state & 1) << rank_of(policy, state);
	}
	end = mempcpy(end, &landing, sizeof(landing));
	end = mempcpy(end, rows, sizeof(rows));
	end = encode_contexts(policy, encode_rules_and_splits(policy, (void *)end));
	out.header.size = end - (char *)&out;
	seal(&out.header, out.header.size);
	return out;
}

#endif /* SYSWEIR_TEST_POLICY_H */
