/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Signal handlers that return through a known site.
 */
#ifndef SYSWEIR_TEST_SIGNALS_H
#define SYSWEIR_TEST_SIGNALS_H

#include <ucontext.h>

#include "common.h"

#define RESTORER_FLAG	0x04000000

typedef void handler_fn(int, siginfo_t *, void *);

static inline void handle_signal(handler_fn *handler, unsigned long flags)
{
	struct {
		handler_fn *handler;
		unsigned long flags;
		void (*restorer)(void);
		uint64_t mask;
	} action = { handler, SA_SIGINFO | SA_NODEFER | RESTORER_FLAG | flags, restorer };

	if (call_a(__NR_rt_sigaction, SIGUSR1, (long)&action, 0, sizeof(action.mask)))
		abort();
}

static inline void raise_signal(void)
{
	call_a(__NR_kill, confined_pid, SIGUSR1, 0, 0);
}

static inline uint8_t *token_in(ucontext_t *context)
{
#ifdef __x86_64__
	return (uint8_t *)(&context->uc_mcontext.fpregs + 1);
#else
	uint32_t *record = (uint32_t *)context->uc_mcontext.__reserved;

	while (record[0] && record[0] != SYSWEIR_CONTEXT_MAGIC)
		record += record[1] / sizeof(*record);
	return (uint8_t *)&record[2];
#endif
}

/* The number that follows @format's text in a file of /proc, or -1. */
static inline long number_in_proc(pid_t pid, const char *name, const char *format)
{
	char path[64], line[256];
	long number = -1;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	file = fopen(path, "re");
	while (fgets(line, sizeof(line), file))
		sscanf(line, format, &number);
	fclose(file);
	return number;
}

/* Until the process sleeps in that call. */
static inline void await_call(pid_t pid, long nr)
{
	while (number_in_proc(pid, "syscall", "%ld") != nr)
		usleep(1000);
}

#endif /* SYSWEIR_TEST_SIGNALS_H */
