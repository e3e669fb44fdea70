// SPDX-License-Identifier: GPL-2.0-only
/*
 * A .sysflow section, as an exec loads it.
 */
#include "input.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const char *why = NULL;
	struct sysweir_flow *flow = sysweir_flow_create(section_from(data, size), size, 0, &why);

	if (IS_ERR(flow)) {
		check_refusal(PTR_ERR(flow), why);
		return 0;
	}
	check_flow(flow);
	sysweir_flow_put(flow);
	return 0;
}
