// SPDX-License-Identifier: GPL-2.0
/*
 * The origin layer's rules for arguments.
 */
#include "signals.h"

#define LOW_HALF	0xffffffffUL

static long arguments[4];

/* It reads none of them. */
static void pass_arguments(void)
{
	call_a(__NR_getpid, arguments[0], arguments[1], arguments[2], arguments[3]);
	progress();
}

static struct outcome passing(struct policy policy, unsigned int layers, int argument, long value)
{
	long old = arguments[argument];
	struct outcome outcome;

	arguments[argument] = value;
	outcome = confined(policy, layers, pass_arguments);
	arguments[argument] = old;
	return outcome;
}

static struct policy with_rule(int argument, uint64_t mask, uint64_t value)
{
	struct policy policy = {};

	add_rule(&policy, then(&policy, START, call_a_site, __NR_getpid), argument, mask, value);
	return policy;
}

TEST(each_argument_is_its_own_register)
{
	for (int i = 0; i < ARRAY_SIZE(arguments); i++) {
		char text[32];

		snprintf(text, sizeof(text), "argument=%d value=0x8 ", i);
		EXPECT_CLEAN(passing(with_rule(i, ~0UL, 7), BOTH, i, 7), 1);
		EXPECT_KILLED(passing(with_rule(i, ~0UL, 7), BOTH, i, 8), 0, text);
	}
}

TEST(only_the_masked_bits_count)
{
	EXPECT_CLEAN(passing(with_rule(0, LOW_HALF, 7), BOTH, 0, 1L << 40 | 7), 1);
	EXPECT_KILLED(passing(with_rule(0, ~0UL, 7), BOTH, 0, 1L << 40 | 7), 0, "layer=origin");
	EXPECT_CLEAN(passing(with_rule(0, 4, 0), BOTH, 0, ~4L), 1);
	EXPECT_KILLED(passing(with_rule(0, 4, 0), BOTH, 0, 4), 0, "layer=origin");
}

TEST(each_argument_meets_one_of_its_rules)
{
	struct policy policy = with_rule(0, ~0UL, 1);

	add_rule(&policy, 0, 0, ~0UL, 2);
	add_rule(&policy, 0, 2, ~0UL, 3);
	add_rule(&policy, 0, 2, ~0UL, 4);
	for (arguments[0] = 1; arguments[0] <= 2; arguments[0]++) {
		EXPECT_CLEAN(passing(policy, BOTH, 2, 3), 1);
		EXPECT_CLEAN(passing(policy, BOTH, 2, 4), 1);
		EXPECT_KILLED(passing(policy, BOTH, 2, 2), 0, "argument=2");
	}
	EXPECT_KILLED(passing(policy, BOTH, 2, 3), 0, "argument=0");
}

TEST(rules_belong_to_origin)
{
	struct policy policy = with_rule(0, ~0UL, 7);
	struct outcome logged;

	EXPECT_KILLED(passing(policy, ORIGIN, 0, 8), 0, "layer=origin");
	EXPECT_CLEAN(passing(policy, FLOW, 0, 8), 1);
	policy.log_layers = ORIGIN;
	logged = passing(policy, BOTH, 0, 8);
	EXPECT_EQ(0, logged.status);
	EXPECT_LINE(logged, "action=log");
}

TEST(good_arguments_do_not_excuse_the_order)
{
	struct policy policy = with_rule(0, ~0UL, 7);

	policy.rows[START] = 0;
	EXPECT_KILLED(passing(policy, BOTH, 0, 7), 0, "layer=flow");
}

static int pipe_ends[2];
static long length_on_restart;

static void feed_and_edit(int signal, siginfo_t *info, void *context)
{
	call_b(__NR_write, pipe_ends[1], (long)"xy", 2, 0);
	SAVED_THIRD_ARGUMENT((ucontext_t *)context) = length_on_restart;
}

static void read_a_byte(void)
{
	char bytes[2];

	progress();
	call_a(__NR_read, pipe_ends[0], (long)bytes, 1, 0);
	progress();
}

static struct outcome restarted(long length)
{
	struct policy policy = {};
	struct child child;

	add_rule(&policy, then(&policy, START, call_a_site, __NR_read), 2, ~0UL, 1);
	then(&policy, then(&policy, HANDLER, call_b_site, __NR_write), restorer_site,
	     __NR_rt_sigreturn);
	length_on_restart = length;
	if (pipe(pipe_ends))
		abort();
	handle_signal(feed_and_edit, SA_RESTART);
	child = start_confined(policy, BOTH, read_a_byte);
	await_call(child.pid, __NR_read);
	kill(child.pid, SIGUSR1);
	return finish_child(child);
}

TEST(restart_is_checked_again)
{
	EXPECT_CLEAN(restarted(1), 2);
	EXPECT_KILLED(restarted(2), 1, "argument=2 value=0x2 ");
}

TEST_HARNESS_MAIN
