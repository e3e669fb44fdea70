// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: turns a policy's bytes into the table that enforcement reads.
 *
 * The work is done here, once, so that a system call costs one hash look-up
 * and one bit test however large the policy is.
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
	flow->multiplier = get_random_u64() | 1;
	memset_p((void **)flow->buckets, &flow->nodes[SYSWEIR_NODE_LOST], BIT(64 - flow->shift));
}

static void hash_node(struct sysweir_flow *flow, struct sysweir_node *node)
{
	const struct sysweir_node **bucket = sysweir_bucket(flow, node->site, node->call);

	node->chain = *bucket;
	*bucket = node;
}

static struct sysweir_node *add_node(struct sysweir_flow *flow, unsigned long site, u64 call,
				     const __le64 *next)
{
	struct sysweir_node *node = &flow->nodes[flow->node_count++];

	*node = (struct sysweir_node){ .site = site, .call = call, .next = next };
	hash_node(flow, node);
	return node;
}

static void add_declared_nodes(struct sysweir_flow *flow)
{
	const struct sysflow_header *header = flow->header;
	const struct sysflow_landing *landings = sysflow_landings(header);
	const struct sysflow_state *states = sysflow_states(header);

	flow->nodes[SYSWEIR_NODE_START].next = row_of(flow, header->start_row);
	flow->nodes[SYSWEIR_NODE_HANDLER].next = row_of(flow, header->handler_row);
	flow->nodes[SYSWEIR_NODE_LOST].next = flow->derived_rows;
	flow->node_count = SYSWEIR_NODE_FIRST_STATE;

	for (u32 i = 0; i < le32_to_cpu(header->state_count); i++) {
		u64 call = states[i].flags ? SYSWEIR_CALL_ANY : le32_to_cpu(states[i].nr);
		struct sysweir_node *node;

		node = add_node(flow, le32_to_cpu(states[i].site), call,
				row_of(flow, states[i].row));
		if (call != SYSWEIR_CALL_ANY)
			__set_bit(min_t(u64, call, XFILTER_NUMBERS), flow->numbers);
		/* With no bit, another ABI's number never passes the fast path. */
		if (!sysweir_arch_foreign_nr(call)) {
			node->word = i / 64;
			node->bit = cpu_to_le64(BIT_ULL(i % 64));
		}
	}

	for (u32 i = 0; i < le32_to_cpu(header->landing_count); i++)
		add_node(flow, le32_to_cpu(landings[i].address), SYSWEIR_CALL_LANDING,
			 row_of(flow, landings[i].row));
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

static int build_tables(struct sysweir_flow *flow, const char **why)
{
	size_t states = le32_to_cpu(flow->header->state_count);
	size_t numbers = min_t(size_t, states, SYSFLOW_MAX_NUMBERS);
	size_t nodes = SYSWEIR_NODE_FIRST_STATE + states + numbers +
		       le32_to_cpu(flow->header->landing_count);
	size_t words = sysflow_row_words(flow->header);
	unsigned int bits = order_base_2(nodes * BUCKETS_PER_NODE);
	int err;

	flow->shift = 64 - bits;
	flow->buckets = alloc_array(flow, BIT(bits), sizeof(*flow->buckets));
	flow->nodes = alloc_array(flow, nodes, sizeof(*flow->nodes));
	flow->derived_rows = alloc_array(flow, (numbers + 1) * words, sizeof(__le64));
	if (!flow->buckets || !flow->nodes || !flow->derived_rows)
		return -ENOMEM;

	memset(flow->derived_rows, 0xff, words * sizeof(__le64));
	reset_hash(flow);
	add_declared_nodes(flow);
	err = add_number_nodes(flow, why);
	if (!err)
		spread_nodes(flow);
	return err;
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
	kvfree(flow->sfp.header);
	kvfree(flow->derived_rows);
	kvfree(flow->nodes);
	kvfree(flow->buckets);
	kvfree(flow->header);
	kfree(flow);
}
