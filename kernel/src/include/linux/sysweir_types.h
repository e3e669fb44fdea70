/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_SYSWEIR_TYPES_H
#define _LINUX_SYSWEIR_TYPES_H

#include <linux/types.h>

struct sysweir_cfi;
struct sysweir_flow;
struct sysweir_node;
struct sysweir_set;

/**
 * struct sysweir_cursor - where a thread stands in its state machine
 * @node: The current state.
 * @site: The instruction that led to it, relative to the load base.
 * @nr: The system call that led to it.
 * @flags: SYSWEIR_CURSOR_*; the next system call clears them.
 */
struct sysweir_cursor {
	const struct sysweir_node *node;
	unsigned long site;
	u32 nr;
	u32 flags;
};

/**
 * struct sysweir_link - a thread's latest system call, under the cfi layer
 * @pc: Where it returns to.
 * @before: x28 at its entry.
 * @after: What x28 must be at its exit.
 * @handler: The mark of the handler that is to run, until one has. Else zero.
 */
struct sysweir_link {
	unsigned long pc;
	u64 before;
	u64 after;
	u64 handler;
};

/**
 * struct sysweir_task - a thread's confinement; only the thread changes it
 * @set: Its filters, or NULL. Holds a reference.
 * @flow: Its origin and flow policy, or NULL. Holds a reference.
 * @base: The load base to which the policy's addresses are relative.
 * @cursor: Its state.
 * @cfi: Its program's control-flow states, or NULL. Holds a reference.
 * @link: Its latest system call.
 * @install_id: Tells the signal frames of this program from any other's.
 * @frame_serial: Serial number of the latest signal frame.
 * @open_serials: XOR of the serial numbers of the open frames.
 * @open_frames: Signal frames delivered and not returned from.
 * @exchange_id: Names the latest exec that exchanged its filters, or is zero.
 * @owed_restarts: Calls of restart_syscall() that the kernel has arranged.
 * @last_call: The previous number that @set let through, or -1.
 * @flow_layers: @flow's layers and SYSWEIR_FLOW_DECIDES. Other tasks may read it.
 * @brought_filter: The program's own file has a filter.
 * @signed_code_only: Every program since that exchange was signed.
 */
struct sysweir_task {
	struct sysweir_set *set;
	struct sysweir_flow *flow;
	unsigned long base;
	struct sysweir_cursor cursor;
	struct sysweir_cfi *cfi;
	struct sysweir_link link;
	u64 install_id;
	u32 frame_serial;
	u32 open_serials;
	u64 open_frames;
	u64 exchange_id;
	u64 owed_restarts;
	s64 last_call;
	u32 flow_layers;
	bool brought_filter;
	bool signed_code_only;
};

/**
 * struct sysweir_exec - what an exec in progress will install
 * @flow: The new program's origin and flow policy, or NULL.
 * @cfi: Room for its control-flow states, or NULL.
 * @set: All the filters that it will have, or NULL if it brings none.
 * @exchanges: @set lacks the exec filters that the task has now.
 * @signed_code_only: As in &struct sysweir_task.
 * @mitigates: A new filter wants the store-bypass mitigation.
 */
struct sysweir_exec {
	struct sysweir_flow *flow;
	struct sysweir_cfi *cfi;
	struct sysweir_set *set;
	bool exchanges;
	bool signed_code_only;
	bool mitigates;
};

#endif /* _LINUX_SYSWEIR_TYPES_H */
