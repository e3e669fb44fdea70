// SPDX-License-Identifier: GPL-2.0
/*
 * The flow layer: the order of calls, in each thread.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "common.h"

/* A, then B, then C. The script is what the child really does. */
static struct policy abc(void)
{
	struct policy policy = {};
	int a = then(&policy, START, call_a_site, __NR_getpid);
	int b = then(&policy, a, call_b_site, __NR_getuid);

	then(&policy, b, call_c_site, __NR_getgid);
	return policy;
}

static const char *script;

/* A small letter makes the same call from another instruction. */
static void play(void)
{
	static const syscall_fn sites[] = { call_a, call_b, call_c };
	static const long numbers[] = { __NR_getpid, __NR_getuid, __NR_getgid };

	for (const char *step = script; *step; step++, progress()) {
		if (*step >= 'a')
			CALL(call_exit, numbers[*step - 'a']);
		else
			CALL(sites[*step - 'A'], numbers[*step - 'A']);
	}
}

static struct outcome played(const char *steps, unsigned int layers, unsigned int log_layers)
{
	struct policy policy = abc();

	script = steps;
	policy.log_layers = log_layers;
	return confined(policy, layers, play);
}

TEST(in_order)
{
	EXPECT_CLEAN(played("ABC", BOTH, 0), 3);
}

TEST(out_of_order)
{
	char expected[128];

	EXPECT_KILLED(played("B", BOTH, 0), 0, "previous=start");
	EXPECT_KILLED(played("AA", BOTH, 0), 1, "layer=flow");
	EXPECT_KILLED(played("ABA", BOTH, 0), 2, "layer=flow");
	snprintf(expected, sizeof(expected),
		 "syscall=getgid site=0x%x previous=getpid previous_site=0x%x",
		 relative(call_c_site), relative(call_a_site));
	EXPECT_KILLED(played("AC", BOTH, 0), 1, expected);
}

TEST(origin_alone_ignores_the_order)
{
	EXPECT_CLEAN(played("CBAA", ORIGIN, 0), 4);
	EXPECT_KILLED(played("Ab", ORIGIN, 0), 1, "layer=origin");
}

TEST(flow_alone_ignores_the_instruction)
{
	EXPECT_CLEAN(played("aBc", FLOW, 0), 3);
	EXPECT_KILLED(played("ac", FLOW, 0), 1, "layer=flow");
	EXPECT_KILLED(played("aC", FLOW, 0), 1, "layer=flow");
}

TEST(each_layer_has_its_own_action)
{
	struct outcome outcome = played("AC", BOTH, FLOW);

	EXPECT_EQ(0, outcome.status);
	EXPECT_EQ(1, outcome.lines);
	EXPECT_LINE(outcome, "layer=flow action=log");
	EXPECT_KILLED(played("Ab", BOTH, FLOW), 1, "layer=origin action=kill");

	outcome = played("AbC", BOTH, ORIGIN);
	EXPECT_EQ(0, outcome.status);
	EXPECT_EQ(1, outcome.lines);
	EXPECT_LINE(outcome, "layer=origin action=log");

	/* Logging origin does not let an unknown instruction past flow. */
	outcome = played("Ac", BOTH, ORIGIN);
	EXPECT_EQ(SIGSYS, WTERMSIG(outcome.status));
	EXPECT_EQ(1, outcome.progress);
}

TEST(call_refused_by_seccomp_is_a_step)
{
	struct sock_filter refuse_getuid[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_getuid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(refuse_getuid), refuse_getuid };

	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	EXPECT_CLEAN(played("ABC", BOTH, 0), 3);
	EXPECT_KILLED(played("B", BOTH, 0), 0, "layer=flow");
}

static void play_and_spin(void)
{
	play();
	for (;;)
		;
}

static int thread_count, awaited_steps;

/* The threads play the script. Then the first one makes call A itself. */
static void with_threads(void)
{
	static _Alignas(16) char stacks[4][16384];

	for (int i = 0; i < thread_count; i++)
		start_thread(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, stacks[i] + sizeof(stacks[i]),
			     play_and_spin);
	while (progress_so_far() < awaited_steps)
		;
	CALL(call_a, __NR_getpid);
}

static struct outcome threads_played(int threads, const char *steps)
{
	struct policy policy = abc();
	int clone = then(&policy, START, start_thread_site, __NR_clone);

	/* Only by way of clone, to show that a thread starts from that state. */
	policy.rows[clone] = policy.rows[START];
	policy.rows[START] = 1ULL << clone;
	script = steps;
	thread_count = threads;
	awaited_steps = threads * strlen(steps);
	return confined(policy, BOTH, with_threads);
}

TEST(each_thread_has_its_own_state)
{
	EXPECT_CLEAN(threads_played(4, "ABC"), 12);
}

TEST(second_thread_out_of_order_ends_the_process)
{
	EXPECT_KILLED(threads_played(1, "AC"), 1, "layer=flow");
}

TEST(many_threads_violating_log_one_line)
{
	for (int round = 0; round < 10; round++)
		EXPECT_KILLED(threads_played(4, "B"), 0, "previous=clone");
}

static void fork_and_play(void)
{
	int status;

	if (!call_c(__NR_clone, SIGCHLD, 0, 0, 0)) {
		play();
		return;
	}
	call_c(__NR_wait4, -1, (long)&status, 0, 0);
	leave(WTERMSIG(status));
}

TEST(forked_child_is_confined_and_dies_alone)
{
	struct policy policy = abc();
	int fork = then(&policy, START, call_c_site, __NR_clone);
	struct outcome outcome;

	policy.rows[fork] = policy.rows[START];
	then(&policy, fork, call_c_site, __NR_wait4);
	script = "ABC";
	EXPECT_CLEAN(confined(policy, BOTH, fork_and_play), 3);

	script = "AC";
	outcome = confined(policy, BOTH, fork_and_play);
	EXPECT_EQ(SIGSYS, WEXITSTATUS(outcome.status));
	EXPECT_LINE(outcome, "layer=flow");
}

static long blocking_call;
static bool repeats;
static int pipe_ends[2];

static void block(void)
{
	struct timespec delay = { .tv_nsec = 300000000 };
	char byte;

	progress();
	do {
		if (blocking_call == __NR_read)
			call_a(__NR_read, pipe_ends[0], (long)&byte, 1, 0);
		else
			call_a(__NR_nanosleep, (long)&delay, 0, 0, 0);
		progress();
	} while (repeats);
}

static struct outcome stopped_while_blocked(long nr, unsigned int layers)
{
	struct policy policy = {};
	struct child child;

	blocking_call = nr;
	then(&policy, START, call_a_site, nr);
	pipe(pipe_ends);
	child = start_confined(policy, layers, block);
	while (!progress_so_far())
		usleep(1000);
	for (int i = 0; i < 3; i++) {
		usleep(20000);
		kill(child.pid, SIGSTOP);
		waitid(P_PID, child.pid, &(siginfo_t){}, WSTOPPED | WEXITED | WNOWAIT);
		kill(child.pid, SIGCONT);
	}
	write(pipe_ends[1], "xx", 2);
	return finish_child(child);
}

TEST(restarted_call_runs)
{
	EXPECT_CLEAN(stopped_while_blocked(__NR_read, BOTH), 2);
	EXPECT_CLEAN(stopped_while_blocked(__NR_nanosleep, BOTH), 2);
	EXPECT_CLEAN(stopped_while_blocked(__NR_nanosleep, ORIGIN), 2);
}

TEST(restart_allows_no_further_repeat)
{
	repeats = true;
	EXPECT_KILLED(stopped_while_blocked(__NR_read, BOTH), 2, "layer=flow");
}

static void restart_unasked(void)
{
	CALL(call_a, __NR_getpid);
	CALL(call_a, __NR_restart_syscall);
}

TEST(restart_syscall_needs_a_restart)
{
	EXPECT_KILLED(confined(abc(), BOTH, restart_unasked), 0, "syscall=restart_syscall");
}

TEST_HARNESS_MAIN
