// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: reads the parts of an ELF file that the loader does not.
 */
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <uapi/linux/sysweir.h>

#include "elf.h"

#define NT_GNU_BUILD_ID		3
#define SHN_XINDEX		0xffff
#define MAX_NOTES_SIZE		256
#define MAX_LOCATE_PHDRS	64
#define MAX_SECTIONS		SZ_1M

/* Return: 0, -EBADMSG if the file ends too soon, or the file system's error. */
int sysweir_read_exactly(struct file *file, void *buffer, size_t size, u64 offset)
{
	u64 end = i_size_read(file_inode(file));
	loff_t position = offset;
	ssize_t got;

	if (offset > end || size > end - offset)
		return -EBADMSG;
	got = kernel_read(file, buffer, size, &position);
	if (got == size)
		return 0;
	/* A read is short if a later page fails. Some file systems call a bad checksum EBADMSG. */
	return got < 0 && got != -EBADMSG ? got : -EIO;
}

/* For the log alone, so a file without a build ID is no error. */
void sysweir_elf_build_id(struct file *file, const Elf64_Phdr *phdrs, int count,
			  struct sysweir_build_id *id)
{
	u8 notes[MAX_NOTES_SIZE] __aligned(4);

	for (int i = 0; i < count; i++) {
		size_t size = min_t(u64, phdrs[i].p_filesz, sizeof(notes));
		size_t at = 0;

		if (phdrs[i].p_type != PT_NOTE ||
		    sysweir_read_exactly(file, notes, size, phdrs[i].p_offset))
			continue;

		while (at + sizeof(Elf64_Nhdr) <= size) {
			const Elf64_Nhdr *note = (const void *)&notes[at];
			size_t desc = at + sizeof(*note) + ALIGN((size_t)note->n_namesz, 4);

			at = desc + ALIGN((size_t)note->n_descsz, 4);
			if (at <= size && note->n_type == NT_GNU_BUILD_ID &&
			    note->n_namesz == sizeof("GNU") &&
			    !memcmp(note + 1, "GNU", sizeof("GNU"))) {
				id->size = min_t(u32, note->n_descsz, BUILD_ID_SIZE_MAX);
				memcpy(id->bytes, &notes[desc], id->size);
				return;
			}
		}
	}
}

/* A piece of a file, so that a table of any length takes few reads and little memory. */
struct window {
	struct sysweir_extent held;
	u8 bytes[SZ_2K - sizeof(struct sysweir_extent)];
};

struct section_reader {
	struct file *file;
	bool is_64;
	u64 table;
	struct window headers, names;
};

static int read_through(struct file *file, struct window *window, void *buffer, size_t size,
			u64 offset)
{
	struct sysweir_extent *held = &window->held;
	u64 end = i_size_read(file_inode(file));

	if (offset > end || size > end - offset)
		return -EBADMSG;
	if (offset < held->offset || offset + size > held->offset + held->size) {
		size_t wanted = min_t(u64, end - offset, sizeof(window->bytes));
		int err;

		*held = (struct sysweir_extent){};
		err = sysweir_read_exactly(file, window->bytes, wanted, offset);
		if (err)
			return err;
		*held = (struct sysweir_extent){ offset, wanted };
	}
	memcpy(buffer, &window->bytes[offset - held->offset], size);
	return 0;
}

static int read_section(struct section_reader *reader, u32 index, Elf64_Shdr *section)
{
	Elf32_Shdr narrow;
	int err;

	if (reader->is_64)
		return read_through(reader->file, &reader->headers, section, sizeof(*section),
				    reader->table + index * sizeof(*section));

	err = read_through(reader->file, &reader->headers, &narrow, sizeof(narrow),
			   reader->table + index * sizeof(narrow));
	if (err)
		return err;
	*section = (Elf64_Shdr){
		.sh_name = narrow.sh_name,
		.sh_flags = narrow.sh_flags,
		.sh_offset = narrow.sh_offset,
		.sh_size = narrow.sh_size,
		.sh_link = narrow.sh_link,
	};
	return 0;
}

/* Return: 1 or 0, or the file system's error. */
static int is_filter(struct section_reader *reader, const Elf64_Shdr *names,
		     const Elf64_Shdr *section)
{
	char name[sizeof(SYSFILTER_SECTION)];
	__le32 magic;
	int err;

	if (section->sh_name + sizeof(name) > names->sh_size)
		return 0;
	err = read_through(reader->file, &reader->names, name, sizeof(name),
			   names->sh_offset + section->sh_name);
	if (err || memcmp(name, SYSFILTER_SECTION, sizeof(name)))
		return err == -EBADMSG ? 0 : err;
	if (!(section->sh_flags & SHF_ALLOC) || section->sh_addr == SYSFILTER_ADDRESS)
		return 1;

	/* A program may have given the name to some data of its own. */
	err = sysweir_read_exactly(reader->file, &magic, sizeof(magic), section->sh_offset);
	if (err)
		return err == -EBADMSG ? 0 : err;
	return le32_to_cpu(magic) == SYSFILTER_MAGIC;
}

static int count_filters(struct section_reader *reader, u32 count, u32 names_index,
			 struct sysweir_extent *extent)
{
	Elf64_Shdr names, section;
	int found = 0, err;

	/* Values too large for the ELF header stand in the first section's. */
	err = read_section(reader, 0, &section);
	if (!err) {
		count = count ?: min_t(u64, section.sh_size, U32_MAX);
		err = read_section(reader, names_index == SHN_XINDEX ? section.sh_link : names_index,
				   &names);
	}
	/* Only those count that the file really holds. */
	if (!err && count > MAX_SECTIONS && !read_section(reader, MAX_SECTIONS, &section))
		return -EFBIG;
	if (!err) {
		char first;

		/* Names are looked up in any order: start the window at their beginning. */
		err = read_through(reader->file, &reader->names, &first, 1, names.sh_offset);
	}

	for (u32 i = 1; !err && i < count && found < 2; i++) {
		err = read_section(reader, i, &section) ?: is_filter(reader, &names, &section);
		if (err > 0) {
			*extent = (struct sysweir_extent){ section.sh_offset, section.sh_size };
			found++;
			err = 0;
		}
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}
	return err && err != -EBADMSG ? err : found;
}

/**
 * sysweir_elf_find_filter() - look for the .filter section
 * @file: An ELF file.
 * @ehdr: Its header.
 * @elf_class: The class as which to read it.
 * @extent: Set to where the section is.
 *
 * A stock kernel runs a file whose section headers are nonsense, so those that
 * lie outside the file are no error.
 *
 * Return: how many there are, up to two; -EFBIG for too many sections; or the
 * file system's error.
 */
int sysweir_elf_find_filter(struct file *file, const void *ehdr, int elf_class,
			    struct sysweir_extent *extent)
{
	bool is_64 = elf_class == ELFCLASS64;
	const Elf32_Ehdr *narrow = ehdr;
	const Elf64_Ehdr *wide = ehdr;
	u64 table = is_64 ? wide->e_shoff : narrow->e_shoff;
	struct section_reader *reader;
	int found;

	if (!table || table > i_size_read(file_inode(file)))
		return 0;
	reader = kmalloc(sizeof(*reader), GFP_KERNEL);
	if (!reader)
		return -ENOMEM;
	reader->file = file;
	reader->is_64 = is_64;
	reader->table = table;
	reader->headers.held = (struct sysweir_extent){};
	reader->names.held = (struct sysweir_extent){};

	found = count_filters(reader, is_64 ? wide->e_shnum : narrow->e_shnum,
			      is_64 ? wide->e_shstrndx : narrow->e_shstrndx, extent);
	kfree(reader);
	return found;
}

/* Turn the offset in @address into an address of the ELF file, if it is one. */
static void describe(struct file *file, unsigned long *address, struct sysweir_build_id *id)
{
	Elf64_Phdr *phdrs __free(kfree) = NULL;
	Elf64_Ehdr header;
	int count;

	if (!sysweir_is_readable(file) || sysweir_read_exactly(file, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	count = min_t(int, header.e_phnum, MAX_LOCATE_PHDRS);
	phdrs = kmalloc_array(count, sizeof(*phdrs), GFP_KERNEL);
	if (!phdrs || sysweir_read_exactly(file, phdrs, count * sizeof(*phdrs), header.e_phoff))
		return;

	sysweir_elf_build_id(file, phdrs, count, id);
	for (int i = 0; i < count; i++) {
		if (phdrs[i].p_type == PT_LOAD && *address - phdrs[i].p_offset < phdrs[i].p_filesz) {
			*address += phdrs[i].p_vaddr - phdrs[i].p_offset;
			return;
		}
	}
}

/**
 * sysweir_elf_locate() - find the file that is mapped at an address
 * @address: One of the current process. Set to the same place in the file.
 * @id: Set to the file's build ID.
 *
 * Return: a reference to the file, or NULL.
 */
struct file *sysweir_elf_locate(unsigned long *address, struct sysweir_build_id *id)
{
	struct vm_area_struct *vma;
	struct file *file = NULL;

	if (mmap_read_lock_killable(current->mm))
		return NULL;
	vma = vma_lookup(current->mm, *address);
	if (vma && vma->vm_file) {
		file = get_file(vma->vm_file);
		*address += (vma->vm_pgoff << PAGE_SHIFT) - vma->vm_start;
	}
	mmap_read_unlock(current->mm);

	if (file)
		describe(file, address, id);
	return file;
}
