// SPDX-License-Identifier: GPL-2.0
/*
 * The flow layer across signal handlers.
 */
#include <setjmp.h>

#include "signals.h"

static void interrupted(void)
{
	raise_signal();
	progress();
	CALL(call_c, __NR_getgid);
	progress();
}

struct scenario {
	struct policy policy;
	int raise, inside, after, sigreturn;
};

/* kill, then getgid. A handler may call getuid, and then return. */
static struct scenario scenario(void)
{
	struct scenario s = {};

	s.raise = then(&s.policy, START, call_a_site, __NR_kill);
	s.after = then(&s.policy, s.raise, call_c_site, __NR_getgid);
	s.inside = then(&s.policy, HANDLER, call_b_site, __NR_getuid);
	s.sigreturn = then(&s.policy, s.inside, restorer_site, __NR_rt_sigreturn);
	return s;
}

static struct outcome handled(struct scenario s, handler_fn *handler, void (*body)(void))
{
	handle_signal(handler, 0);
	return confined(s.policy, BOTH, body);
}

static void obey(int signal, siginfo_t *info, void *context)
{
	CALL(call_b, __NR_getuid);
	progress();
}

TEST(handler_runs_and_the_state_comes_back)
{
	EXPECT_CLEAN(handled(scenario(), obey, interrupted), 3);
}

static void act_as_if_interrupted(int signal, siginfo_t *info, void *context)
{
	CALL(call_c, __NR_getgid);
}

static void repeat_the_call(int signal, siginfo_t *info, void *context)
{
	obey(signal, info, context);
	obey(signal, info, context);
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
}

TEST(handler_is_checked)
{
	EXPECT_KILLED(handled(scenario(), act_as_if_interrupted, interrupted), 0, "previous=signal");
	EXPECT_KILLED(handled(scenario(), repeat_the_call, interrupted), 1, "layer=flow");
	EXPECT_KILLED(handled(scenario(), do_nothing, interrupted), 0, "syscall=rt_sigreturn");
}

static void act_as_if_handling(void)
{
	raise_signal();
	CALL(call_b, __NR_getuid);
}

TEST(handler_state_ends_with_the_handler)
{
	EXPECT_KILLED(handled(scenario(), obey, act_as_if_handling), 1, "previous=kill");
}

#define DEPTH	300

static void nest(int signal, siginfo_t *info, void *context)
{
	static int depth;

	if (++depth < DEPTH)
		raise_signal();
	obey(signal, info, context);
}

TEST(handlers_nest_deeply)
{
	struct scenario s = scenario();

	allow(&s.policy, HANDLER, s.raise);
	allow(&s.policy, s.raise, s.inside);
	EXPECT_CLEAN(handled(s, nest, interrupted), DEPTH + 2);
}

#define JUMPS	20000

static jmp_buf way_out;

static void jump_out(int signal, siginfo_t *info, void *context)
{
	if (progress_so_far() < JUMPS)
		_longjmp(way_out, 1);
	obey(signal, info, context);
}

static void abandon_frames(void)
{
	if (_setjmp(way_out))
		progress();
	interrupted();
}

TEST(abandoned_frames_exhaust_nothing)
{
	struct scenario s = scenario();

	allow(&s.policy, HANDLER, s.raise);
	EXPECT_CLEAN(handled(s, jump_out, abandon_frames), JUMPS + 3);
}

static int damaged_byte;

static void forge(int signal, siginfo_t *info, void *context)
{
	token_in(context)[damaged_byte] ^= 1;
	obey(signal, info, context);
}

TEST(forged_token_dies)
{
	for (damaged_byte = 0; damaged_byte < SYSWEIR_TOKEN_SIZE; damaged_byte += 4)
		EXPECT_KILLED(handled(scenario(), forge, interrupted), 1, "syscall=rt_sigreturn");
}

static void replay(int signal, siginfo_t *info, void *context)
{
	static uint8_t first[SYSWEIR_TOKEN_SIZE];

	if (progress_so_far())
		memcpy(token_in(context), first, sizeof(first));
	else
		memcpy(first, token_in(context), sizeof(first));
	obey(signal, info, context);
}

static void interrupted_twice(void)
{
	interrupted();
	interrupted();
}

TEST(replayed_token_dies)
{
	struct scenario s = scenario();

	allow(&s.policy, s.after, s.raise);
	EXPECT_CLEAN(handled(s, obey, interrupted_twice), 6);
	EXPECT_KILLED(handled(s, replay, interrupted_twice), 4, "syscall=rt_sigreturn");
}

static syscall_fn detour_site;
static long detour_nr;

static void detour(void)
{
	CALL(detour_site, detour_nr);
	progress();
	leave(0);
}

static void redirect(int signal, siginfo_t *info, void *context)
{
	SAVED_PC((ucontext_t *)context) = (unsigned long)detour;
	CALL(call_b, __NR_getuid);
}

static struct outcome redirected(bool is_declared, syscall_fn site, long nr)
{
	struct scenario s = scenario();

	then(&s.policy, LANDING, call_a_site, __NR_getppid);
	s.policy.landing = is_declared ? relative(detour) : 0;
	detour_site = site;
	detour_nr = nr;
	return handled(s, redirect, interrupted);
}

TEST(declared_landing_has_its_own_state)
{
	EXPECT_CLEAN(redirected(true, call_a, __NR_getppid), 1);
	EXPECT_KILLED(redirected(true, call_c, __NR_getgid), 0, "previous=landing");
}

TEST(other_landing_may_go_on_or_act_as_a_handler)
{
	EXPECT_CLEAN(redirected(false, call_c, __NR_getgid), 1);
	EXPECT_CLEAN(redirected(false, call_b, __NR_getuid), 1);
	EXPECT_KILLED(redirected(false, call_a, __NR_getppid), 0, "layer=flow");
}

TEST_HARNESS_MAIN
