// SPDX-License-Identifier: GPL-2.0
/*
 * The origin layer: which instruction may make which call.
 */
#include <sys/prctl.h>
#include <time.h>

#include "common.h"

static long number;

static struct policy a_may_make(long nr)
{
	struct policy policy = {};

	then(&policy, START, call_a_site, nr);
	return policy;
}

static void from_a(void)
{
	CALL(call_a, number);
	progress();
}

static void from_b(void)
{
	CALL(call_b, number);
	progress();
}

TEST(allowed_call_runs)
{
	number = __NR_getpid;
	EXPECT_CLEAN(confined(a_may_make(__NR_getpid), BOTH, from_a), 1);
}

TEST(other_number_dies)
{
	number = __NR_getuid;
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "layer=origin");
}

TEST(other_site_dies)
{
	number = __NR_getpid;
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_b), 0, "layer=origin");
}

static syscall_fn mapped_copy;

static void from_mapped_copy(void)
{
	CALL(mapped_copy, __NR_getpid);
	progress();
}

TEST(mapped_instruction_dies)
{
	size_t size = call_a_end - (const char *)call_a;
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, page);
	memcpy(page, call_a, size);
	ASSERT_EQ(0, mprotect(page, size, PROT_READ | PROT_EXEC));
	mapped_copy = (syscall_fn)page;
	EXPECT_EQ(getpid(), CALL(mapped_copy, __NR_getpid));
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_mapped_copy), 0, "layer=origin");
}

static int pipe_ends[2];

static void write_to_pipe(void)
{
	call_a(__NR_write, pipe_ends[1], (long)"x", 1, 0);
}

TEST(refused_call_does_not_run)
{
	char byte;

	ASSERT_EQ(0, pipe2(pipe_ends, O_NONBLOCK));
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, write_to_pipe), 0, "syscall=write");
	EXPECT_EQ(-1, read(pipe_ends[0], &byte, 1));
	EXPECT_CLEAN(confined(a_may_make(__NR_write), BOTH, write_to_pipe), 0);
	EXPECT_EQ(1, read(pipe_ends[0], &byte, 1));
}

TEST(numbers_outside_the_table)
{
	static const long numbers[] = { -1, -4096, 599, 601, 100000, INT32_MAX, INT32_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		number = numbers[i];
		EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "layer=origin");
	}
	number = -1;
	EXPECT_CLEAN(confined(a_may_make(-1), BOTH, from_a), 1);
}

TEST(only_the_low_half_of_a_number_counts)
{
	number = 1L << 32 | __NR_getpid;
	EXPECT_CLEAN(confined(a_may_make(__NR_getpid), BOTH, from_a), 1);
}

TEST(open_site_takes_any_number_but_opens_no_other)
{
	number = __NR_getuid;
	EXPECT_CLEAN(confined(a_may_make(ANY_NUMBER), BOTH, from_a), 1);
	EXPECT_KILLED(confined(a_may_make(ANY_NUMBER), BOTH, from_b), 0, "layer=origin");
}

static struct policy range_may_make_any(const char *begin, const char *end)
{
	struct policy policy = {};
	int range = then(&policy, START, begin, ANY_NUMBER);

	policy.states[range].flags |= SYSFLOW_STATE_RANGE;
	policy.states[range].nr = end - begin;
	return policy;
}

TEST(range_opens_its_instructions_and_no_other)
{
	const char *site = call_a_site;

	number = __NR_getuid;
	EXPECT_CLEAN(confined(range_may_make_any(site - 4, site + 1), BOTH, from_a), 1);
	EXPECT_KILLED(confined(range_may_make_any(site - 4, site), BOTH, from_a), 0, "layer=origin");
	EXPECT_KILLED(confined(range_may_make_any(site + 1, site + 4), BOTH, from_a), 0,
		      "layer=origin");
}

static void read_process_clock(void)
{
	struct timespec now;

	/* The vDSO cannot read this clock, and makes the call itself. */
	if (!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now))
		progress();
	from_a();
}

TEST(vdso_fallback_does_not_move_the_state)
{
	number = __NR_getpid;
	EXPECT_CLEAN(confined(a_may_make(__NR_getpid), BOTH, read_process_clock), 2);
}

TEST(vdso_numbers_are_not_free_elsewhere)
{
	number = __NR_clock_gettime;
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "layer=origin");
}

static void on_sigsys(int signal)
{
	progress();
}

TEST(kill_cannot_be_caught_or_blocked)
{
	sigset_t all;

	number = __NR_getuid;
	signal(SIGSYS, on_sigsys);
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "action=kill");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "action=kill");
}

TEST(line_has_every_field_and_escapes_the_name)
{
	struct child child;
	char expected[256];

	number = __NR_getuid;
	ASSERT_EQ(0, prctl(PR_SET_NAME, "a\" b=c\n"));
	child = start_confined(a_may_make(__NR_getpid), BOTH, from_a);
	/* /dev/kmsg escapes our backslashes in turn. */
	snprintf(expected, sizeof(expected),
		 "sysweir: violation layer=origin action=kill pid=%d comm=\"a\\x5cx22\\x5cx20b\\x5cx3dc\\x5cx0a\" syscall=getuid site=0x%x previous=start previous_site=0x0 build_id=none stack=0x",
		 child.pid, relative(call_a_site));
	EXPECT_KILLED(finish_child(child), 0, expected);
	child = start_confined(a_may_make(__NR_getpid), BOTH, from_a);
	EXPECT_KILLED(finish_child(child), 0, " exe=\"/");
}

#ifdef __x86_64__

#define VSYSCALL_TIME		0xffffffffff600400

static void from_int80(void)
{
	call_int80();
	progress();
}

TEST(ia32_entry_dies_even_from_a_listed_site)
{
	struct policy policy = {};

	ASSERT_EQ(getpid(), call_int80());
	then(&policy, START, int80_site, IA32_GETPID);
	then(&policy, START, int80_site, ANY_NUMBER);
	EXPECT_KILLED(confined(policy, BOTH, from_int80), 0, "syscall=compat:20");
	EXPECT_KILLED(confined(policy, FLOW, from_int80), 0, "layer=flow");
}

TEST(x32_number_dies_even_if_listed)
{
	number = __X32_SYSCALL_BIT | __NR_getpid;
	EXPECT_KILLED(confined(a_may_make(number), BOTH, from_a), 0, "layer=origin");
	EXPECT_KILLED(confined(a_may_make(ANY_NUMBER), BOTH, from_a), 0, "layer=origin");
	EXPECT_KILLED(confined(a_may_make(ANY_NUMBER), FLOW, from_a), 0, "layer=flow");
}

static void from_vsyscall_page(void)
{
	((long (*)(long *))VSYSCALL_TIME)(NULL);
	progress();
}

TEST(vsyscall_page_dies)
{
	ASSERT_LE(0, ((long (*)(long *))VSYSCALL_TIME)(NULL));
	EXPECT_KILLED(confined(a_may_make(__NR_time), BOTH, from_vsyscall_page), 0, "syscall=time");
}

TEST(uretprobe_is_free_only_from_its_trampoline)
{
	number = __NR_uretprobe;
	EXPECT_KILLED(confined(a_may_make(__NR_getpid), BOTH, from_a), 0, "layer=origin");
}

#endif /* __x86_64__ */

TEST_HARNESS_MAIN
