// SPDX-License-Identifier: GPL-2.0-only
/*
 * A .sfp section. Once it has passed, the kernel uses its indices unchecked.
 */
#include "input.h"

static void check_indices(const struct sfp *sfp)
{
	const struct sfp_header *header = sfp->header;
	u32 states = header->state_count;

	assert(header->handler_state < states);
	assert(sfp->ranges[header->range_count - 1].state == SFP_NO_STATE);
	for (u32 i = 0; i < states; i++)
		assert(sfp->states[i].kind == SFP_STATE_ROOT || sfp->states[i].parent < i);
	for (u32 i = 0; i < header->range_count; i++)
		assert(sfp->ranges[i].state < states || sfp->ranges[i].state == SFP_NO_STATE);
	for (u32 i = 0; i < header->site_count; i++)
		assert(max(sfp->sites[i].before, sfp->sites[i].after) < states);
	for (u32 i = 0; i < header->link_count; i++)
		assert(max(sfp->links[i].patch.from, sfp->links[i].patch.to) < states);
	for (u32 i = 0; i < header->patch_count; i++)
		assert(max(sfp->patches[i].from, sfp->patches[i].to) < states);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct sfp_header *header = section_from(data, size);
	const char *why = NULL;
	struct sfp sfp;
	int err = sfp_validate(header, size, &sfp, &why);

	if (err)
		check_refusal(err, why);
	else
		check_indices(&sfp);
	free(header);
	return 0;
}
