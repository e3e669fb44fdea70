// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: asks IMA whether it has verified a file's signature.
 *
 * That IMA let an access through says less: its policy may not cover the file,
 * a plain hash may do, and in log mode a failure passes.
 */
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/security.h>

#include "../integrity/ima/ima.h"
#include "signature.h"

static bool mappings_are_appraised(struct file *file)
{
	struct ima_template_desc *template = NULL;
	u32 secid;
	int pcr;

	if (!(ima_policy_flag & IMA_APPRAISE))
		return false;
	security_current_getsecid_subj(&secid);
	return ima_get_action(file_mnt_idmap(file), file_inode(file), current_cred(), secid,
			      MAY_EXEC, MMAP_CHECK, &pcr, &template, NULL, NULL) & IMA_APPRAISE;
}

/**
 * sysweir_mapping_was_verified() - whether a file holds signed code
 * @file: One for which IMA's hook for executable mappings has just run.
 *
 * Return: true if that hook verified the signature, or had done so before.
 */
bool sysweir_mapping_was_verified(struct file *file)
{
	struct inode *inode = file_inode(file), *real = d_real_inode(file_dentry(file));
	struct ima_iint_cache *iint;

	/* A FUSE server may show IMA other bytes than a page fault, also through an overlay. */
	if (real->i_sb->s_iflags & SB_I_IMA_UNVERIFIABLE_SIGNATURE)
		return false;
	/* IMA keeps its answer up to date only under its policy, and when writers close. */
	if (!S_ISREG(inode->i_mode) || !mappings_are_appraised(file) ||
	    inode_is_open_for_write(inode) || inode_is_open_for_write(real))
		return false;
	iint = ima_iint_find(inode);
	if (!iint)
		return false;

	guard(mutex)(&iint->mutex);
	return iint->flags & IMA_SIGNATURE_VERIFIED;
}
