// SPDX-License-Identifier: GPL-2.0-only
/*
 * An ELF file, in which an exec looks for the filter and the build ID.
 */
#include "input.h"

/* It may fail the exec, but never hides a filter. The unused e_flags say where it starts. */
static void check_bad_block(struct file file, const Elf64_Ehdr *header, int class, int expected)
{
	struct sysweir_extent extent;
	int found;

	file.unreadable = 1 + header->e_flags % file.size;
	found = sysweir_elf_find_filter(&file, header, class, &extent);
	assert(found == expected || found == -EIO);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct file file = { data, size };
	struct sysweir_build_id id = {};
	struct sysweir_extent extent;
	Elf64_Phdr phdrs[16];
	Elf64_Ehdr header;
	int count;

	if (sysweir_read_exactly(&file, &header, sizeof(header), 0))
		return 0;
	for (int class = ELFCLASS32; class <= ELFCLASS64; class++) {
		int found = sysweir_elf_find_filter(&file, &header, class, &extent);

		assert(found >= 0 && found <= 2);
		check_bad_block(file, &header, class, found);
	}

	count = min_t(int, header.e_phnum, 16);
	if (!sysweir_read_exactly(&file, phdrs, count * sizeof(*phdrs), header.e_phoff))
		sysweir_elf_build_id(&file, phdrs, count, &id);
	assert(id.size <= sizeof(id.bytes));
	return 0;
}
