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

/* Enforcement must find every state, and allow after it just what its row says. */
static inline void check_flow(const struct sysweir_flow *flow)
{
	const struct sysweir_node *nodes = &flow->nodes[SYSWEIR_NODE_FIRST_STATE];
	const struct sysflow_state *states = sysflow_states(flow->header);
	u32 count = flow->header->state_count;

	for (u32 i = 0; i < count; i++) {
		u32 next = (i * 7 + 1) % count;
		u64 call = states[i].flags ? SYSWEIR_CALL_ANY : states[i].nr;
		bool allowed = !(flow->layers & SYSWEIR_LAYER_FLOW) ||
			       (sysflow_row(flow->header, states[i].row)[next / 64] & BIT(next % 64));

		assert(sysweir_find(flow, states[i].site, call) == &nodes[i]);
		assert(sysweir_find(flow, SYSWEIR_SITE_UNKNOWN, call));
		assert(sysweir_may_follow(&nodes[i], &nodes[next]) ==
		       (allowed && !sysweir_arch_foreign_nr(states[next].nr)));
	}
	for (u32 i = 0; count && i < flow->node_count; i++)
		assert(!sysweir_may_follow(&flow->nodes[i], sysweir_look_up(flow, BIT(32), i)));
}

#endif /* SYSWEIR_FUZZ_INPUT_H */
