// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: binds the modules of a dynamic program to their addresses.
 *
 * The policy lists all the code that the process may have. A library that it
 * does not list is refused when it is mapped, so that dlopen() fails and nothing
 * is killed later. Unless the program makes code, nothing else becomes executable.
 *
 * A thread keeps the bases of the program and of the resident module, which is
 * libc as a rule. Any other module is found by its mapping.
 */
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#include "code.h"
#include "lsm.h"
#include "modules.h"
#include "report.h"

enum { PROGRAM, LOADER };

#define REMEDY "; run sysembed embed --layers on the program"

static const struct sysweir_flow *flow_with_modules(void)
{
	const struct sysweir_flow *flow = current->sysweir.flow;

	return flow && flow->modules ? flow : NULL;
}

static bool makes_code(const struct sysweir_flow *flow)
{
	return le32_to_cpu(flow->header->flags) & SYSFLOW_FLAG_MAKES_CODE;
}

static const struct sysflow_module *module_of(const struct sysweir_flow *flow,
					      const struct sysweir_code *code)
{
	for (u32 i = LOADER; code && i < le32_to_cpu(flow->modules->count); i++) {
		if (!memcmp(flow->modules->modules[i].digest, code->digest, sizeof(code->digest)))
			return &flow->modules->modules[i];
	}
	return NULL;
}

/* Return: NULL for a static program, and for a site in no module. */
const struct sysflow_module *sysweir_module_at(const struct sysweir_flow *flow, unsigned long site)
{
	for (u32 i = 0; flow->modules && i < le32_to_cpu(flow->modules->count); i++) {
		if (sysweir_module_holds(&flow->modules->modules[i], site & ~SYSWEIR_SITE_FAR))
			return &flow->modules->modules[i];
	}
	return NULL;
}

/* Of two that share the page the later, as a loader maps that last. */
static const struct sysweir_segment *segment_at(const struct sysweir_code *code, u64 offset)
{
	for (u32 i = code ? code->count : 0; i--;) {
		const struct sysweir_segment *segment = &code->segments[i];

		if (offset >= (segment->offset & PAGE_MASK) && offset < segment->offset + segment->size)
			return segment;
	}
	return NULL;
}

/* For the mapping of a file from @offset on, at @start. */
static unsigned long bias_of(const struct sysweir_segment *segment, u64 offset, unsigned long start)
{
	return start - (segment->address + offset - segment->offset);
}

/* Return: the module whose code @vma holds, or NULL. */
static const struct sysflow_module *module_in(const struct sysweir_flow *flow,
					      const struct vm_area_struct *vma, unsigned long *bias)
{
	const struct sysweir_code *code = sysweir_pinned_code(vma->vm_file);
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	const struct sysweir_segment *segment = segment_at(code, offset);

	if (!segment || !(vma->vm_flags & VM_EXEC))
		return NULL;
	*bias = bias_of(segment, offset, vma->vm_start);
	return module_of(flow, code);
}

/* As sysweir_site_of(), for a policy with modules, but only where a library's code is mapped. */
unsigned long sysweir_mapped_site(unsigned long ip)
{
	const struct sysweir_flow *flow = current->sysweir.flow;
	const struct sysflow_module *module;
	struct vm_area_struct *vma;
	unsigned long bias;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, ip);
	module = vma ? module_in(flow, vma, &bias) : NULL;
	mmap_read_unlock(current->mm);
	if (!module || ip - bias >= le32_to_cpu(module->size))
		return ip | SYSWEIR_SITE_STRAY;
	return sysweir_site_at(flow, le32_to_cpu(module->address) + ip - bias);
}

/* Return: what the current thread's policy calls an address of the process. It may sleep. */
unsigned long sysweir_site_of(unsigned long ip)
{
	const struct sysweir_task *task = &current->sysweir;
	const struct sysweir_flow *flow = task->flow;
	unsigned long in_program = ip - sysweir_blob(current)->load_bias;

	if (!flow->modules || sysweir_module_holds(flow->resident, ip - task->base))
		return ip - task->base;
	if (sysweir_module_holds(&flow->modules->modules[PROGRAM], in_program))
		return sysweir_site_at(flow, in_program);
	return sysweir_mapped_site(ip);
}

static void bind(const struct sysflow_module *module, unsigned long bias)
{
	if (module == current->sysweir.flow->resident)
		current->sysweir.base = bias - le32_to_cpu(module->address);
}

/* Under a layer that kills, code that the policy lacks would die at some later call. */
static int refuse_code(const struct sysweir_flow *flow, struct file *file, const char *why)
{
	if (sysweir_may_kill(flow))
		return sysweir_refuse_file(file, why);
	sysweir_report_admission(file, why);
	return 0;
}

/* While the exec can still fail. */
int sysweir_check_loader(const struct sysweir_flow *flow, struct file *loader, const char **why)
{
	struct sysweir_code *code;

	if (!flow->modules != !loader)
		return refuse(why, -EOPNOTSUPP, loader ? "a dynamic program's policy has no modules" :
							 "a static program's policy has modules");
	if (!loader)
		return 0;
	code = sysweir_pin_code(loader);
	if (IS_ERR(code))
		return PTR_ERR(code);
	if (module_of(flow, code) == &flow->modules->modules[LOADER])
		return 0;
	return refuse_code(flow, loader, "another loader than the policy is for" REMEDY) ?
	       -ELIBBAD : 0;
}

/* The thread has its policy, and is about to start in its loader. */
int sysweir_bind_at_exec(unsigned long load_bias)
{
	const struct sysweir_flow *flow = current->sysweir.flow;
	struct sysweir_code *code = sysweir_pinned_code(sysweir_blob(current)->loader);
	const struct sysflow_module *module = NULL;
	struct vm_area_struct *vma;
	unsigned long bias;
	int err = 0;

	current->sysweir.base = SYSWEIR_NO_BASE;
	bind(&flow->modules->modules[PROGRAM], load_bias);
	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, instruction_pointer(current_pt_regs()));
	if (vma && vma->vm_file && code) {
		err = sysweir_pin_backing_file(vma->vm_file, code);
		module = module_in(flow, vma, &bias);
	}
	mmap_read_unlock(current->mm);
	if (module)
		bind(module, bias);
	return err;
}

static int check_made_code(const struct sysweir_flow *flow, struct file *file)
{
	return makes_code(flow) ? 0 :
	       refuse_code(flow, file, "executable memory that is no code of the policy's modules");
}

/* The part that may read the file. sysweir_mmap() does the rest, once it is known where. */
int sysweir_check_mapping(struct file *file, unsigned long reqprot, unsigned long prot,
			  unsigned long flags)
{
	const struct sysweir_flow *flow = flow_with_modules();
	struct sysweir_code *code;

	/* An exec asks the same hook whether the next program is signed. */
	if (!flow || !(prot & PROT_EXEC) || current->in_execve)
		return 0;
	if (!file || !(reqprot & PROT_EXEC) ||
	    file_inode(file) == file_inode(rcu_access_pointer(current->mm->exe_file)))
		return check_made_code(flow, file);
	code = sysweir_pin_code(file);
	if (!code)
		return check_made_code(flow, file);
	if (code == ERR_PTR(-ETXTBSY))
		return refuse_code(flow, file, "a library that is open for writing");
	if (IS_ERR(code) && code != ERR_PTR(-EBADMSG))
		return PTR_ERR(code);
	if (IS_ERR(code) || !module_of(flow, code))
		return refuse_code(flow, file,
				   "a library that the policy lacks, or has in another build" REMEDY);
	return (prot & PROT_WRITE) || (flags & MAP_SHARED) ? check_made_code(flow, file) : 0;
}

int sysweir_check_rights(struct vm_area_struct *vma, unsigned long prot)
{
	const struct sysweir_flow *flow = flow_with_modules();

	if (!flow || !(prot & PROT_EXEC) || ((vma->vm_flags & VM_EXEC) && !(prot & PROT_WRITE)))
		return 0;
	return check_made_code(flow, vma->vm_file);
}

static bool has_states(const struct sysweir_flow *flow, const struct sysflow_module *module)
{
	for (u32 i = 0; i < le32_to_cpu(flow->header->state_count); i++) {
		if (sysweir_module_holds(module, le32_to_cpu(sysflow_states(flow->header)[i].site)))
			return true;
	}
	return false;
}

/* Another copy of a module without states gives no call a new origin, and libffi needs one. */
static bool is_bound_elsewhere(const struct sysweir_flow *flow, const struct sysflow_module *module,
			       unsigned long bias)
{
	VMA_ITERATOR(vmi, current->mm, 0);
	unsigned long base = current->sysweir.base;
	struct vm_area_struct *vma;
	unsigned long other;

	if (module == flow->resident && base != SYSWEIR_NO_BASE)
		return bias - le32_to_cpu(module->address) != base;
	if (!has_states(flow, module))
		return false;
	for_each_vma(vmi, vma) {
		if (module_in(flow, vma, &other) == module && other != bias)
			return true;
	}
	return false;
}

/* The caller holds mmap_lock for writing. */
unsigned long sysweir_mmap(struct file *file, unsigned long addr, unsigned long len,
			   unsigned long prot, unsigned long flags, unsigned long pgoff,
			   unsigned long *populate, struct list_head *uf)
{
	const struct sysweir_flow *flow = flow_with_modules();
	struct sysweir_code *code = flow ? sysweir_pinned_code(file) : NULL;
	const struct sysflow_module *module = module_of(flow, code);
	u64 offset = (u64)pgoff << PAGE_SHIFT;
	const struct sysweir_segment *segment = segment_at(code, offset);
	unsigned long code_len;
	int err = 0;

	*populate = 0;
	if (module && !segment)
		err = check_made_code(flow, file);
	else if (module && is_bound_elsewhere(flow, module, flags & MAP_FIXED ?
					      bias_of(segment, offset, addr) : SYSWEIR_NO_BASE))
		err = refuse_code(flow, file, "a library that is mapped already");
	if (err)
		return err;
	if (!module || !segment)
		return do_mmap(file, addr, len, prot, flags, 0, pgoff, populate, uf);

	/* A loader reserves the whole library with the rights of its first segment. */
	code_len = PAGE_ALIGN(segment->offset + segment->size - offset);
	if (len > code_len) {
		addr = do_mmap(file, addr, len, prot & ~PROT_EXEC, flags, 0, pgoff, populate, uf);
		if (IS_ERR_VALUE(addr))
			return addr;
		flags = (flags & ~MAP_FIXED_NOREPLACE) | MAP_FIXED;
		len = code_len;
	}
	addr = do_mmap(file, addr, len, prot, flags, 0, pgoff, populate, uf);
	if (IS_ERR_VALUE(addr))
		return addr;
	err = sysweir_pin_backing_file(vma_lookup(current->mm, addr)->vm_file, code);
	if (err) {
		*populate = 0;
		do_munmap(current->mm, addr, len, uf);
		return err;
	}
	bind(module, bias_of(segment, offset, addr));
	return addr;
}

/* A module does not move, and its code does not grow over bytes that the digest lacks. */
bool sysweir_may_remap(struct vm_area_struct *vma)
{
	const struct sysweir_flow *flow = flow_with_modules();

	if (!flow || !vma->vm_file || !(vma->vm_flags & VM_EXEC))
		return true;
	if (makes_code(flow) && !sysweir_pinned_code(vma->vm_file))
		return true;
	return !refuse_code(flow, vma->vm_file, "a module cannot move or grow");
}
