// SPDX-License-Identifier: GPL-2.0
/*
 * syscall_sequence(): its errors, and the validation of a policy.
 */
#include <sched.h>

#include "common.h"

static struct encoded good(void)
{
	struct policy policy = {};

	then(&policy, START, call_a_site, __NR_getpid);
	then(&policy, START, call_exit_site, __NR_exit_group);
	return encode(&policy);
}

/* In a child, since an install cannot be undone. Returns the errno or zero. */
static int try_bytes(const void *bytes, size_t size, unsigned int layers)
{
	struct child child = start_child();
	struct outcome outcome;

	if (!child.pid)
		leave(-install_bytes(bytes, size, layers));
	outcome = finish_child(child);
	return WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : -1;
}

/* With a good checksum, so that the check under test is the one that refuses. */
static int try_sealed(struct encoded *policy, size_t size)
{
	seal(&policy->header, size);
	return try_bytes(policy, size, ORIGIN);
}

#define EXPECT_REFUSED(error, change)	EXPECT_REFUSED_IN(good(), error, change)
#define EXPECT_REFUSED_IN(policy, error, change)		\
	do {							\
		struct encoded p = (policy);			\
		size_t size = p.header.size;			\
								\
		change;						\
		EXPECT_EQ(error, try_sealed(&p, size));		\
	} while (0)

TEST(flags)
{
	struct encoded p = good();

	EXPECT_EQ(0, try_bytes(&p, p.header.size, ORIGIN));
	EXPECT_EQ(0, try_bytes(&p, p.header.size, FLOW));
	EXPECT_EQ(0, try_bytes(&p, p.header.size, BOTH));
	EXPECT_EQ(EINVAL, try_bytes(&p, p.header.size, 0));
	EXPECT_EQ(EINVAL, try_bytes(&p, p.header.size, BOTH | 4));
	EXPECT_REFUSED(EINVAL, p.header.layers = FLOW);
}

TEST(query)
{
	long layers = call_c(__NR_syscall_sequence, 0, 0, 0, SYSWEIR_QUERY_LAYERS);

	EXPECT_EQ(SYSFLOW_VERSION, call_c(__NR_syscall_sequence, 0, 0, 0, SYSWEIR_QUERY_VERSION));
	EXPECT_EQ(BOTH, layers & ~SYSWEIR_LAYER_CFI);
	EXPECT_EQ(-EINVAL, call_c(__NR_syscall_sequence, 0, 1, 0, SYSWEIR_QUERY_VERSION));
	EXPECT_EQ(-EINVAL, call_c(__NR_syscall_sequence, 0, 0, 0, SYSWEIR_QUERY_VERSION | ORIGIN));
}

TEST(bad_buffer)
{
	struct encoded p = good();

	EXPECT_EQ(EFAULT, try_bytes(NULL, p.header.size, BOTH));
	EXPECT_EQ(EBADMSG, try_bytes(&p, 0, BOTH));
	EXPECT_EQ(EBADMSG, try_bytes(&p, p.header.size - 8, BOTH));
	EXPECT_EQ(EFBIG, try_bytes(&p, SYSFLOW_MAX_SIZE + 1UL, BOTH));
}

TEST(every_damaged_byte_is_noticed)
{
	struct encoded p = good();
	size_t size = p.header.size;

	for (size_t i = 0; i < size; i++) {
		((char *)&p)[i] ^= 0x10;
		EXPECT_LT(0, try_bytes(&p, size, BOTH));
		((char *)&p)[i] ^= 0x10;
	}
}

TEST(bad_header)
{
	EXPECT_REFUSED(0, p.header.log_layers = FLOW);
	EXPECT_REFUSED(EBADMSG, p.header.magic++);
	EXPECT_REFUSED(EOPNOTSUPP, p.header.version++);
	EXPECT_REFUSED(EBADMSG, p.header.header_size += 8);
	EXPECT_REFUSED(EBADMSG, p.header.size += 8);
	EXPECT_REFUSED(EOPNOTSUPP, p.header.arch = AUDIT_ARCH_I386);
	EXPECT_REFUSED(EOPNOTSUPP, p.header.flags = 1U << 31);
	EXPECT_REFUSED(EOPNOTSUPP, p.header.version = 0);
	EXPECT_REFUSED(0, p.header.version = 1);
	EXPECT_REFUSED(EOPNOTSUPP, (p.header.version = 1, p.header.rule_count = 1));
	EXPECT_REFUSED(EOPNOTSUPP, (p.header.version = 1, p.header.split_count = 1));
	EXPECT_REFUSED(EOPNOTSUPP, (p.header.version = 1, p.header.context_count = 1));
	EXPECT_REFUSED(EOPNOTSUPP, p.header.layers |= 4);
	EXPECT_REFUSED(EBADMSG, p.header.layers = 0);
	EXPECT_REFUSED(EBADMSG, p.header.log_layers = 4);
	EXPECT_REFUSED(EBADMSG, p.header.layers = ORIGIN);
}

TEST(bad_counts)
{
	EXPECT_REFUSED(EFBIG, p.header.state_count = SYSFLOW_MAX_STATES + 1);
	EXPECT_REFUSED(EFBIG, p.header.landing_count = ~0U);
	EXPECT_REFUSED(EFBIG, p.header.row_count = SYSFLOW_MAX_ROWS + 1);
	EXPECT_REFUSED(EBADMSG, p.header.state_count++);
	EXPECT_REFUSED(EBADMSG, p.header.row_count++);
}

TEST(bad_records)
{
	EXPECT_REFUSED(EBADMSG, p.header.start_row = ROW_COUNT);
	EXPECT_REFUSED(EBADMSG, p.header.handler_row = ROW_COUNT);
	EXPECT_REFUSED(EBADMSG, p.states[1].row = ROW_COUNT);
	EXPECT_REFUSED(EOPNOTSUPP, p.states[0].flags = 2);
	EXPECT_REFUSED(EBADMSG, p.states[0].flags = SYSFLOW_STATE_ANY);
	EXPECT_REFUSED(EBADMSG, p.states[1] = p.states[0]);
	EXPECT_REFUSED(EBADMSG, p.states[1].site = 0);
	EXPECT_REFUSED(EBADMSG, ((struct sysflow_landing *)&p.states[2])->row = ROW_COUNT);
	/* The bit of a third state, in the last row. */
	EXPECT_REFUSED(EBADMSG, ((char *)&p)[size - 8] = 4);
}

/* Two rules for its first state and one for a split of it, and two contexts. */
static struct encoded with_every_table(void)
{
	struct policy policy = {};
	int state = then(&policy, START, call_a_site, __NR_getpid);
	int early = add_context(&policy, 0), late = add_context(&policy, 1);

	then(&policy, START, call_exit_site, __NR_exit_group);
	add_rule(&policy, state, 0, 0xf, 1);
	add_rule(&policy, state, 1, 0xf, 1);
	add_rule(&policy, add_split(&policy, early, state, late), 0, 0xf, 1);
	return encode(&policy);
}

/* Its phase, the start, the handler, two states and a landing. */
#define CONTEXT_LENGTH	6
#define CONTEXTS(p)	((uint16_t *)((char *)&(p) + size) - 2 * CONTEXT_LENGTH)
#define SPLIT(p)	((struct sysflow_split *)CONTEXTS(p) - 1)
#define RULES(p)	((struct sysflow_rule *)SPLIT(p) - 3)

TEST(bad_rules)
{
	EXPECT_REFUSED_IN(with_every_table(), 0, RULES(p)[1].argument = 5);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, RULES(p)[1].argument = 6);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, RULES(p)[0].argument = 2);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, RULES(p)[0].list = 1);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, RULES(p)[0].value = 0x10);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG,
			  (p.states[0].flags = SYSFLOW_STATE_ANY, p.states[0].nr = 0));
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, p.header.rule_count++);
	EXPECT_REFUSED_IN(with_every_table(), EFBIG, p.header.rule_count = SYSFLOW_MAX_RULES + 1);
}

TEST(bad_splits_and_contexts)
{
	EXPECT_REFUSED_IN(with_every_table(), 0, SPLIT(p)->rule = 0);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, SPLIT(p)->rule = 1);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, SPLIT(p)->rule = 3);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, SPLIT(p)->row = ROW_COUNT);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, SPLIT(p)->context = 2);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, SPLIT(p)->node++);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG,
			  (CONTEXTS(p)[1 + SPLIT(p)->node] = SYSFLOW_NO_SPLIT, SPLIT(p)->node = 5));
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, CONTEXTS(p)[1] = 1);
	/* From phase 2 to phase 1. */
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, CONTEXTS(p)[0] = 2);
	EXPECT_REFUSED_IN(with_every_table(), EBADMSG, p.header.context_count++);
	EXPECT_REFUSED_IN(with_every_table(), EFBIG, p.header.split_count = SYSFLOW_MAX_SPLITS + 1);
	EXPECT_REFUSED_IN(with_every_table(), EFBIG,
			  (p.header.context_count = 1024, p.header.state_count = 1024));
}

/* An origin policy whose first state lets the child leave. */
static int try_many_states(uint32_t count, uint32_t numbers)
{
	size_t size = sizeof(struct sysflow_header) + count * sizeof(struct sysflow_state);
	struct sysflow_header *header = calloc(1, size);
	struct sysflow_state *states = (struct sysflow_state *)(header + 1);
	int result;

	*header = good().header;
	header->layers = ORIGIN;
	header->size = size;
	header->state_count = count;
	header->landing_count = header->row_count = header->start_row = header->handler_row = 0;
	for (uint32_t i = 0; i < count; i++) {
		states[i].site = relative(call_exit_site) + i;
		states[i].nr = __NR_exit_group + i % numbers;
	}
	seal(header, size);
	result = try_bytes(header, size, ORIGIN);
	free(header);
	return result;
}

TEST(limits_are_reached_but_not_passed)
{
	EXPECT_EQ(0, try_many_states(SYSFLOW_MAX_STATES, SYSFLOW_MAX_NUMBERS));
	EXPECT_EQ(EFBIG, try_many_states(SYSFLOW_MAX_STATES + 1, 1));
	EXPECT_EQ(EFBIG, try_many_states(SYSFLOW_MAX_STATES, SYSFLOW_MAX_NUMBERS + 1));
}

static void install_again(void)
{
	struct encoded looser = good();

	if (install_bytes(&looser, looser.header.size, BOTH) == -EEXIST)
		progress();
	CALL(call_a, __NR_getpid);
}

TEST(second_install_is_refused_and_changes_nothing)
{
	struct policy policy = {};

	then(&policy, START, call_c_site, __NR_syscall_sequence);
	EXPECT_KILLED(confined(policy, BOTH, install_again), 1, "syscall=getpid");
}

static void wait_forever(void)
{
	for (;;)
		CALL(call_a, __NR_ppoll);
}

TEST(other_threads_prevent_an_install)
{
	static _Alignas(16) char stack[16384];
	struct child child = start_child();
	struct encoded p = good();

	if (!child.pid) {
		start_thread(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, stack + sizeof(stack),
			     wait_forever);
		leave(-install_bytes(&p, p.header.size, BOTH));
	}
	EXPECT_EQ(EBUSY, WEXITSTATUS(finish_child(child).status));
}

TEST_HARNESS_MAIN
