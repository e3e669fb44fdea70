/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sysweir: a policy in the form that enforcement reads.
 */
#ifndef _SECURITY_SYSWEIR_FLOW_H
#define _SECURITY_SYSWEIR_FLOW_H

#include <linux/bits.h>
#include <linux/refcount.h>
#include <linux/sysweir.h>
#include <linux/sysweir_nodes.h>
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

/* The kernel rewound the last call, so the thread may make it once more. */
#define SYSWEIR_CURSOR_RESTART		BIT(0)
/* A handler sent the thread elsewhere, perhaps to code that it could have called. */
#define SYSWEIR_CURSOR_REDIRECTED	BIT(1)
/* The cursor holds the site and the number. An ordinary call leaves them to its node. */
#define SYSWEIR_CURSOR_NOTED		BIT(2)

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
 * @hash: Finds the nodes. It comes first, for the entry code.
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
 * @sfp: The file's .sfp section, if it has one. Owns the header and the anchors.
 * @ctime: The file's, when it was read.
 * @build_id: The file's.
 */
struct sysweir_flow {
	struct sysweir_hash hash;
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

static inline const struct sysweir_node *sysweir_find(const struct sysweir_flow *flow,
						      unsigned long site, u64 call)
{
	const struct sysweir_node *node = sysweir_look_up(&flow->hash, site, call);

	return node->chain ? node : NULL;
}

/* Its context knows every node, and holds wherever in the phase a thread is. */
static inline const struct sysweir_node *sysweir_handler_node(const struct sysweir_node *from)
{
	return from->context[SYSWEIR_NODE_HANDLER];
}

/* The instruction that led to the thread's state. */
static inline unsigned long sysweir_last_site(const struct sysweir_cursor *cursor)
{
	return cursor->flags & SYSWEIR_CURSOR_NOTED ? cursor->site : cursor->node->site;
}

static inline u32 sysweir_last_nr(const struct sysweir_cursor *cursor)
{
	return cursor->flags & SYSWEIR_CURSOR_NOTED ? cursor->nr : cursor->node->call;
}

/* Other tasks read the phase through the node, so that is never half written. */
static inline void sysweir_advance(struct sysweir_task *task, const struct sysweir_node *node,
				   unsigned long site, u32 nr)
{
	WRITE_ONCE(task->cursor.node, node);
	task->cursor.site = site;
	task->cursor.nr = nr;
	task->cursor.flags = SYSWEIR_CURSOR_NOTED;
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
