// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: the files that a thread and its descendants may execute.
 *
 * A file is known by its inode, so no link, mount or change of root passes
 * another for it. Nobody can write to it while it is listed, or it could be
 * given the contents and the signature of another program.
 */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <uapi/linux/sysweir.h>

#include "lsm.h"
#include "report.h"
#include "runs.h"

struct sysweir_runs {
	refcount_t usage;
	u32 depth, count;
	/* A file must be in that list too. */
	struct sysweir_runs *earlier;
	struct {
		struct file *file;
		bool as_interpreter;
	} entries[];
};

struct sysweir_runs *sysweir_runs_get(struct sysweir_runs *runs)
{
	if (runs)
		refcount_inc(&runs->usage);
	return runs;
}

void sysweir_runs_put(struct sysweir_runs *runs)
{
	while (runs && refcount_dec_and_test(&runs->usage)) {
		struct sysweir_runs *earlier = runs->earlier;

		for (u32 i = 0; i < runs->count; i++) {
			allow_write_access(runs->entries[i].file);
			fput(runs->entries[i].file);
		}
		kvfree(runs);
		runs = earlier;
	}
}

static int add_entry(struct sysweir_runs *runs, const struct sysweir_run __user *from)
{
	struct file *file __free(fput) = NULL;
	struct sysweir_run run;
	int err;

	if (copy_from_user(&run, from, sizeof(run)))
		return -EFAULT;
	if (run.flags & ~SYSWEIR_RUN_AS_INTERPRETER)
		return -EINVAL;
	file = fget_raw(run.fd);
	if (!file)
		return -EBADF;
	/* Only who could keep writers out by executing it may do so here. */
	if (!S_ISREG(file_inode(file)->i_mode) || path_noexec(&file->f_path))
		return -EACCES;
	err = file_permission(file, MAY_EXEC) ?: deny_write_access(file);
	if (err)
		return err;
	runs->entries[runs->count].as_interpreter = run.flags;
	runs->entries[runs->count++].file = no_free_ptr(file);
	return 0;
}

/**
 * sysweir_set_runs() - limit what may be executed: prctl(PR_SET_RUNS)
 * @files: All that the calling thread, and all that it starts, may execute.
 * @count: Their number, which may be zero.
 *
 * Any other exec fails with %EACCES, and is logged. The interpreter of a script
 * and the loader of a dynamic program must be listed too. A later list can only
 * take away.
 *
 * Return: 0, or
 *
 * - %EACCES: the thread has neither no_new_privs nor %CAP_SYS_ADMIN, or may not
 *   execute one of the files;
 * - %E2BIG: past %SYSWEIR_MAX_RUNS or %SYSWEIR_MAX_RUN_LISTS;
 * - %ETXTBSY: one is open for writing;
 * - %EINVAL, %EBADF, %EFAULT or %ENOMEM.
 */
long sysweir_set_runs(const struct sysweir_run __user *files, unsigned long count)
{
	struct sysweir_blob *blob = sysweir_blob(current);
	u32 depth = blob->runs ? blob->runs->depth + 1 : 1;
	struct sysweir_runs *runs;
	int err = 0;

	if (!sysweir_may_confine_children())
		return -EACCES;
	if (count > SYSWEIR_MAX_RUNS || depth > SYSWEIR_MAX_RUN_LISTS)
		return -E2BIG;
	runs = kvzalloc(struct_size(runs, entries, count), GFP_KERNEL_ACCOUNT);
	if (!runs)
		return -ENOMEM;
	refcount_set(&runs->usage, 1);
	runs->depth = depth;
	while (!err && runs->count < count)
		err = add_entry(runs, &files[runs->count]);
	if (err) {
		sysweir_runs_put(runs);
		return err;
	}
	runs->earlier = blob->runs;
	blob->runs = runs;
	return 0;
}

static bool lists(const struct sysweir_runs *runs, struct file *file, bool as_interpreter)
{
	for (u32 i = 0; i < runs->count; i++) {
		if (file_inode(runs->entries[i].file) == file_inode(file) &&
		    (as_interpreter || !runs->entries[i].as_interpreter))
			return true;
	}
	return false;
}

int sysweir_may_run(struct file *file, bool as_interpreter)
{
	for (struct sysweir_runs *runs = sysweir_blob(current)->runs; runs; runs = runs->earlier) {
		if (!lists(runs, file, as_interpreter))
			return sysweir_refuse_file(file, "not among the programs that it may run");
	}
	return 0;
}
