// SPDX-License-Identifier: GPL-2.0
/*
 * Manual xfilters, and how the set layer sits beside everything else.
 */
#include <assert.h>
#include <elf.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <time.h>

#include "filters.h"

#define X32_BIT		0x40000000

/* Runs @statements in a child, which ends with status 0 if it gets through them. */
#define IN_CHILD(statements...)					\
	({							\
		struct child child = start_child();		\
								\
		if (!child.pid) {				\
			statements;				\
			leave(0);				\
		}						\
		finish_child(child);				\
	})

static void forbid(const char *letters, int action)
{
	if (install_bitmap(bitmap_without(letters), action))
		_exit(1);
}

static void forbid_number(long nr)
{
	struct bitmap bitmap = bitmap_without("");

	block(&bitmap, nr);
	if (install_bitmap(bitmap, KILL))
		_exit(1);
}

static void step(char letter)
{
	if (!is_refused(letter))
		progress();
}

TEST(needs_no_new_privs_or_cap_sys_admin)
{
	ASSERT_EQ(0, setuid(NOBODY));
	EXPECT_EQ(-EACCES, install_bitmap(bitmap_without("a"), ERRNO));
	EXPECT_FALSE(is_refused('a'));
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	EXPECT_EQ(0, install_bitmap(bitmap_without("a"), ERRNO));
	EXPECT_TRUE(is_refused('a'));
}

static int error_of(const void *bitmap, long size, long action, long flags)
{
	return prctl(PR_SET_XFILTER, bitmap, size, action, flags) ? errno : 0;
}

TEST(bad_arguments_install_nothing)
{
	char all[2 * sizeof(struct bitmap)];

	memset(all, 0xff, sizeof(all));
	EXPECT_EQ(EINVAL, error_of(all, 7, KILL, 0));
	EXPECT_EQ(EINVAL, error_of(all, sizeof(struct bitmap) + 8, KILL, 0));
	EXPECT_EQ(EINVAL, error_of(all, 1L << 32, KILL, 0));
	EXPECT_EQ(EINVAL, error_of(all, 8, 0, 0));
	EXPECT_EQ(EINVAL, error_of(all, 8, KILL + 1, 0));
	EXPECT_EQ(EINVAL, error_of(all, 8, KILL, 2));
	EXPECT_EQ(EFAULT, error_of(NULL, 8, KILL, 0));
	EXPECT_STREQ("none", layers_in_status());
}

TEST(short_bitmap_allows_nothing_past_its_end)
{
	struct bitmap all = bitmap_without("");

	EXPECT_KILLED(IN_CHILD(error_of(&all, 256 / 8, KILL, 0); step('a'); CALL(call_a, 256)), 1,
		      "layer=set");
}

TEST(strictest_wins_in_either_order)
{
	for (int first = LOG; first <= KILL; first++) {
		for (int second = LOG; second <= KILL; second++) {
			int strictest = first > second ? first : second;
			struct outcome outcome =
				IN_CHILD(forbid("a", first); forbid("a", second); step('a'));

			EXPECT_EQ(strictest == KILL ? SIGSYS : 0, WTERMSIG(outcome.status));
			EXPECT_EQ(strictest == LOG, outcome.progress);
			EXPECT_LINE(outcome, "filter=manual");
		}
	}
}

TEST(later_filter_allows_nothing_back)
{
	EXPECT_KILLED(IN_CHILD(forbid("a", KILL); forbid("b", KILL); step('c'); step('a')), 1,
		      "syscall=getppid");
}

static void *forbid_b(void *unused)
{
	forbid("b", ERRNO);
	return (void *)(long)(is_refused('a') && is_refused('b'));
}

TEST(table_is_copied_on_write)
{
	pthread_t thread;
	void *has_both;

	forbid("a", ERRNO);
	EXPECT_STATUS(1, IN_CHILD(leave(!!forbid_b(NULL))));
	ASSERT_EQ(0, pthread_create(&thread, NULL, forbid_b, NULL));
	pthread_join(thread, &has_both);
	EXPECT_NE(NULL, has_both);
	EXPECT_TRUE(is_refused('a'));
	EXPECT_FALSE(is_refused('b'));
}

TEST(beside_seccomp)
{
	ASSERT_EQ(0, install_program(program_without("a", SECCOMP_RET_ERRNO | EPERM)));
	/* A call that seccomp has refused does not run, and so is not judged. */
	EXPECT_STATUS(EPERM, IN_CHILD(forbid("ab", KILL); leave(-CALL(call_a, number_of('a')))));
	EXPECT_KILLED(IN_CHILD(forbid("ab", KILL); step('b')), 0, "syscall=getuid");
}

static void two_steps(void)
{
	step('a');
	step('b');
}

static void wrong_order(void)
{
	step('b');
}

TEST(beside_origin_and_flow)
{
	struct policy policy = {};
	struct outcome outcome;

	then(&policy, then(&policy, START, call_a_site, number_of('a')), call_a_site, number_of('b'));
	forbid("a", ERRNO);
	/* The refused call is still a step. */
	outcome = confined(policy, BOTH, two_steps);
	EXPECT_STATUS(0, outcome);
	EXPECT_EQ(1, outcome.progress);
	EXPECT_KILLED(confined(policy, BOTH, wrong_order), 0, "layer=flow");
}

static void forbid_then_step(void)
{
	struct bitmap bitmap = bitmap_without("a");

	/* A site leaves its last argument in the next register too, where it is a flag. */
	static_assert(LOG == SYSFILTER_FLAG_SPEC_ALLOW, "the flags must be valid");
	call_b(__NR_prctl, PR_SET_XFILTER, (long)&bitmap, sizeof(bitmap), LOG);
	step('a');
}

TEST(binds_a_thread_that_already_has_flow)
{
	struct policy policy = {};
	struct outcome outcome;

	then(&policy, then(&policy, START, call_b_site, __NR_prctl), call_a_site, number_of('a'));
	outcome = confined(policy, BOTH, forbid_then_step);
	EXPECT_STATUS(0, outcome);
	EXPECT_LINE(outcome, "layer=set action=log");
}

static void call_outside_the_table(void)
{
	CALL(call_a, XFILTER_NUMBERS);
}

TEST(flow_does_not_vouch_for_a_number_outside_the_table)
{
	struct policy policy = {};

	then(&policy, START, call_a_site, XFILTER_NUMBERS);
	forbid("", KILL);
	EXPECT_KILLED(confined(policy, BOTH, call_outside_the_table), 0, "layer=set");
}

TEST(status_names_the_layers)
{
	struct policy policy = { .log_layers = BOTH };
	struct encoded encoded;

	add_state(&policy, call_exit_site, __NR_exit_group);
	encoded = encode(&policy);
	EXPECT_STREQ("none", layers_in_status());
	EXPECT_STATUS(0, IN_CHILD(install_bytes(&encoded, encoded.header.size, ORIGIN);
				  leave(!!strcmp("origin", layers_in_status()))));
	forbid("a", KILL);
	EXPECT_STREQ("set", layers_in_status());
	EXPECT_STATUS(0, IN_CHILD(install_bytes(&encoded, encoded.header.size, BOTH);
				  leave(!!strcmp("set origin flow", layers_in_status()))));
}

TEST(number_outside_the_table)
{
	const long numbers[] = { -1, -2, XFILTER_NUMBERS, 1 << 20, INT32_MIN, X32_BIT | __NR_getpid };

	for (int i = 0; i < ARRAY_SIZE(numbers); i++)
		EXPECT_KILLED(IN_CHILD(forbid("", KILL); CALL(call_a, numbers[i])), 0, "layer=set");
	/* The kernel ignores the upper half. */
	EXPECT_KILLED(IN_CHILD(forbid("a", KILL); CALL(call_a, 1L << 32 | number_of('a'))), 0,
		      "syscall=getppid");
}

#ifdef __x86_64__
TEST(other_entries)
{
	time_t (*vsyscall_time)(time_t *) = (void *)0xffffffffff600400;

	EXPECT_KILLED(IN_CHILD(forbid("", KILL); call_int80()), 0, "syscall=compat:20");
	EXPECT_STATUS(ENOSYS, IN_CHILD(forbid("", ERRNO); leave(-call_int80())));
	EXPECT_CLEAN(IN_CHILD(forbid("a", KILL); vsyscall_time(NULL)), 0);
	EXPECT_KILLED(IN_CHILD(forbid_number(__NR_time); vsyscall_time(NULL)), 0, "syscall=time");
	EXPECT_KILLED(IN_CHILD(forbid_number(__NR_uretprobe); CALL(call_a, __NR_uretprobe)), 0,
		      "layer=set");
}
#endif

static void read_clock_both_ways(void)
{
	struct timespec now;

	forbid_number(__NR_clock_gettime);
	if (!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now))
		progress();
	CALL(call_a, __NR_clock_gettime);
}

TEST(only_the_vdso_may_make_its_calls)
{
	EXPECT_KILLED(IN_CHILD(read_clock_both_ways()), 1, "syscall=clock_gettime");
}

TEST(only_the_kernel_may_restart_a_call)
{
	struct timespec second = { .tv_sec = 1 };
	struct child child = start_child();

	if (!child.pid) {
		forbid_number(__NR_restart_syscall);
		progress();
		if (!nanosleep(&second, NULL))
			progress();
		leave(CALL(call_a, __NR_restart_syscall));
	}
	while (!progress_so_far())
		usleep(1000);
	usleep(200000);
	kill(child.pid, SIGSTOP);
	waitpid(child.pid, NULL, WUNTRACED);
	kill(child.pid, SIGCONT);
	EXPECT_KILLED(finish_child(child), 2, "syscall=restart_syscall");
}

static void change_number(pid_t tracee, int nr)
{
#ifdef __x86_64__
	ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, orig_rax), (long)nr);
#else
	ptrace(PTRACE_SETREGSET, tracee, NT_ARM_SYSTEM_CALL, &(struct iovec){ &nr, sizeof(nr) });
#endif
}

/* The child may not call "a". It issues @letter, and its tracer makes that @nr. */
static struct outcome with_call_changed(char letter, int nr)
{
	struct child child = start_child();

	if (!child.pid) {
		forbid("a", KILL);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		call_a(__NR_kill, getpid(), SIGSTOP, 0, 0);
		CALL(call_a, number_of(letter));
		leave(0);
	}
	waitpid(child.pid, NULL, 0);
	ptrace(PTRACE_SYSCALL, child.pid, 0, 0);
	waitpid(child.pid, NULL, 0);
	change_number(child.pid, nr);
	ptrace(PTRACE_DETACH, child.pid, 0, 0);
	return finish_child(child);
}

TEST(judges_the_call_that_a_tracer_leaves)
{
	EXPECT_KILLED(with_call_changed('b', number_of('a')), 0, "syscall=getppid");
	EXPECT_CLEAN(with_call_changed('a', number_of('b')), 0);
	EXPECT_CLEAN(with_call_changed('a', -1), 0);
}

TEST_HARNESS_MAIN
