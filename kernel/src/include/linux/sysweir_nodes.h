/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * As much of a Sysweir policy as the entry code needs to judge an ordinary call.
 */
#ifndef _LINUX_SYSWEIR_NODES_H
#define _LINUX_SYSWEIR_NODES_H

#include <linux/bits.h>
#include <linux/sched.h>

/*
 * Beside the layers in sysweir_task.flow_layers: the state machine alone decides
 * an ordinary call, as there is no cfi and the set allows all of its numbers.
 */
#define SYSWEIR_FLOW_DECIDES	BIT(6)

/**
 * struct sysweir_test - a rule, as a step of a decision list
 * @mask: The bits that count.
 * @value: What they must be.
 * @then: The first test of the next argument, or NULL.
 * @offset: Of the argument, in &struct pt_regs.
 * @argument: Its number.
 * @has_other: If this test fails, the one after it may still pass.
 */
struct sysweir_test {
	u64 mask;
	u64 value;
	const struct sysweir_test *then;
	u32 offset;
	u8 argument;
	bool has_other;
};

/**
 * struct sysweir_node - a state of the machine, or a split of one
 * @site: Address in the policy, as sysweir_site_at() gives it.
 * @call: A system call number, or SYSWEIR_CALL_*.
 * @chain: Next node in the same hash bucket. SYSWEIR_NODE_LOST ends them all.
 * @next: The row of states that may follow.
 * @context: By @index, the node or split that a thread enters from here.
 * @word: Which word of a row holds this state's bit.
 * @index: Its place in sysweir_flow.nodes; for a split, that of its node.
 * @phase: That of @context.
 * @bit: That bit. Zero for a node that no row can name.
 * @plain_bit: The same, but zero if it or a split of it has rules, so that
 *             others pay nothing for those.
 * @tests: For its arguments. Without rules, one that all pass.
 */
struct sysweir_node {
	unsigned long site;
	u64 call;
	const struct sysweir_node *chain;
	const __le64 *next;
	const struct sysweir_node *const *context;
	u32 word;
	u16 index;
	u16 phase;
	__le64 bit;
	__le64 plain_bit;
	const struct sysweir_test *tests;
};

/**
 * struct sysweir_hash - a policy's nodes, by site and call
 * @multiplier: Random and odd, so that a policy cannot choose its collisions.
 * @shift: Leaves as many bits of the product as index @buckets.
 * @buckets: The first node of each chain.
 */
struct sysweir_hash {
	u64 multiplier;
	unsigned long shift;
	const struct sysweir_node **buckets;
};

/* The shift bounds the index, also under speculation. */
static __always_inline const struct sysweir_node **
sysweir_bucket(const struct sysweir_hash *hash, unsigned long site, u64 call)
{
	return &hash->buckets[((site ^ call << 32) * hash->multiplier) >> hash->shift];
}

static __always_inline bool sysweir_node_is(const struct sysweir_node *node, unsigned long site,
					    u64 call)
{
	/* Both at once, which arm64 loads as a pair. */
	unsigned long its_site = node->site;
	u64 its_call = node->call;

	return its_site == site && its_call == call;
}

/* Return: the node, or else the one at the end of every chain, which no row names. */
static __always_inline const struct sysweir_node *
sysweir_look_up(const struct sysweir_hash *hash, unsigned long site, u64 call)
{
	const struct sysweir_node *node = *sysweir_bucket(hash, site, call);

	if (likely(sysweir_node_is(node, site, call)))
		return node;
	while (node->chain && !sysweir_node_is(node, site, call))
		node = node->chain;
	return node;
}

static __always_inline bool sysweir_may_follow(const struct sysweir_node *from,
					       const struct sysweir_node *to)
{
	return from->next[to->word] & to->bit;
}

static __always_inline const struct sysweir_node *sysweir_enter(const struct sysweir_node *from,
								const struct sysweir_node *to)
{
	return from->context[to->index];
}

static __always_inline u64 sysweir_tested_bits(const struct sysweir_test *test, const void *regs)
{
	return *(const u64 *)(regs + test->offset);
}

/* Return: the last test of the first argument that passes none, or NULL. */
static __always_inline const struct sysweir_test *
sysweir_failed_test(const struct sysweir_test *test, const void *regs)
{
	do {
		u64 bits = sysweir_tested_bits(test, regs);

		for (; (bits & test->mask) != test->value; test++) {
			if (unlikely(!test->has_other))
				return test;
		}
		test = test->then;
	} while (test);
	return NULL;
}

#endif /* _LINUX_SYSWEIR_NODES_H */
