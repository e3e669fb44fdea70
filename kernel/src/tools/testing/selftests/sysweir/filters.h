/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Builds filters of both types by hand.
 *
 * Each allows everything but some harmless calls, which tests name by letter.
 */
#ifndef SYSWEIR_TEST_FILTERS_H
#define SYSWEIR_TEST_FILTERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "common.h"

#define XFILTER		SYSFILTER_TYPE_XFILTER
#define SECCOMP		SYSFILTER_TYPE_SECCOMP
#define LOG		XFILTER_ACTION_LOG
#define ERRNO		XFILTER_ACTION_ERRNO
#define KILL		XFILTER_ACTION_KILL
#define NOBODY		65534
#define LETTERS		"abcdefg"

static inline long number_of(char letter)
{
	static const long numbers[] = {
		__NR_getppid, __NR_getuid, __NR_geteuid, __NR_getgid, __NR_getegid,
		__NR_getpgid, __NR_getsid,
	};

	return numbers[letter - 'a'];
}

static inline bool is_refused(char letter)
{
	return CALL(call_a, number_of(letter)) == -ENOSYS;
}

struct bitmap {
	uint8_t bytes[XFILTER_NUMBERS / 8];
};

static inline void block(struct bitmap *bitmap, long nr)
{
	bitmap->bytes[nr / 8] &= ~(1 << nr % 8);
}

static inline struct bitmap bitmap_without(const char *letters)
{
	struct bitmap bitmap;

	memset(&bitmap, 0xff, sizeof(bitmap));
	for (; *letters; letters++)
		block(&bitmap, number_of(*letters));
	return bitmap;
}

static inline int install_bitmap(struct bitmap bitmap, long action)
{
	return prctl(PR_SET_XFILTER, &bitmap, sizeof(bitmap), action, 0L) ? -errno : 0;
}

#define LOAD(field)	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(k)	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, k, 0, 1)
#define RETURN(k)	BPF_STMT(BPF_RET | BPF_K, k)

struct program {
	unsigned short length;
	struct sock_filter code[2 * sizeof(LETTERS)];
};

static inline struct program program_without(const char *letters, uint32_t result)
{
	struct program out = { 1, { LOAD(nr) } };

	for (; *letters; letters++) {
		out.code[out.length++] = (struct sock_filter)SKIP_UNLESS(number_of(*letters));
		out.code[out.length++] = (struct sock_filter)RETURN(result);
	}
	out.code[out.length++] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	return out;
}

static inline int install_program(struct program bpf)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ bpf.length, bpf.code });
}

static inline uint32_t result_for(int action)
{
	return action == LOG ? SECCOMP_RET_LOG :
	       action == ERRNO ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_KILL_PROCESS;
}

struct section {
	struct sysfilter_header header;
	union {
		struct sysfilter_record first;
		char rest[2048];
	};
};

static inline void add_record(struct section *section, int type, int action, const void *contents,
			      size_t size)
{
	struct sysfilter_record record = { .type = type, .size = size, .action = action };
	struct sysfilter_header *header = &section->header;

	header->magic = SYSFILTER_MAGIC;
	header->version = SYSFILTER_VERSION;
	header->header_size = sizeof(*header);
	header->arch = TEST_AUDIT_ARCH;
	header->size = header->size ?: sizeof(*header);
	memcpy(mempcpy((char *)section + header->size, &record, sizeof(record)), contents, size);
	header->size += sizeof(record) + size;
	header->record_count++;
	seal(section, header->size);
}

static inline void add_filter(struct section *section, int type, const char *letters, int action)
{
	struct program bpf = program_without(letters, result_for(action));
	struct bitmap bitmap = bitmap_without(letters);

	if (type == XFILTER)
		add_record(section, type, action, &bitmap, sizeof(bitmap));
	else
		add_record(section, type, 0, bpf.code, bpf.length * sizeof(*bpf.code));
}

static inline struct section filter(int type, const char *letters, int action)
{
	struct section section = {};

	add_filter(&section, type, letters, action);
	return section;
}

/* What /proc says of the calling thread. */
static inline const char *layers_in_status(void)
{
	static char layers[64];
	FILE *status = fopen("/proc/thread-self/status", "re");
	char line[256];

	layers[0] = '\0';
	while (fgets(line, sizeof(line), status))
		sscanf(line, "Sysweir:\t%63[^\n]", layers);
	fclose(status);
	return layers;
}

#endif /* SYSWEIR_TEST_FILTERS_H */
