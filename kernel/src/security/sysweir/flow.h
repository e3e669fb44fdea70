/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: a policy in the form that enforcement reads.
 */
#ifndef _SECURITY_SYSWEIR_FLOW_H
#define _SECURITY_SYSWEIR_FLOW_H

#include <linux/bits.h>
#include <linux/refcount.h>
#include <linux/sysweir.h>
#include <linux/time64.h>

#include "elf.h"
#include "validate.h"

/* Values of sysweir_node.call that no system call number can equal. */
#define SYSWEIR_CALL_ANY	BIT_ULL(32)
#define SYSWEIR_CALL_LANDING	BIT_ULL(33)

/* The site of the node that stands for a number from an unknown instruction. */
#define SYSWEIR_SITE_UNKNOWN	BIT(63)
/*
 * Marks the sites outside the resident module. No two addresses are this far
 * apart, so the fast path, which knows one base, never finds such a site.
 */
#define SYSWEIR_SITE_FAR	BIT(62)
/* Marks an address of the process that is in no module. */
#define SYSWEIR_SITE_STRAY	BIT(61)
/* The base until the resident module is mapped: no site counts from it. */
#define SYSWEIR_NO_BASE		BIT(60)

/*
 * Beside the layers in sysweir_task.flow_layers: the state machine alone decides
 * an ordinary call, as there is no cfi and the set allows all of its numbers.
 */
#define SYSWEIR_FLOW_DECIDES	BIT(31)

/* The kernel rewound the last call, so the thread may make it once more. */
#define SYSWEIR_CURSOR_RESTART		BIT(0)
/* A handler sent the thread elsewhere, perhaps to code that it could have called. */
#define SYSWEIR_CURSOR_REDIRECTED	BIT(1)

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

/* Nodes that no system call leads to. They come first in sysweir_flow.nodes. */
enum {
	/* After a logged violation that matches no state: anything may follow. */
	SYSWEIR_NODE_LOST,
	/* The policy's nodes, in its order. */
	SYSWEIR_NODE_START,
	SYSWEIR_NODE_HANDLER,
	SYSWEIR_NODE_FIRST_STATE,
};

/**
 * struct sysweir_flow - a validated policy, immutable once shared
 * @multiplier: Random and odd, so that a policy cannot choose its collisions.
 * @shift: Leaves as many bits of the product as index @buckets.
 * @buckets: Hash table of the nodes, by site and call.
 * @nodes: The fixed nodes, the states, the landings, one for each number, and the splits.
 * @node_count: How many.
 * @start: Where a thread begins.
 * @layers: SYSWEIR_LAYER_* in force.
 * @log_layers: Those that only log.
 * @usage: One for each task, exec in progress and inode.
 * @numbers: Those of the states. The last bit stands for all that no table has.
 * @footprint: The bytes that it has allocated.
 * @header: The policy's bytes, into which the nodes' rows point.
 * @derived_rows: The rows that the policy does not hold.
 * @tests: One for each rule.
 * @contexts: One in which each node is itself, and then the policy's.
 * @modules: Those of a dynamic program, or NULL.
 * @resident: The one that &sysweir_task.base is for.
 * @sfp: The file's .sfp section, if it has one. Owns the header.
 * @ctime: The file's, when it was read.
 * @build_id: The file's.
 */
struct sysweir_flow {
	u64 multiplier;
	unsigned int shift;
	const struct sysweir_node **buckets;
	struct sysweir_node *nodes;
	u32 node_count;
	const struct sysweir_node *start;
	u32 layers;
	u32 log_layers;
	refcount_t usage;
	DECLARE_BITMAP(numbers, XFILTER_NUMBERS + 1);
	size_t footprint;
	struct sysflow_header *header;
	__le64 *derived_rows;
	struct sysweir_test *tests;
	const struct sysweir_node **contexts;
	const struct sysflow_modules *modules;
	const struct sysflow_module *resident;
	struct sfp sfp;
	struct timespec64 ctime;
	struct sysweir_build_id build_id;
};

static inline bool sysweir_module_holds(const struct sysflow_module *module, unsigned long address)
{
	return address - le32_to_cpu(module->address) < le32_to_cpu(module->size);
}

static inline unsigned long sysweir_site_at(const struct sysweir_flow *flow, unsigned long address)
{
	if (flow->modules && !sysweir_module_holds(flow->resident, address))
		return address | SYSWEIR_SITE_FAR;
	return address;
}

/* The shift bounds the index, also under speculation. */
static __always_inline const struct sysweir_node **
sysweir_bucket(const struct sysweir_flow *flow, unsigned long site, u64 call)
{
	return &flow->buckets[((site ^ call << 32) * flow->multiplier) >> flow->shift];
}

/* Return: the node, or else the one at the end of every chain, which no row names. */
static __always_inline const struct sysweir_node *
sysweir_look_up(const struct sysweir_flow *flow, unsigned long site, u64 call)
{
	const struct sysweir_node *node = *sysweir_bucket(flow, site, call);

	while (unlikely(node->site != site || node->call != call) && node->chain)
		node = node->chain;
	return node;
}

static inline const struct sysweir_node *sysweir_find(const struct sysweir_flow *flow,
						      unsigned long site, u64 call)
{
	const struct sysweir_node *node = sysweir_look_up(flow, site, call);

	return node->chain ? node : NULL;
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

/* Its context knows every node, and holds wherever in the phase a thread is. */
static inline const struct sysweir_node *sysweir_handler_node(const struct sysweir_node *from)
{
	return from->context[SYSWEIR_NODE_HANDLER];
}

static __always_inline u64 sysweir_tested_bits(const struct sysweir_test *test, const void *regs)
{
	return *(const u64 *)(regs + test->offset);
}

/* Return: the last test of the first argument that passes none, or NULL. */
static __always_inline const struct sysweir_test *
sysweir_failed_test(const struct sysweir_test *test, const void *regs)
{
	for (;;) {
		if (likely((sysweir_tested_bits(test, regs) & test->mask) == test->value)) {
			test = test->then;
			if (!test)
				return NULL;
		} else if (test->has_other) {
			test++;
		} else {
			return test;
		}
	}
}

/* Other tasks read the phase through the node, so that is never half written. */
static __always_inline void sysweir_advance(struct sysweir_task *task,
					    const struct sysweir_node *node, unsigned long site, u32 nr)
{
	WRITE_ONCE(task->cursor.node, node);
	task->cursor.site = site;
	task->cursor.nr = nr;
	task->cursor.flags = 0;
}

struct sysweir_flow *sysweir_flow_create(struct sysflow_header *header, size_t size, u32 layers,
					 const char **why);
void sysweir_flow_put(struct sysweir_flow *flow);

static inline struct sysweir_flow *sysweir_flow_get(struct sysweir_flow *flow)
{
	if (flow)
		refcount_inc(&flow->usage);
	return flow;
}

void sysweir_task_install_flow(struct sysweir_flow *flow, unsigned long base);

#endif /* _SECURITY_SYSWEIR_FLOW_H */
