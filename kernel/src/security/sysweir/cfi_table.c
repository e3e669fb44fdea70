// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: gives a program its patch table at exec.
 *
 * The values depend on the task's generic authentication key, which every exec
 * renews, and a short run needs few of them. So the pages that hold only the
 * table become a mapping of ours, which fills each when it is first read. The
 * table's ends share their pages with the file's bytes, and are written at once
 * to the process's own copies. Its code stays shared, and the table read-only.
 */
#include <linux/cpufeature.h>
#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/random.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "cfi.h"
#include "flow.h"

#define WORDS_PER_PAGE	(PAGE_SIZE / sizeof(u32))

DEFINE_STATIC_KEY_FALSE(sysweir_cfi_used);

/* The bytes of the table that come before its first whole page. */
static size_t head_size(const struct sysweir_cfi *cfi)
{
	return min(sfp_table_size(cfi->flow->sfp.header), offset_in_page(-cfi->table));
}

/* What can be refused, or allocated, before the exec is final. */
struct sysweir_cfi *sysweir_cfi_create(struct sysweir_flow *flow, unsigned long table,
				       const char **why)
{
	struct sysweir_cfi *cfi;

	if (!system_supports_generic_auth())
		return ERR_PTR(refuse(why, -EOPNOTSUPP,
				      "cfi needs a CPU with pointer authentication"));
	cfi = kvmalloc(struct_size(cfi, anchors, flow->sfp.anchor_count), GFP_KERNEL_ACCOUNT);
	if (!cfi)
		return ERR_PTR(-ENOMEM);
	cfi->flow = flow;
	cfi->table = table;
	cfi->page_count = (sfp_table_size(flow->sfp.header) - head_size(cfi)) / PAGE_SIZE;
	cfi->pages = kvcalloc(cfi->page_count, sizeof(*cfi->pages), GFP_KERNEL_ACCOUNT);
	if (!cfi->pages) {
		kvfree(cfi);
		return ERR_PTR(-ENOMEM);
	}

	refcount_set(&cfi->usage, 1);
	sysweir_flow_get(flow);
	cfi->link_keys[0] = get_random_u16() | 1;
	cfi->link_keys[1] = get_random_u16() | 1;
	cfi->handler_key = get_random_u32() | 1;
	/* Also if it seems on: another exec may be half way through the patching. */
	static_branch_enable(&sysweir_cfi_used);
	return cfi;
}

void sysweir_cfi_free(struct sysweir_cfi *cfi)
{
	for (unsigned long i = 0; i < cfi->page_count; i++) {
		if (cfi->pages[i])
			put_page(cfi->pages[i]);
	}
	kvfree(cfi->pages);
	sysweir_flow_put(cfi->flow);
	kvfree(cfi);
}

static struct page *fill_page(struct sysweir_cfi *cfi, pgoff_t index)
{
	u32 first = head_size(cfi) / sizeof(u32) + index * WORDS_PER_PAGE;
	struct page *page = alloc_page(GFP_KERNEL_ACCOUNT), *earlier;

	if (!page)
		return NULL;
	if (sysweir_cfi_compute_table(cfi, page_address(page), first, WORDS_PER_PAGE)) {
		put_page(page);
		return NULL;
	}
	/* Another thread or a child may have been faster. */
	earlier = cmpxchg(&cfi->pages[index], NULL, page);
	if (earlier)
		put_page(page);
	return earlier ?: page;
}

static vm_fault_t table_fault(struct vm_fault *vmf)
{
	struct sysweir_cfi *cfi = vmf->vma->vm_private_data;

	if (vmf->pgoff >= cfi->page_count)
		return VM_FAULT_SIGBUS;
	/* Pairs with the cmpxchg() in fill_page(). */
	vmf->page = smp_load_acquire(&cfi->pages[vmf->pgoff]) ?: fill_page(cfi, vmf->pgoff);
	if (!vmf->page)
		return VM_FAULT_OOM;
	get_page(vmf->page);
	return 0;
}

static void table_open(struct vm_area_struct *vma)
{
	sysweir_cfi_get(vma->vm_private_data);
}

static void table_close(struct vm_area_struct *vma)
{
	sysweir_cfi_put(vma->vm_private_data);
}

static const struct vm_operations_struct table_ops = {
	.open = table_open,
	.close = table_close,
	.fault = table_fault,
};

/* In place of the file's zeroes. Without VM_MAYWRITE not even mprotect() opens it. */
static int map_pages(struct sysweir_cfi *cfi, unsigned long address)
{
	size_t size = cfi->page_count * PAGE_SIZE;
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	int err;

	if (!size)
		return 0;
	vma = vm_area_alloc(mm);
	if (!vma)
		return -ENOMEM;
	vma->vm_start = address;
	vma->vm_end = address + size;
	vm_flags_init(vma, VM_READ | VM_MAYREAD | VM_DONTEXPAND);
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);
	vma->vm_ops = &table_ops;
	vma->vm_private_data = cfi;

	mmap_write_lock(mm);
	err = do_munmap(mm, address, size, NULL) ?: insert_vm_struct(mm, vma);
	if (err) {
		vm_area_free(vma);
	} else {
		table_open(vma);
		vm_stat_account(mm, vma->vm_flags, cfi->page_count);
	}
	mmap_write_unlock(mm);
	return err;
}

/* Nothing but the loader has mapped anything yet, so every page is private. */
static int write_part(const struct sysweir_cfi *cfi, unsigned long table, size_t begin, size_t end)
{
	u32 *words __free(kfree) = kmalloc(end - begin, GFP_KERNEL);
	int size = end - begin;

	if (!size)
		return 0;
	if (!words || sysweir_cfi_compute_table(cfi, words, begin / sizeof(u32), size / sizeof(u32)))
		return -ENOMEM;
	if (access_remote_vm(current->mm, table + begin, words, size, FOLL_WRITE | FOLL_FORCE) != size)
		return -EFAULT;
	return 0;
}

/*
 * Confine the current task, which has its policy, its new key and its first
 * registers. Takes over the reference.
 */
int sysweir_cfi_install(struct sysweir_cfi *cfi)
{
	size_t head = head_size(cfi), tail = head + cfi->page_count * PAGE_SIZE;
	struct sysweir_task *task = &current->sysweir;
	unsigned long table = task->base + cfi->table;

	cfi->key[0] = current->thread.keys_user.apga.lo;
	cfi->key[1] = current->thread.keys_user.apga.hi;
	task->cfi = cfi;
	task->link = (struct sysweir_link){};
	sysweir_cfi_compute_anchors(cfi);
	sysweir_cfi_start(current_pt_regs());
	return map_pages(cfi, table + head) ?: write_part(cfi, table, 0, head) ?:
	       write_part(cfi, table, tail, sfp_table_size(cfi->flow->sfp.header));
}
