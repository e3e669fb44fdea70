// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: loads the policy of an ELF file at exec, and caches it.
 *
 * The policy is validated while the exec can still fail, and installed just
 * before the program's first instruction. No failure is ENOEXEC, which would
 * make a shell run the file as a script.
 *
 * The inode keeps the parsed policy until somebody gets write access to it.
 * An exec excludes writers, so the two do not race. A file can also change
 * behind the inode's back, on a server or under an overlay: so a cached policy
 * is used only if the change time and the header, with its checksum, still
 * match.
 */
#include <linux/binfmts.h>
#include <linux/elf.h>
#include <linux/export.h>
#include <linux/fs.h>
#include <linux/slab.h>

#include "flow.h"
#include "report.h"

#define NT_GNU_BUILD_ID	3
#define MAX_NOTES_SIZE	256

static int read_exactly(struct file *file, void *buffer, size_t size, u64 offset, const char **why)
{
	loff_t position = offset;
	ssize_t got = 0;

	if (offset <= i_size_read(file_inode(file)))
		got = kernel_read(file, buffer, size, &position);
	if (got < 0)
		return got;
	if (got != size) {
		*why = "cut off by the end of the file";
		return -EBADMSG;
	}
	return 0;
}

/* For the log alone, so a file without a build ID is no error. */
static void read_build_id(struct file *file, const Elf64_Phdr *phdrs, int count,
			  struct sysweir_flow *flow)
{
	u8 notes[MAX_NOTES_SIZE] __aligned(4);
	const char *why;

	for (int i = 0; i < count; i++) {
		size_t size = min_t(u64, phdrs[i].p_filesz, sizeof(notes));
		size_t at = 0;

		if (phdrs[i].p_type != PT_NOTE ||
		    read_exactly(file, notes, size, phdrs[i].p_offset, &why))
			continue;

		while (at + sizeof(Elf64_Nhdr) <= size) {
			const Elf64_Nhdr *note = (const void *)&notes[at];
			size_t desc = at + sizeof(*note) + ALIGN((size_t)note->n_namesz, 4);

			at = desc + ALIGN((size_t)note->n_descsz, 4);
			if (at <= size && note->n_type == NT_GNU_BUILD_ID &&
			    note->n_namesz == sizeof("GNU") &&
			    !memcmp(note + 1, "GNU", sizeof("GNU"))) {
				flow->build_id_size = min_t(u32, note->n_descsz, BUILD_ID_SIZE_MAX);
				memcpy(flow->build_id, &notes[desc], flow->build_id_size);
				return;
			}
		}
	}
}

static void cache_replace(struct inode *inode, struct sysweir_flow *flow)
{
	struct sysweir_flow *old;

	spin_lock(&inode->i_lock);
	old = inode->i_sysweir;
	WRITE_ONCE(inode->i_sysweir, sysweir_flow_get(flow));
	spin_unlock(&inode->i_lock);
	sysweir_flow_put(old);
}

void __sysweir_inode_forget(struct inode *inode)
{
	cache_replace(inode, NULL);
}
EXPORT_SYMBOL_GPL(__sysweir_inode_forget);

static struct sysweir_flow *cache_find(struct file *file, const Elf64_Phdr *phdr)
{
	struct inode *inode = file_inode(file);
	struct timespec64 ctime = inode_get_ctime(inode);
	struct sysflow_header header;
	struct sysweir_flow *flow;
	const char *why;

	spin_lock(&inode->i_lock);
	flow = sysweir_flow_get(inode->i_sysweir);
	spin_unlock(&inode->i_lock);

	if (flow && timespec64_equal(&flow->ctime, &ctime) &&
	    le32_to_cpu(flow->header->size) == phdr->p_filesz &&
	    !read_exactly(file, &header, sizeof(header), phdr->p_offset, &why) &&
	    !memcmp(&header, flow->header, sizeof(header)))
		return flow;

	sysweir_flow_put(flow);
	return NULL;
}

static struct sysweir_flow *load(struct file *file, const Elf64_Phdr *phdrs, int count,
				 const Elf64_Phdr *phdr, const char **why)
{
	struct inode *inode = file_inode(file);
	struct timespec64 ctime = inode_get_ctime(inode);
	struct sysflow_header *header;
	struct sysweir_flow *flow;
	int err;

	err = sysflow_check_size(phdr->p_filesz, why);
	if (err)
		return ERR_PTR(err);
	header = kvmalloc(phdr->p_filesz, GFP_KERNEL_ACCOUNT);
	if (!header)
		return ERR_PTR(-ENOMEM);
	err = read_exactly(file, header, phdr->p_filesz, phdr->p_offset, why);
	if (err) {
		kvfree(header);
		return ERR_PTR(err);
	}

	flow = sysweir_flow_create(header, phdr->p_filesz, 0, why);
	if (IS_ERR(flow))
		return flow;
	flow->ctime = ctime;
	read_build_id(file, phdrs, count, flow);

	/* An exec under a pre-content watch does not keep writers out. */
	if (atomic_read(&inode->i_writecount) < 0)
		cache_replace(inode, flow);
	return flow;
}

static bool is_sysweir_type(u32 type)
{
	return type >= PT_SYSWEIR_FIRST && type <= PT_SYSWEIR_LAST;
}

static int prepare_elf32(const Elf32_Phdr *phdrs, int count, const char **why)
{
	for (int i = 0; i < count; i++) {
		if (is_sysweir_type(phdrs[i].p_type)) {
			*why = "a policy in a 32-bit program";
			return -EOPNOTSUPP;
		}
	}
	return 0;
}

static int prepare_elf64(struct linux_binprm *bprm, const Elf64_Phdr *phdrs, int count,
			 const char **why)
{
	const Elf64_Phdr *policy = NULL;
	bool has_interpreter = false;
	struct sysweir_flow *flow;

	for (int i = 0; i < count; i++) {
		has_interpreter |= phdrs[i].p_type == PT_INTERP;
		if (!is_sysweir_type(phdrs[i].p_type))
			continue;
		if (phdrs[i].p_type != PT_SYSWEIR_FLOW) {
			*why = "an unknown kind of policy";
			return -EOPNOTSUPP;
		}
		if (policy) {
			*why = "more than one policy";
			return -EBADMSG;
		}
		policy = &phdrs[i];
	}
	if (!policy)
		return 0;
	if (has_interpreter) {
		*why = "a policy in a dynamically linked program";
		return -EOPNOTSUPP;
	}

	flow = cache_find(bprm->file, policy) ?: load(bprm->file, phdrs, count, policy, why);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	bprm->sysweir = flow;
	return 0;
}

/**
 * sysweir_exec_prepare() - load the policy of the ELF file being executed
 * @bprm: The exec, before its point of no return.
 * @phdrs: The file's program headers.
 * @count: Their number.
 * @elf_class: The class as which the loader reads the file, whatever the file says.
 *
 * Return: 0 if the file has a good policy or none.
 */
int sysweir_exec_prepare(struct linux_binprm *bprm, const void *phdrs, int count, int elf_class)
{
	const char *why = NULL;
	int err;

	if (elf_class == ELFCLASS64)
		err = prepare_elf64(bprm, phdrs, count, &why);
	else
		err = prepare_elf32(phdrs, count, &why);

	if (err && why)
		sysweir_report_refusal(bprm->interp, why);
	return err == -ENOEXEC ? -EIO : err;
}

void sysweir_exec_install(struct linux_binprm *bprm, unsigned long load_bias)
{
	if (bprm->sysweir)
		sysweir_task_install(no_free_ptr(bprm->sysweir), load_bias);
}

void sysweir_exec_free(struct linux_binprm *bprm)
{
	sysweir_flow_put(bprm->sysweir);
}
