/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs a function in a confined child, and says how that ended.
 */
#ifndef SYSWEIR_TEST_COMMON_H
#define SYSWEIR_TEST_COMMON_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../kselftest_harness.h"
#include "policy.h"

#define CALL(site, nr)	site(nr, 0, 0, 0, 0)

struct outcome {
	int status;
	/* Sysweir's lines in the kernel's log: how many, and the first. */
	int lines;
	char line[512];
	/* How often the child called progress(). */
	int progress;
};

struct child {
	pid_t pid;
	int log;
};

static int *shared_progress;
/* For a child that may not ask. */
static pid_t confined_pid;

static inline void progress(void)
{
	__atomic_add_fetch(shared_progress, 1, __ATOMIC_SEQ_CST);
}

static inline int progress_so_far(void)
{
	return __atomic_load_n(shared_progress, __ATOMIC_SEQ_CST);
}

static inline _Noreturn void leave(int status)
{
	call_exit(__NR_exit_group, status, 0, 0, 0);
	__builtin_trap();
}

static inline long install_bytes(const void *bytes, size_t size, unsigned int layers)
{
	return call_c(__NR_syscall_sequence, (long)bytes, size, base(), layers);
}

/* Like fork(), with the log watched from here on. */
static inline struct child start_child(void)
{
	struct child child = { .log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC) };

	shared_progress = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (child.log < 0 || lseek(child.log, 0, SEEK_END) < 0 || shared_progress == MAP_FAILED)
		abort();
	child.pid = fork();
	if (child.pid < 0)
		abort();
	return child;
}

static inline struct outcome finish_child(struct child child)
{
	struct outcome outcome = {};
	char record[1024];
	ssize_t size;

	if (waitpid(child.pid, &outcome.status, 0) != child.pid)
		abort();
	while ((size = read(child.log, record, sizeof(record) - 1)) > 0) {
		record[size] = '\0';
		if (strstr(record, ";sysweir: ") && !outcome.lines++)
			snprintf(outcome.line, sizeof(outcome.line), "%s", strchr(record, ';') + 1);
	}
	close(child.log);
	outcome.progress = progress_so_far();
	return outcome;
}

/* Any state may end the child through leave(). */
static inline struct child start_confined(struct policy policy, unsigned int layers,
					  void (*body)(void))
{
	int end = add_state(&policy, call_exit_site, __NR_exit_group);
	struct encoded encoded;
	struct child child;

	for (int row = 0; row < ROW_COUNT; row++)
		allow(&policy, row, end);
	encoded = encode(&policy);

	child = start_child();
	if (child.pid)
		return child;
	confined_pid = getpid();
	if (install_bytes(&encoded, encoded.header.size, layers))
		_exit(1);
	body();
	leave(0);
}

static inline struct outcome confined(struct policy policy, unsigned int layers, void (*body)(void))
{
	return finish_child(start_confined(policy, layers, body));
}

#define EXPECT_STATUS(expected, outcome)	EXPECT_EQ((expected) << 8, (outcome).status)

#define EXPECT_LINE(outcome, text)					\
	do {								\
		const char *found = strstr((outcome).line, text);	\
									\
		EXPECT_NE(NULL, found)					\
			TH_LOG("the line was: %s", (outcome).line);	\
	} while (0)

#define EXPECT_CLEAN(result, steps)				\
	do {							\
		struct outcome clean = (result);		\
								\
		EXPECT_EQ(0, clean.status);			\
		EXPECT_EQ(steps, clean.progress);		\
		EXPECT_STREQ("", clean.line);			\
	} while (0)

/* Died of SIGSYS after @steps calls of progress(), with one line that holds @text. */
#define EXPECT_KILLED(result, steps, text)			\
	do {							\
		struct outcome killed = (result);		\
								\
		EXPECT_EQ(SIGSYS, WTERMSIG(killed.status));	\
		EXPECT_EQ(steps, killed.progress);		\
		EXPECT_EQ(1, killed.lines);			\
		EXPECT_LINE(killed, text);			\
	} while (0)

#endif /* SYSWEIR_TEST_COMMON_H */
