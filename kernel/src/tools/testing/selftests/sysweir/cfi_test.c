// SPDX-License-Identifier: GPL-2.0
/*
 * The cfi layer: its checks, its key, its patch table and its validator.
 */
#include <sys/auxv.h>
#include <sys/ptrace.h>

#include "common.h"
#include "cfi_program.h"

static struct program built, *const p = &built;

static struct child start_program(bool is_traced)
{
	int fd = memfd_create("cfi", 0);
	const char *const args[] = { "cfi", NULL };
	struct child child;

	seal(&p->sfp, sizeof(p->sfp));
	if (write(fd, p, AT(sites)) != AT(sites))
		abort();
	child = start_child();
	if (child.pid) {
		close(fd);
		return child;
	}
	if (is_traced)
		ptrace(PTRACE_TRACEME, 0, 0, 0);
	fexecve(fd, (char **)args, (char **)&args[1]);
	_exit(errno);
}

static struct outcome run(void)
{
	return finish_child(start_program(false));
}

#define EXPECT_REFUSED(error, reason, change)		\
	do {						\
		struct outcome outcome;			\
							\
		begin_program(p);			\
		end_program(p);				\
		change;					\
		outcome = run();			\
		EXPECT_STATUS(error, outcome);		\
		EXPECT_LINE(outcome, reason);		\
	} while (0)

#ifdef __aarch64__

#include <linux/prctl.h>

#define NOP	0xd503201f
#define FAR	0x7fffffff

static struct outcome end_and_run(void)
{
	end_program(p);
	return run();
}

static bool has_pacga(void)
{
	return getauxval(AT_HWCAP) & HWCAP_PACG;
}

TEST(runs_only_with_pointer_authentication)
{
	if (!has_pacga())
		EXPECT_REFUSED(EOPNOTSUPP, "needs a CPU with pointer authentication", (void)0);
	else
		EXPECT_CLEAN((begin_program(p), end_and_run()), 0);
}

FIXTURE(cfi) {
};

FIXTURE_SETUP(cfi)
{
	if (!has_pacga())
		SKIP(return, "the CPU has no generic authentication");
	begin_program(p);
}

FIXTURE_TEARDOWN(cfi)
{
}

static void emit_wrong_turn(void)
{
	emit_update(p);
	p->code[p->length - 1] = NOP;
}

/* It outlasts several timer ticks. */
static void emit_spin(void)
{
	emit_move(p, 0, 1 << 28);
	emit(p, 0xd1000400);	/* sub x0, x0, #1 */
	emit(p, 0xb5ffffe0);	/* cbnz x0, .-4 */
}

TEST_F(cfi, wrong_state_dies_at_the_entry_of_a_call)
{
	struct outcome outcome;

	emit_wrong_turn();
	outcome = end_and_run();
	EXPECT_KILLED(outcome, 0, "layer=cfi action=kill");
	/* A tick may come first. */
	EXPECT_TRUE(strstr(outcome.line, " check=entry ") || strstr(outcome.line, " check=interrupt "));
}

TEST_F(cfi, number_must_be_the_linked_one)
{
	emit_call(p, __NR_getpid, __NR_exit_group);
	EXPECT_KILLED(end_and_run(), 0, " check=entry ");
}

TEST_F(cfi, link_may_be_missing_only_where_the_file_says)
{
	struct sfp_site *site = emit_call(p, NO_LINK, __NR_sched_yield);

	EXPECT_KILLED(end_and_run(), 0, " check=entry ");
	site->flags = SFP_SITE_UNLINKED;
	EXPECT_CLEAN(run(), 0);
}

TEST_F(cfi, wrong_state_dies_at_an_interrupt)
{
	emit_wrong_turn();
	emit_spin();
	EXPECT_KILLED(end_and_run(), 0, " check=interrupt ");
}

TEST_F(cfi, wrong_state_dies_before_a_signal)
{
	emit_wrong_turn();
	emit(p, 0xd4200000);	/* brk #0 */
	EXPECT_KILLED(end_and_run(), 0, "layer=cfi action=kill");
}

TEST_F(cfi, log_action_says_it_once)
{
	struct outcome outcome;

	p->sfp.header.log_layers = SYSWEIR_LAYER_CFI;
	emit_wrong_turn();
	emit_spin();
	outcome = end_and_run();
	EXPECT_STATUS(0, outcome);
	EXPECT_EQ(1, outcome.lines);
	EXPECT_LINE(outcome, "layer=cfi action=log");
}

/* The kernel cuts long chains, so the lengths around its bound matter. */
TEST_F(cfi, states_are_known_at_any_depth)
{
	static const int depths[] = { 1, 63, 64, 65, 128, 900 };

	for (int i = 0; i < ARRAY_SIZE(depths); i++) {
		begin_program(p);
		for (int depth = 0; depth < depths[i]; depth++)
			emit_update(p);
		if (depths[i] > 128)
			emit_spin();
		emit_patch(p, PATCH_COUNT / 2);
		EXPECT_CLEAN(end_and_run(), 0);
	}
}

TEST_F(cfi, every_part_of_the_table_is_filled)
{
	for (int slot = 0; slot < PATCH_COUNT; slot += 997) {
		emit_update(p);
		emit_patch(p, slot);
	}
	emit_patch(p, PATCH_COUNT - 1);
	EXPECT_CLEAN(end_and_run(), 0);
}

/* The reader has another key. */
TEST_F(cfi, tracer_may_read_a_page_first)
{
	struct child child;

	emit_patch(p, PATCH_COUNT / 2);
	end_program(p);
	child = start_program(true);
	ASSERT_EQ(child.pid, waitpid(child.pid, NULL, 0));
	errno = 0;
	EXPECT_NE(0, ptrace(PTRACE_PEEKDATA, child.pid, (long)slot_address(PATCH_COUNT / 2), 0));
	EXPECT_EQ(0, errno);
	ptrace(PTRACE_DETACH, child.pid, 0, 0);
	EXPECT_CLEAN(finish_child(child), 0);
}

static void emit_call_on_table(int nr, int argument)
{
	emit_move(p, 0, slot_address(PATCH_COUNT / 2) & -LARGEST_PAGE);
	emit_move(p, 1, 1);
	emit_move(p, 2, argument);
	emit_call(p, nr, nr);
}

TEST_F(cfi, table_cannot_be_made_writable)
{
	emit_call_on_table(__NR_mprotect, PROT_READ | PROT_WRITE);
	EXPECT_STATUS(EACCES, end_and_run());
}

TEST_F(cfi, table_outlives_its_page_table_entries)
{
	int first = PATCH_COUNT / 2 - slot_address(PATCH_COUNT / 2) % LARGEST_PAGE / 4;

	emit_patch(p, first);
	emit_call_on_table(__NR_madvise, MADV_DONTNEED);
	emit_patch(p, first + 1);
	EXPECT_CLEAN(end_and_run(), 0);
}

static struct outcome reset_keys(int which)
{
	begin_program(p);
	emit_move(p, 0, PR_PAC_RESET_KEYS);
	emit_move(p, 1, which);
	emit_call(p, __NR_prctl, __NR_prctl);
	emit_update(p);
	return end_and_run();
}

TEST_F(cfi, key_cannot_be_reset)
{
	EXPECT_STATUS(EPERM, reset_keys(0));
	EXPECT_STATUS(EPERM, reset_keys(PR_PAC_APGAKEY | PR_PAC_APDAKEY));
	EXPECT_CLEAN(reset_keys(PR_PAC_APDAKEY), 0);
}

TEST_F(cfi, damaged_section_fails_the_exec)
{
	struct section *s = &p->sfp;

	EXPECT_REFUSED(EOPNOTSUPP, "unknown version", s->header.version++);
	EXPECT_REFUSED(EOPNOTSUPP, "unknown flag or layer", s->header.reserved = 1);
	EXPECT_REFUSED(EFBIG, "too many records", s->header.state_count = FAR);
	EXPECT_REFUSED(EBADMSG, "counts do not match", s->header.patch_count--);
	EXPECT_REFUSED(EBADMSG, "a bad control-flow state", s->header.handler_state = MAX_WORDS);
	EXPECT_REFUSED(EBADMSG, "a bad control-flow state", s->states[9].kind = 0xffff);
	EXPECT_REFUSED(EBADMSG, "a bad control-flow state",
		       (s->states[9] = (struct sfp_state){ 9, SFP_STATE_SALTED }));
	EXPECT_REFUSED(EBADMSG, "a bad range", s->ranges[99].address -= 4);
	EXPECT_REFUSED(EBADMSG, "a bad range", s->ranges[99].state = MAX_WORDS);
	EXPECT_REFUSED(EBADMSG, "a bad range", s->ranges[MAX_WORDS].state = 0);
	EXPECT_REFUSED(EBADMSG, "a bad site", s->sites[2].address++);
	EXPECT_REFUSED(EBADMSG, "a bad site", s->sites[2].after = MAX_WORDS);
	EXPECT_REFUSED(EBADMSG, "a bad patch", s->links[2].patch.from = MAX_WORDS);
	EXPECT_REFUSED(EBADMSG, "a bad patch", s->patches[PATCH_COUNT / 2].to = MAX_WORDS);
	EXPECT_REFUSED(EBADMSG, "without origin and flow", p->flow.p_type = PT_NULL);
	EXPECT_REFUSED(EBADMSG, "not in a read-only segment", p->data.p_flags |= PF_W);
	EXPECT_REFUSED(EBADMSG, "not in a read-only segment", p->data.p_filesz--);
}

#else

TEST(is_refused)
{
	EXPECT_REFUSED(EOPNOTSUPP, "cfi needs a kernel with CONFIG_SYSWEIR_CFI", (void)0);
}

#endif

TEST_HARNESS_MAIN
