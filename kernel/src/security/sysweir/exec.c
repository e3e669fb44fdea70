// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: loads the policies of an ELF file at exec.
 *
 * They are validated while the exec can still fail, and installed before the
 * program's first instruction. No failure is ENOEXEC, which would make a shell
 * run the file as a script.
 *
 * A file can change behind its inode's back, on a server or under an overlay.
 * So a cached filter is used only if its bytes still match, and a cached flow
 * policy, which is larger, if the change time and its checksummed headers do.
 * Where the file cannot change in that way the headers are not read again. Only
 * there is a search cached, as nothing short of one would show a new filter.
 */
#include <linux/atomic.h>
#include <linux/binfmts.h>
#include <linux/file.h>
#include <linux/security.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>

#include "cache.h"
#include "cfi.h"
#include "elf.h"
#include "exchange.h"
#include "flow.h"
#include "lsm.h"
#include "modules.h"
#include "report.h"
#include "runs.h"
#include "set.h"

/* Return: the section's bytes, from kvmalloc(). */
static void *read_section(struct file *file, struct sysweir_extent extent,
			  const struct sysweir_format *format, const char **why)
{
	int err = sysweir_check_size(extent.size, format, why);
	void *bytes;

	if (err)
		return ERR_PTR(err);
	bytes = kvmalloc(extent.size, GFP_KERNEL_ACCOUNT);
	if (!bytes)
		return ERR_PTR(-ENOMEM);
	err = sysweir_read_exactly(file, bytes, extent.size, extent.offset);
	if (!err)
		return bytes;

	kvfree(bytes);
	if (err == -EBADMSG)
		*why = "cut off by the end of the file";
	return ERR_PTR(err);
}

static bool changes_only_with_write_access(const struct file *file)
{
	const struct inode *inode = file_inode(file);

	/* The descriptor that memfd_create() returns writes without it. */
	if (inode->i_sb->s_flags & SB_KERNMOUNT)
		return false;
	if (file->f_path.dentry->d_flags & (DCACHE_OP_REVALIDATE | DCACHE_OP_WEAK_REVALIDATE))
		return false;
	return (inode->i_sb->s_type->fs_flags & FS_REQUIRES_DEV) || shmem_mapping(inode->i_mapping);
}

/* The program headers that are Sysweir's. */
struct policy_phdrs {
	const Elf64_Phdr *flow, *cfi;
};

static bool header_matches(struct file *file, const Elf64_Phdr *phdr, const void *section)
{
	const struct sysweir_envelope *known = section;
	struct sysweir_envelope found;

	if (!phdr || !known)
		return !phdr && !known;
	if (le32_to_cpu(known->size) != phdr->p_filesz)
		return false;
	return changes_only_with_write_access(file) ||
	       (!sysweir_read_exactly(file, &found, sizeof(found), phdr->p_offset) &&
		!memcmp(&found, known, sizeof(found)));
}

static struct sysweir_flow *cached_flow(struct file *file, struct policy_phdrs ours)
{
	struct sysweir_flow *flow = sysweir_cached_flow(file_inode(file));
	struct timespec64 ctime = inode_get_ctime(file_inode(file));

	if (flow && timespec64_equal(&flow->ctime, &ctime) &&
	    header_matches(file, ours.flow, flow->header) &&
	    header_matches(file, ours.cfi, flow->sfp.header))
		return flow;

	sysweir_flow_put(flow);
	return NULL;
}

static int load_sfp(struct file *file, const Elf64_Phdr *phdr, struct sysweir_flow *flow,
		    const char **why)
{
	struct sysweir_extent extent = { phdr->p_offset, phdr->p_filesz };
	struct sfp_header *header;
	struct sfp sfp = {};
	int err;

	if (!IS_ENABLED(CONFIG_SYSWEIR_CFI))
		return refuse(why, -EOPNOTSUPP, "cfi needs a kernel with CONFIG_SYSWEIR_CFI");
	/* It relies on origin's sites, and on flow's signal tokens. */
	if (flow->layers != SYSWEIR_LAYERS_KNOWN)
		return refuse(why, -EBADMSG, "cfi without origin and flow");
	header = read_section(file, extent, &sfp_format, why);
	if (IS_ERR(header))
		return PTR_ERR(header);
	err = sfp_validate(header, extent.size, &sfp, why);
	if (err) {
		kvfree(header);
		return err;
	}

	flow->sfp = sfp;
	flow->footprint += extent.size;
	flow->layers |= SYSWEIR_LAYER_CFI;
	flow->log_layers |= le32_to_cpu(header->log_layers);
	return sysweir_cfi_add_anchors(flow);
}

static struct sysweir_flow *load_flow(struct file *file, const Elf64_Phdr *phdrs, int count,
				      struct policy_phdrs ours, const char **why)
{
	struct sysweir_extent extent = { ours.flow->p_offset, ours.flow->p_filesz };
	struct timespec64 ctime = inode_get_ctime(file_inode(file));
	struct sysflow_header *header;
	struct sysweir_flow *flow;
	int err;

	header = read_section(file, extent, &sysflow_format, why);
	if (IS_ERR(header))
		return ERR_CAST(header);
	flow = sysweir_flow_create(header, extent.size, 0, why);
	if (IS_ERR(flow))
		return flow;
	err = ours.cfi ? load_sfp(file, ours.cfi, flow, why) : 0;
	if (err) {
		sysweir_flow_put(flow);
		return ERR_PTR(err);
	}

	flow->ctime = ctime;
	sysweir_elf_build_id(file, phdrs, count, &flow->build_id);
	sysweir_cache_flow(file_inode(file), flow);
	return flow;
}

static struct sysweir_set *load_set(struct file *file, struct sysweir_extent extent,
				    const char **why)
{
	struct sysfilter_header *section = read_section(file, extent, &sysfilter_format, why);
	struct sysweir_set *set;

	if (IS_ERR(section))
		return ERR_CAST(section);
	set = sysweir_cached_set(file_inode(file));
	if (set && le32_to_cpu(set->section->size) == extent.size &&
	    !memcmp(set->section, section, extent.size)) {
		kvfree(section);
		return set;
	}
	sysweir_set_put(set);

	set = sysweir_set_parse(section, extent.size, why);
	if (!IS_ERR(set))
		sysweir_cache_set(file_inode(file), set);
	return set;
}

static bool is_sysweir_type(u32 type)
{
	return type >= PT_SYSWEIR_FIRST && type <= PT_SYSWEIR_LAST;
}

static int refuse_flow_in_elf32(const Elf32_Phdr *phdrs, int count, const char **why)
{
	for (int i = 0; i < count; i++) {
		if (is_sysweir_type(phdrs[i].p_type))
			return refuse(why, -EOPNOTSUPP, "a policy in a 32-bit program");
	}
	return 0;
}

static bool is_read_only_data(const Elf64_Phdr *phdrs, int count, u64 address, u64 size)
{
	for (int i = 0; i < count; i++) {
		u64 offset = address - phdrs[i].p_vaddr;

		if (phdrs[i].p_type == PT_LOAD && phdrs[i].p_flags == PF_R &&
		    offset <= phdrs[i].p_filesz && size <= phdrs[i].p_filesz - offset)
			return true;
	}
	return false;
}

static int prepare_cfi(struct sysweir_exec *exec, const Elf64_Phdr *phdrs, int count,
		       const Elf64_Phdr *phdr, const char **why)
{
	const struct sfp *sfp = &exec->flow->sfp;
	u64 table = phdr->p_vaddr + phdr->p_filesz;
	struct sysweir_cfi *cfi;

	if (!IS_ALIGNED(table, sizeof(__le64)) ||
	    !is_read_only_data(phdrs, count, table, sfp_table_size(sfp->header)))
		return refuse(why, -EBADMSG, "the patch table is not in a read-only segment");
	cfi = sysweir_cfi_create(exec->flow, table, why);
	if (IS_ERR(cfi))
		return PTR_ERR(cfi);
	exec->cfi = cfi;
	return 0;
}

static int prepare_flow(struct linux_binprm *bprm, const Elf64_Phdr *phdrs, int count,
			struct file *interpreter, const char **why)
{
	struct policy_phdrs ours = {};
	struct sysweir_flow *flow;
	int err;

	for (int i = 0; i < count; i++) {
		u32 type = phdrs[i].p_type;
		const Elf64_Phdr **found = type == PT_SYSWEIR_CFI ? &ours.cfi : &ours.flow;

		if (!is_sysweir_type(type))
			continue;
		if (type != PT_SYSWEIR_FLOW && type != PT_SYSWEIR_CFI)
			return refuse(why, -EOPNOTSUPP, "an unknown kind of policy");
		if (*found)
			return refuse(why, -EBADMSG, "more than one policy");
		*found = &phdrs[i];
	}
	if (!ours.flow)
		return ours.cfi ? refuse(why, -EBADMSG, "cfi without origin and flow") : 0;
	if (interpreter && ours.cfi)
		return refuse(why, -EOPNOTSUPP, "cfi in a dynamically linked program");

	flow = cached_flow(bprm->file, ours) ?: load_flow(bprm->file, phdrs, count, ours, why);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	bprm->sysweir.flow = flow;
	err = sysweir_check_loader(flow, interpreter, why);
	if (err)
		return err;
	if (interpreter)
		sysweir_blob(current)->loader = get_file(interpreter);
	if (IS_ENABLED(CONFIG_SYSWEIR_CFI) && ours.cfi)
		return prepare_cfi(&bprm->sysweir, phdrs, count, ours.cfi, why);
	return 0;
}

static int find_filter(struct linux_binprm *bprm, int elf_class, struct sysweir_extent *extent)
{
	bool may_cache = elf_class == ELFCLASS64 && changes_only_with_write_access(bprm->file);
	struct sysweir_search search = {};

	if (!may_cache || !sysweir_cached_search(file_inode(bprm->file), &search)) {
		search.found = sysweir_elf_find_filter(bprm->file, bprm->buf, elf_class,
						       &search.extent);
		if (may_cache && search.found >= 0)
			sysweir_cache_search(file_inode(bprm->file), &search);
	}
	*extent = search.extent;
	return search.found;
}

static int prepare_set(struct linux_binprm *bprm, int elf_class, struct file *interpreter,
		       const char **why)
{
	const struct sysweir_set *old = current->sysweir.set;
	struct sysweir_exec *exec = &bprm->sysweir;
	struct sysweir_set *own, *set;
	struct sysweir_extent extent;
	int found;

	found = find_filter(bprm, elf_class, &extent);
	if (found == -EFBIG)
		return refuse(why, found, "more sections than the limit");
	if (found <= 0)
		return found;
	if (found > 1)
		return refuse(why, -EBADMSG, "more than one filter section");
	if (elf_class != ELFCLASS64)
		return refuse(why, -EOPNOTSUPP, "a filter in a 32-bit program");
	own = load_set(bprm->file, extent, why);
	if (IS_ERR(own))
		return PTR_ERR(own);

	exec->mitigates = own->mitigates;
	exec->exchanges = own->is_more_than_denial && sysweir_has_exec_filter(old) &&
			  sysweir_may_exchange(bprm->file, interpreter);
	set = sysweir_set_add_exec(old, own, exec->exchanges, why);
	sysweir_set_put(own);
	if (IS_ERR(set))
		return PTR_ERR(set);

	exec->set = set;
	if (exec->exchanges && !task_no_new_privs(current))
		bprm->unsafe &= ~LSM_UNSAFE_NO_NEW_PRIVS;
	return 0;
}

/*
 * Anybody can craft an exec filter, and one could sabotage a more privileged
 * program. So until an exchange is certain, the exec gains no privilege.
 */
void sysweir_exec_start(struct linux_binprm *bprm)
{
	if (sysweir_has_exec_filter(current->sysweir.set))
		bprm->unsafe |= LSM_UNSAFE_NO_NEW_PRIVS;
}

/**
 * sysweir_exec_prepare() - load the policies of the ELF file being executed
 * @bprm: The exec, just before its point of no return.
 * @phdrs: The file's program headers.
 * @count: Their number.
 * @elf_class: The class as which the loader reads the file, whatever the file says.
 * @interpreter: The file's dynamic loader, or NULL.
 *
 * Return: 0 if the file has good policies or none.
 */
int sysweir_exec_prepare(struct linux_binprm *bprm, const void *phdrs, int count, int elf_class,
			 struct file *interpreter)
{
	int err = interpreter ? sysweir_may_run(interpreter, true) : 0;
	const char *why = NULL;

	if (err)
		return err;
	if (elf_class == ELFCLASS64)
		err = prepare_flow(bprm, phdrs, count, interpreter, &why);
	else
		err = refuse_flow_in_elf32(phdrs, count, &why);
	if (!err)
		err = prepare_set(bprm, elf_class, interpreter, &why);
	if (!err)
		bprm->sysweir.signed_code_only = bprm->sysweir.exchanges ||
						 (current->sysweir.signed_code_only &&
						  sysweir_is_signed_program(bprm->file, interpreter));

	if (err && why)
		sysweir_report_refusal(bprm->interp, why);
	return err == -ENOEXEC ? -EIO : err;
}

/* Past the point of no return, whatever the format of the new program. */
void sysweir_exec_commit(const struct linux_binprm *bprm)
{
	struct sysweir_task *task = &current->sysweir;
	const struct sysweir_exec *exec = &bprm->sysweir;
	static atomic64_t exchanges;

	sysweir_task_install_flow(NULL, 0);
	if (exec->exchanges)
		WRITE_ONCE(task->exchange_id, atomic64_inc_return(&exchanges));
	task->signed_code_only = exec->signed_code_only;
	task->owed_restarts = 0;
	sysweir_blob(current)->waiting = 0;
	task->last_call = -1;
	task->brought_filter = exec->set;
	if (exec->set)
		sysweir_task_install_set(sysweir_set_get(exec->set), exec->mitigates);
}

/* The program is mapped and has its first registers. On an error it never runs. */
int sysweir_exec_install(struct linux_binprm *bprm, unsigned long load_bias)
{
	struct sysweir_exec *exec = &bprm->sysweir;

	if (exec->flow)
		sysweir_task_install_flow(no_free_ptr(exec->flow), load_bias);
	if (sysweir_blob(current)->loader)
		return sysweir_bind_at_exec(load_bias);
	if (IS_ENABLED(CONFIG_SYSWEIR_CFI) && exec->cfi)
		return sysweir_cfi_install(no_free_ptr(exec->cfi));
	return 0;
}

void sysweir_exec_free(struct linux_binprm *bprm)
{
	if (sysweir_blob(current)->loader)
		fput(no_free_ptr(sysweir_blob(current)->loader));
	sysweir_flow_put(bprm->sysweir.flow);
	sysweir_cfi_put(bprm->sysweir.cfi);
	sysweir_set_put(bprm->sysweir.set);
}
