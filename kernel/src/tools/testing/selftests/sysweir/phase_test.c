// SPDX-License-Identifier: GPL-2.0
/*
 * Splits, contexts and phases.
 */
#include <setjmp.h>

#include "signals.h"

struct server {
	struct policy policy;
	/* The states, the late phase's context, and its split of serve. */
	int setup, serve, raise, late, serving;
};

/*
 * Any call may follow any, by the states' own rows. But once getgid has come,
 * getuid is gone, also from handlers and from the landing.
 */
static struct server server(void)
{
	struct server s = {};
	struct policy *p = &s.policy;
	int early = add_context(p, 0), nodes[] = { 0, 1, 2, 3, 4, START, HANDLER, LANDING };

	s.late = add_context(p, 1);
	s.setup = add_state(p, call_b_site, __NR_getuid);
	s.serve = add_state(p, call_c_site, __NR_getgid);
	s.raise = add_state(p, call_a_site, __NR_kill);
	add_state(p, call_a_site, __NR_ppoll);
	add_state(p, restorer_site, __NR_rt_sigreturn);
	for (int i = 0; i < ARRAY_SIZE(nodes); i++) {
		int node = nodes[i], split = add_split(p, s.late, node, s.late);

		p->rows[node] = (1 << p->count) - 1;
		p->rows[split] = p->rows[node] & ~(1 << s.setup);
		if (node == s.serve) {
			s.serving = split;
			p->rows[add_split(p, early, node, s.late)] = p->rows[split];
		} else {
			p->rows[add_split(p, early, node, early)] = p->rows[node];
		}
	}
	return s;
}

static void set_up(void)
{
	CALL(call_b, __NR_getuid);
	progress();
}

static void serve(void)
{
	CALL(call_c, __NR_getgid);
	progress();
}

static void go_back(void)
{
	set_up();
	serve();
	serve();
	set_up();
}

TEST(shed_call_dies)
{
	struct server s = server();

	EXPECT_KILLED(confined(s.policy, BOTH, go_back), 3, "layer=flow");
	s.policy.split_count = s.policy.context_count = 0;
	EXPECT_CLEAN(confined(s.policy, BOTH, go_back), 4);
}

TEST(contexts_need_both_layers)
{
	EXPECT_CLEAN(confined(server().policy, ORIGIN, go_back), 4);
	EXPECT_CLEAN(confined(server().policy, FLOW, go_back), 4);
}

static void go_back_twice(void)
{
	go_back();
	go_back();
}

TEST(logged_violation_ends_the_context)
{
	struct server s = server();
	struct outcome logged;

	s.policy.log_layers = FLOW;
	logged = confined(s.policy, BOTH, go_back_twice);
	EXPECT_EQ(8, logged.progress);
	EXPECT_EQ(1, logged.lines);
}

TEST(split_has_its_own_rules)
{
	struct server s = server();

	add_rule(&s.policy, s.serving, 0, ~0UL, 1);
	EXPECT_KILLED(confined(s.policy, BOTH, go_back), 2, "argument=0");
}

static void sleep_for_ever(void)
{
	CALL(call_a, __NR_ppoll);
}

static void serve_and_sleep(void)
{
	serve();
	sleep_for_ever();
}

static long phase_after(void (*body)(void))
{
	struct child child = start_confined(server().policy, BOTH, body);
	long phase;

	await_call(child.pid, __NR_ppoll);
	phase = number_in_proc(child.pid, "status", "SysweirPhase: %ld");
	kill(child.pid, SIGKILL);
	finish_child(child);
	return phase;
}

TEST(proc_names_the_phase)
{
	EXPECT_EQ(-1, number_in_proc(getpid(), "status", "SysweirPhase: %ld"));
	EXPECT_EQ(0, phase_after(sleep_for_ever));
	EXPECT_EQ(1, phase_after(serve_and_sleep));
}

static void raise_in_each_phase(void)
{
	raise_signal();
	serve();
	raise_signal();
	set_up();
}

static struct outcome handled(struct server s, handler_fn *handler)
{
	handle_signal(handler, 0);
	return confined(s.policy, BOTH, raise_in_each_phase);
}

static void set_up_in_handler(int signal, siginfo_t *info, void *context)
{
	set_up();
}

TEST(handler_keeps_to_the_phase)
{
	EXPECT_KILLED(handled(server(), set_up_in_handler), 2, "previous=signal");
}

static void set_up_and_leave(void)
{
	set_up();
	leave(0);
}

static void redirect_when_serving(int signal, siginfo_t *info, void *context)
{
	if (progress_so_far())
		SAVED_PC((ucontext_t *)context) = (unsigned long)set_up_and_leave;
}

TEST(edited_frame_keeps_to_the_phase)
{
	struct server s = server();

	EXPECT_KILLED(handled(s, redirect_when_serving), 1, "previous=kill");
	s.policy.landing = relative(set_up_and_leave);
	EXPECT_KILLED(handled(s, redirect_when_serving), 1, "previous=landing");
}

static uint8_t early_token[SYSWEIR_TOKEN_SIZE];
static jmp_buf way_out;

/* With a frame left open, the serial numbers no longer give a replay away. */
static void keep_then_replay(int signal, siginfo_t *info, void *context)
{
	if (progress_so_far()) {
		memcpy(token_in(context), early_token, sizeof(early_token));
		return;
	}
	memcpy(early_token, token_in(context), sizeof(early_token));
	_longjmp(way_out, 1);
}

static void abandon_and_replay(void)
{
	if (!_setjmp(way_out))
		raise_signal();
	serve();
	raise_signal();
	set_up();
}

TEST(token_of_an_earlier_phase_dies)
{
	struct server s = server();

	handle_signal(keep_then_replay, 0);
	EXPECT_KILLED(confined(s.policy, BOTH, abandon_and_replay), 1, "syscall=rt_sigreturn");
	s.policy.phases[s.late] = 0;
	EXPECT_CLEAN(confined(s.policy, BOTH, abandon_and_replay), 2);
}

TEST_HARNESS_MAIN
