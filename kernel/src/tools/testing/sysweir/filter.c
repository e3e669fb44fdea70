// SPDX-License-Identifier: GPL-2.0-only
/*
 * A .filter section, alone and stacked on others.
 */
#include "input.h"
#include "set.h"

static void check_within(const struct sysweir_set *set, const struct sysweir_set *outer)
{
	for (size_t i = 0; i < BITS_TO_LONGS(XFILTER_NUMBERS); i++)
		assert(!(set->allowed[i] & ~outer->allowed[i]));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u64 bitmap = 0x5555555555555555;
	struct sysweir_set *own, *manual;
	const char *why = NULL;

	own = sysweir_set_parse(section_from(data, size), size, &why);
	if (IS_ERR(own)) {
		check_refusal(PTR_ERR(own), why);
		return 0;
	}
	assert(sysweir_has_exec_filter(own));

	manual = sysweir_set_add_manual(own, &bitmap, sizeof(bitmap), XFILTER_ACTION_KILL);
	check_within(manual, own);
	for (int exchange = 0; exchange < 2; exchange++) {
		struct sysweir_set *next = sysweir_set_add_exec(manual, own, exchange, &why);

		assert(!IS_ERR(next));
		check_within(next, manual);
		sysweir_set_put(next);
	}
	sysweir_set_put(manual);
	sysweir_set_put(own);
	return 0;
}
