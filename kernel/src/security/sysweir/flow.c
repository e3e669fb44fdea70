// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: turns a policy's bytes into the table that enforcement reads.
 *
 * The work is done here, once, so that a system call costs one hash look-up,
 * one bit test and one index however large the policy is.
 */
#include <linux/err.h>
#include <linux/log2.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "arch.h"
#include "flow.h"

#define BUCKETS_PER_NODE	4
#define MAX_HASH_TRIES		8

static_assert(!offsetof(struct sysweir_flow, hash));

static const struct sysweir_test all_pass;

static void *alloc_array(struct sysweir_flow *flow, size_t count, size_t size)
{
	flow->footprint += count * size;
	return kvcalloc(count ?: 1, size, GFP_KERNEL_ACCOUNT);
}

static const __le64 *row_of(const struct sysweir_flow *flow, __le32 row)
{
	/* The first derived row allows every state. */
	if (!(flow->layers & SYSWEIR_LAYER_FLOW))
		return flow->derived_rows;
	return sysflow_row(flow->header, le32_to_cpu(row));
}

static void reset_hash(struct sysweir_flow *flow)
{
	flow->hash.multiplier = get_random_u64() | 1;
	memset_p((void **)flow->hash.buckets, &flow->nodes[SYSWEIR_NODE_LOST],
		 BIT(64 - flow->hash.shift));
}

static void hash_node(struct sysweir_flow *flow, struct sysweir_node *node)
{
	const struct sysweir_node **bucket = sysweir_bucket(&flow->hash, node->site, node->call);

	node->chain = *bucket;
	*bucket = node;
}

static struct sysweir_node *add_node(struct sysweir_flow *flow, unsigned long site, u64 call,
				     const __le64 *next)
{
	struct sysweir_node *node = &flow->nodes[flow->node_count];

	*node = (struct sysweir_node){
		.site = site,
		.call = call,
		.next = next,
		.context = flow->contexts,
		.tests = &all_pass,
	};
	if (site != SYSWEIR_SITE_UNKNOWN) {
		node->index = flow->node_count;
		flow->contexts[node->index] = node;
	}
	if (flow->node_count++ >= SYSWEIR_NODE_FIRST_STATE)
		hash_node(flow, node);
	return node;
}

static void add_declared_nodes(struct sysweir_flow *flow)
{
	const struct sysflow_header *header = flow->header;
	const struct sysflow_landing *landings = sysflow_landings(header);
	const struct sysflow_state *states = sysflow_states(header);

	add_node(flow, 0, 0, flow->derived_rows);
	flow->start = add_node(flow, 0, 0, row_of(flow, header->start_row));
	add_node(flow, 0, 0, row_of(flow, header->handler_row));

	for (u32 i = 0; i < le32_to_cpu(header->state_count); i++) {
		u64 call = states[i].flags ? SYSWEIR_CALL_ANY : le32_to_cpu(states[i].nr);
		struct sysweir_node *node;

		node = add_node(flow, sysweir_site_at(flow, le32_to_cpu(states[i].site)), call,
				row_of(flow, states[i].row));
		if (call != SYSWEIR_CALL_ANY)
			__set_bit(min_t(u64, call, XFILTER_NUMBERS), flow->numbers);
		/* With no bit, another ABI's number never passes the fast path. */
		if (!sysweir_arch_foreign_nr(call)) {
			node->word = i / 64;
			node->bit = cpu_to_le64(BIT_ULL(i % 64));
			node->plain_bit = node->bit;
		}
	}

	for (u32 i = 0; i < le32_to_cpu(header->landing_count); i++)
		add_node(flow, sysweir_site_at(flow, le32_to_cpu(landings[i].address)),
			 SYSWEIR_CALL_LANDING, row_of(flow, landings[i].row));
}

/* Backwards, so that the test after each is done. */
static void add_tests(struct sysweir_flow *flow, u32 count)
{
	const struct sysflow_rule *rules = sysflow_rules(flow->header);

	for (u32 i = count; i--;) {
		u32 list = le32_to_cpu(rules[i].list), argument = le32_to_cpu(rules[i].argument);
		bool is_last = i + 1 == count || rules[i + 1].list != rules[i].list;
		const struct sysweir_test *after = is_last ? NULL : &flow->tests[i + 1];
		bool has_other = after && after->argument == argument;

		flow->tests[i] = (struct sysweir_test){
			.mask = le64_to_cpu(rules[i].mask),
			.value = le64_to_cpu(rules[i].value),
			.then = has_other ? after->then : after,
			.offset = sysweir_arch_argument_offset(argument),
			.argument = argument,
			.has_other = has_other,
		};
		if (list < le32_to_cpu(flow->header->state_count)) {
			flow->nodes[SYSWEIR_NODE_FIRST_STATE + list].tests = &flow->tests[i];
			flow->nodes[SYSWEIR_NODE_FIRST_STATE + list].plain_bit = 0;
		}
	}
}

static size_t context_length(const struct sysweir_flow *flow)
{
	return SYSWEIR_NODE_START + sysflow_node_count(flow->header);
}

/* The policy's first is the second here. */
static const struct sysweir_node **context_of(const struct sysweir_flow *flow, u32 context)
{
	return flow->contexts + (context + 1) * context_length(flow);
}

static void add_split(struct sysweir_flow *flow, const struct sysflow_split *split)
{
	struct sysweir_node *whole = &flow->nodes[SYSWEIR_NODE_START + le16_to_cpu(split->node)];
	u32 context = le16_to_cpu(split->context), rule = le32_to_cpu(split->rule);

	flow->nodes[flow->node_count++] = (struct sysweir_node){
		.site = whole->site,
		.call = whole->call,
		.next = row_of(flow, split->row),
		.context = context_of(flow, context),
		.index = whole->index,
		.phase = le16_to_cpu(sysflow_context(flow->header, context)->phase),
		.tests = rule == SYSFLOW_NO_RULE ? &all_pass : &flow->tests[rule],
	};
	if (rule != SYSFLOW_NO_RULE)
		whole->plain_bit = 0;
}

static void add_contexts(struct sysweir_flow *flow, u32 count)
{
	const struct sysweir_node *splits = &flow->nodes[flow->node_count];

	for (u32 i = 0; i < le16_to_cpu(flow->header->split_count); i++)
		add_split(flow, &sysflow_splits(flow->header)[i]);
	for (u32 i = 0; i < count; i++) {
		const __le16 *chosen = sysflow_context(flow->header, i)->splits;
		const struct sysweir_node **context = context_of(flow, i);

		memcpy(context, flow->contexts, context_length(flow) * sizeof(*context));
		for (u32 node = 0; node < sysflow_node_count(flow->header); node++) {
			if (le16_to_cpu(chosen[node]) != SYSFLOW_NO_SPLIT)
				context[SYSWEIR_NODE_START + node] = &splits[le16_to_cpu(chosen[node])];
		}
		cond_resched();
	}
	flow->start = context_of(flow, 0)[SYSWEIR_NODE_START];
}

/* Return: how many states are not the first of their chain. */
static u32 rehash(struct sysweir_flow *flow)
{
	u32 end = SYSWEIR_NODE_FIRST_STATE + le32_to_cpu(flow->header->state_count);
	u32 collisions = 0;

	reset_hash(flow);
	/* Backwards, which puts the states before the nodes that are seldom wanted. */
	for (u32 i = flow->node_count - 1; i >= SYSWEIR_NODE_FIRST_STATE; i--) {
		const struct sysweir_node *next;

		hash_node(flow, &flow->nodes[i]);
		next = flow->nodes[i].chain;
		collisions += next->chain && next < &flow->nodes[end];
	}
	return collisions;
}

/* Evenly spaced sites fare badly under some multipliers, and well under most. */
static void spread_nodes(struct sysweir_flow *flow)
{
	u32 tolerated = le32_to_cpu(flow->header->state_count) / 8;

	for (int tries = 1; rehash(flow) > tolerated && tries < MAX_HASH_TRIES; tries++)
		cond_resched();
}

static void merge_row(const struct sysweir_flow *flow, const struct sysweir_node *into,
		      const struct sysweir_node *from)
{
	/* The same row, reached through the pointer that may write to it. */
	__le64 *row = flow->derived_rows + (into->next - flow->derived_rows);

	for (size_t i = 0; i < sysflow_row_words(flow->header); i++)
		row[i] |= from->next[i];
}

/*
 * Where origin is off or only logs, flow has to judge calls from instructions
 * that the policy does not know. Such a call stands for every state with its
 * number, so each number gets a node whose row is the union of theirs.
 */
static int add_number_nodes(struct sysweir_flow *flow, const char **why)
{
	const struct sysweir_node *states = &flow->nodes[SYSWEIR_NODE_FIRST_STATE];
	size_t words = sysflow_row_words(flow->header);
	const struct sysweir_node *any;
	u32 first = flow->node_count;

	for (u32 i = 0; i < le32_to_cpu(flow->header->state_count); i++) {
		const struct sysweir_node *node;

		node = sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, states[i].call);
		if (!node) {
			u32 count = flow->node_count - first;

			if (count == SYSFLOW_MAX_NUMBERS) {
				*why = "too many different system call numbers";
				return -EFBIG;
			}
			node = add_node(flow, SYSWEIR_SITE_UNKNOWN, states[i].call,
					flow->derived_rows + (count + 1) * words);
		}
		merge_row(flow, node, &states[i]);
		cond_resched();
	}

	any = sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, SYSWEIR_CALL_ANY);
	for (u32 i = first; any && i < flow->node_count; i++)
		merge_row(flow, &flow->nodes[i], any);
	return 0;
}

static void find_modules(struct sysweir_flow *flow)
{
	flow->modules = sysflow_modules(flow->header);
	for (u32 i = 0; flow->modules && i < le32_to_cpu(flow->modules->count); i++) {
		if (!i || flow->modules->modules[i].flags)
			flow->resident = &flow->modules->modules[i];
	}
}

static int build_tables(struct sysweir_flow *flow, const char **why)
{
	size_t states = le32_to_cpu(flow->header->state_count);
	size_t numbers = min_t(size_t, states, SYSFLOW_MAX_NUMBERS);
	size_t nodes = SYSWEIR_NODE_FIRST_STATE + states + numbers +
		       le32_to_cpu(flow->header->landing_count);
	size_t words = sysflow_row_words(flow->header);
	u32 rules = flow->layers & SYSWEIR_LAYER_ORIGIN ? le32_to_cpu(flow->header->rule_count) : 0;
	/* A context rests on where each call came from, and on their order. */
	u32 contexts = flow->layers == SYSWEIR_LAYERS_KNOWN ?
		       le16_to_cpu(flow->header->context_count) : 0;
	u32 splits = contexts ? le16_to_cpu(flow->header->split_count) : 0;
	unsigned int bits = order_base_2(nodes * BUCKETS_PER_NODE);
	int err;

	flow->hash.shift = 64 - bits;
	flow->hash.buckets = alloc_array(flow, BIT(bits), sizeof(*flow->hash.buckets));
	flow->nodes = alloc_array(flow, nodes + splits, sizeof(*flow->nodes));
	flow->derived_rows = alloc_array(flow, (numbers + 1) * words, sizeof(__le64));
	flow->tests = alloc_array(flow, rules, sizeof(*flow->tests));
	flow->contexts = alloc_array(flow, (contexts + 1) * context_length(flow),
				     sizeof(*flow->contexts));
	if (!flow->hash.buckets || !flow->nodes || !flow->derived_rows || !flow->tests ||
	    !flow->contexts)
		return -ENOMEM;

	memset(flow->derived_rows, 0xff, words * sizeof(__le64));
	reset_hash(flow);
	find_modules(flow);
	add_declared_nodes(flow);
	add_tests(flow, rules);
	err = add_number_nodes(flow, why);
	if (err)
		return err;
	spread_nodes(flow);
	if (contexts)
		add_contexts(flow, contexts);
	return 0;
}

/**
 * sysweir_flow_create() - validate a policy and make it ready to enforce
 * @header: Its bytes, from kvmalloc(). Consumed, also on failure.
 * @size: Their number.
 * @layers: Which of its layers to enforce, or zero for all.
 * @why: Set to the reason when the policy is at fault.
 *
 * Return: the policy with one reference, or an error pointer.
 */
struct sysweir_flow *sysweir_flow_create(struct sysflow_header *header, size_t size, u32 layers,
					 const char **why)
{
	struct sysweir_flow *flow = kzalloc(sizeof(*flow), GFP_KERNEL_ACCOUNT);
	int err;

	if (!flow) {
		kvfree(header);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&flow->usage, 1);
	flow->header = header;
	flow->footprint = sizeof(*flow) + size;

	err = sysflow_validate(header, size, SYSWEIR_AUDIT_ARCH, why);
	if (!err && (layers & ~le32_to_cpu(header->layers)))
		err = -EINVAL;
	if (!err) {
		flow->layers = layers ?: le32_to_cpu(header->layers);
		flow->log_layers = le32_to_cpu(header->log_layers);
		err = build_tables(flow, why);
	}
	if (err) {
		sysweir_flow_put(flow);
		return ERR_PTR(err);
	}
	return flow;
}

void sysweir_flow_put(struct sysweir_flow *flow)
{
	if (!flow || !refcount_dec_and_test(&flow->usage))
		return;
	kvfree(flow->sfp.anchors);
	kvfree(flow->sfp.header);
	kvfree(flow->contexts);
	kvfree(flow->tests);
	kvfree(flow->derived_rows);
	kvfree(flow->nodes);
	kvfree(flow->hash.buckets);
	kvfree(flow->header);
	kfree(flow);
}
