// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: of all disks, only the verified root supplies code.
 *
 * IMA appraises a file once. Root could then change its blocks, through the whole
 * disk or through another device-mapper table, and have them read again.
 */
#include <linux/dm-ioctl.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/moduleparam.h>

#include "pin.h"
#include "report.h"

static bool pin_root __ro_after_init;
module_param(pin_root, bool, 0444);
MODULE_PARM_DESC(pin_root, "Take code from no disk but the first that supplies any");

static dev_t pinned;

/* @file is about to be executed, or mapped to that end. It may be NULL. */
int sysweir_check_pinned_root(struct file *file)
{
	const struct super_block *sb = file ? file_inode(file)->i_sb : NULL;

	if (!pin_root || !sb || !(sb->s_bdev || sb->s_stack_depth))
		return 0;
	if (sb->s_bdev && !READ_ONCE(pinned))
		cmpxchg(&pinned, 0, sb->s_dev);
	if (sb->s_dev == READ_ONCE(pinned))
		return 0;
	return sysweir_refuse_file(file, "code from another file system than the root");
}

/* The device mapper looks at a command's type and number alone. */
int sysweir_check_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	if (!READ_ONCE(pinned) || _IOC_TYPE(cmd) != DM_IOCTL || _IOC_NR(cmd) != DM_TABLE_LOAD_CMD ||
	    file_inode(file)->i_rdev != MKDEV(MISC_MAJOR, MAPPER_CTRL_MINOR))
		return 0;
	return sysweir_refuse_file(file, "a device-mapper table, once the root is pinned");
}
