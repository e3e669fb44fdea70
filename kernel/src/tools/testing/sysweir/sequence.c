// SPDX-License-Identifier: GPL-2.0-only
/*
 * The argument of syscall_sequence(), with each choice of layers.
 */
#include "input.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	for (u32 layers = 1; layers <= SYSWEIR_LAYERS_KNOWN; layers++) {
		const char *why;
		struct sysweir_flow *flow =
			sysweir_flow_create(section_from(data, size), size, layers, &why);

		if (IS_ERR(flow))
			continue;
		assert(flow->layers == layers && !(layers & ~flow->header->layers));
		check_flow(flow);
		sysweir_flow_put(flow);
	}
	return 0;
}
