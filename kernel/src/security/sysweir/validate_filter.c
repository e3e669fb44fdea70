// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sysweir: validation of a .filter section. The instructions of a program are
 * left to the BPF checker.
 */
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/stddef.h>
#include <uapi/linux/filter.h>

#include "validate.h"

static_assert(sizeof(struct sysfilter_header) == 32);
static_assert(offsetof(struct sysfilter_header, record_count) == sizeof(struct sysweir_envelope));
static_assert(sizeof(struct sysfilter_record) == 16);

const struct sysweir_format sysfilter_format = {
	.magic = SYSFILTER_MAGIC,
	.version = SYSFILTER_VERSION,
	.header_size = sizeof(struct sysfilter_header),
	.max_size = SYSFILTER_MAX_SIZE,
};

bool xfilter_is_valid(u64 size, u64 action)
{
	return size % 8 == 0 && size <= XFILTER_NUMBERS / 8 &&
	       action >= XFILTER_ACTION_LOG && action <= XFILTER_ACTION_KILL;
}

static int check_record(const struct sysfilter_record *record, const char **why)
{
	u32 size = le32_to_cpu(record->size);

	if (le32_to_cpu(record->flags) & ~(SYSFILTER_FLAG_SPEC_ALLOW | SYSFILTER_FLAG_DENIAL))
		return refuse(why, -EOPNOTSUPP, "unknown flag in a filter");

	switch (le32_to_cpu(record->type)) {
	case SYSFILTER_TYPE_XFILTER:
		if (!xfilter_is_valid(size, le32_to_cpu(record->action)))
			return refuse(why, -EBADMSG, "an xfilter's size or action is bad");
		return 0;
	case SYSFILTER_TYPE_SECCOMP:
		if (!size || size % sizeof(struct sock_filter) || record->action)
			return refuse(why, -EBADMSG, "a program's size or action is bad");
		if (size / sizeof(struct sock_filter) > BPF_MAXINSNS)
			return refuse(why, -EFBIG, "a program is longer than the limit");
		return 0;
	default:
		return refuse(why, -EOPNOTSUPP, "unknown type of filter");
	}
}

static int check_records(const struct sysfilter_header *header, size_t size, const char **why)
{
	const struct sysfilter_record *record = sysfilter_first(header);
	u32 count = le32_to_cpu(header->record_count);
	size_t left = size - sizeof(*header);

	if (!count)
		return refuse(why, -EBADMSG, "no filter in the section");
	if (count > SYSFILTER_MAX_RECORDS)
		return refuse(why, -EFBIG, "more filters than the limit");

	for (; count; count--, record = sysfilter_next(record)) {
		int err;

		if (left < sizeof(*record) || le32_to_cpu(record->size) > left - sizeof(*record))
			return refuse(why, -EBADMSG, "a filter runs past the section");
		err = check_record(record, why);
		if (err)
			return err;
		left -= sizeof(*record) + le32_to_cpu(record->size);
	}
	return left ? refuse(why, -EBADMSG, "bytes after the last filter") : 0;
}

/* Like sysflow_validate(), with the same errors. */
int sysfilter_validate(const struct sysfilter_header *header, size_t size, u32 arch,
		       const char **why)
{
	return sysweir_check_size(size, &sysfilter_format, why) ?:
	       sysweir_check_envelope(header, size, &sysfilter_format, arch, why) ?:
	       check_records(header, size, why);
}
