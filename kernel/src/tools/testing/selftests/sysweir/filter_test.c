// SPDX-License-Identifier: GPL-2.0
/*
 * Exec filters in ELF files, without signatures.
 */
#include "puppet.h"

#define TRACING		"/tmp/tracing"

FIXTURE(file) {
};

FIXTURE_VARIANT(file) {
	int type, other_type;
};

FIXTURE_VARIANT_ADD(file, seccomp) { SECCOMP, XFILTER };
FIXTURE_VARIANT_ADD(file, xfilter) { XFILTER, SECCOMP };

FIXTURE_SETUP(file)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(file)
{
}

TEST_F(file, actions)
{
	save("p", filter(variant->type, "a", KILL));
	EXPECT_REPORT("set ran killed", "exec:p layers call:b call:a");
	EXPECT_LINE(last_outcome, "layer=set action=kill");
	EXPECT_LINE(last_outcome, "syscall=getppid");
	EXPECT_LINE(last_outcome, "filter=own file=\"/tmp/p\"");

	save("p", filter(variant->type, "a", ERRNO));
	EXPECT_REPORT("ENOSYS", "exec:p call:a");
	EXPECT_LINE(last_outcome, "action=errno");

	save("p", filter(variant->type, "a", LOG));
	save("q", NO_FILTER);
	EXPECT_REPORT("none", "exec:q layers");
	EXPECT_REPORT("ran", "exec:p exec:q call:a");
	EXPECT_LINE(last_outcome, "action=log");
	EXPECT_LINE(last_outcome, "filter=inherited");
}

TEST_F(file, strictest_record_wins)
{
	struct section section = filter(variant->type, "abc", LOG);

	add_filter(&section, variant->other_type, "c", KILL);
	add_filter(&section, variant->type, "bc", ERRNO);
	save("p", section);
	EXPECT_REPORT("ran ENOSYS killed", "exec:p call:a call:b call:c");
}

TEST_F(file, looser_child_does_not_soften_its_parent)
{
	save("p", filter(variant->type, "a", KILL));
	save("q", filter(variant->other_type, "a", LOG));
	EXPECT_REPORT("killed", "exec:p exec:q call:a");
	EXPECT_REPORT("killed", "exec:q exec:p exec:q exec:q call:a");
}

TEST_F(file, repeated_exec_reaches_no_limit)
{
	char script[1024] = "";

	save("p", filter(variant->type, "a", ERRNO));
	for (int i = 0; i < SYSFILTER_MAX_RECORDS + 2; i++)
		strcat(script, "exec:p ");
	EXPECT_REPORT("a", strcat(script, "refused"));
}

TEST_F(file, cached_filter_does_not_outlive_a_write)
{
	for (int round = 0; round < 3; round++) {
		save("p", filter(variant->type, "a", ERRNO));
		EXPECT_REPORT("a a", "spawn:p spawn:p");
		save("p", filter(variant->type, "b", ERRNO));
		EXPECT_REPORT("b", "spawn:p");
	}
}

TEST_F(file, cached_search_does_not_hide_a_new_filter)
{
	int memory = memfd_create("p", 0);
	char path[32];

	save("p", NO_FILTER);
	EXPECT_REPORT("- -", "spawn:p spawn:p");
	save("p", filter(variant->type, "a", ERRNO));
	EXPECT_REPORT("a", "spawn:p");

	/* This descriptor writes without the inode's knowing. */
	sprintf(path, "/proc/self/fd/%d", memory);
	ASSERT_EQ(symlink(path, "m"), 0);
	write_with_tail(memory, tail_with(NO_FILTER));
	EXPECT_REPORT("- -", "spawn:m spawn:m");
	write_with_tail(memory, tail_with(filter(variant->type, "a", ERRNO)));
	EXPECT_REPORT("a", "spawn:m");
}

TEST_F(file, too_many_sections_fail_the_exec)
{
	struct tail tail = tail_with(NO_FILTER);
	Elf64_Half count = 0;
	int fd;

	tail.null.sh_size = UINT32_MAX;
	save_with_tail("p", tail);
	fd = open("p", O_WRONLY);
	ASSERT_EQ(pwrite(fd, &count, sizeof(count), offsetof(Elf64_Ehdr, e_shnum)), sizeof(count));
	close(fd);
	/* A count that only a header claims is nonsense, which a stock kernel ignores. */
	EXPECT_REPORT("none", "exec:p layers");

	ASSERT_EQ(truncate("p", 1L << 38), 0);
	EXPECT_REPORT("EFBIG none", "exec:p layers");
	EXPECT_LINE(last_outcome, "more sections than the limit");
}

#define EXPECT_REFUSED(error, reason, change)				\
	do {								\
		struct tail t = tail_with(filter(variant->type, "a", ERRNO)); \
									\
		change;							\
		save_with_tail("p", t);					\
		EXPECT_REPORT(error " none", "exec:p layers");		\
		EXPECT_LINE(last_outcome, reason);			\
	} while (0)

#define SEALED(change)	({ t.section.change; seal(&t.section, t.filter.sh_size); })

TEST_F(file, damaged_filter_fails_the_exec)
{
	EXPECT_REFUSED("EBADMSG", "bad checksum", t.section.rest[20]++);
	EXPECT_REFUSED("EBADMSG", "bad magic", t.section.header.magic++);
	EXPECT_REFUSED("EBADMSG", "shorter than", t.filter.sh_size = 0);
	EXPECT_REFUSED("EBADMSG", "cut off", t.filter.sh_offset += sizeof(t));
	EXPECT_REFUSED("EFBIG", "limit", t.filter.sh_size = SYSFILTER_MAX_SIZE + 1);
	EXPECT_REFUSED("EBADMSG", "more than one", t.spare = t.filter);
	EXPECT_REFUSED("EBADMSG", "no filter", SEALED(header.record_count = 0));
	EXPECT_REFUSED("EBADMSG", "runs past", SEALED(header.record_count = 2));
	EXPECT_REFUSED("EFBIG", "limit", SEALED(header.record_count = -1));
	EXPECT_REFUSED("EBADMSG", "runs past", SEALED(first.size = -8));
	EXPECT_REFUSED("EBADMSG", "bytes after", SEALED(first.size -= 8));
	EXPECT_REFUSED("EBADMSG", "size or action", SEALED(first.size -= 4));
	EXPECT_REFUSED("EBADMSG", "size or action", SEALED(first.action = KILL + 1));
}

TEST_F(file, unknown_filter_fails_the_exec)
{
	EXPECT_REFUSED("EOPNOTSUPP", "unknown version", SEALED(header.version++));
	EXPECT_REFUSED("EOPNOTSUPP", "architecture", SEALED(header.arch++));
	EXPECT_REFUSED("EOPNOTSUPP", "flag", SEALED(header.flags = 1));
	EXPECT_REFUSED("EOPNOTSUPP", "unknown flag", SEALED(first.flags = 4));
	EXPECT_REFUSED("EOPNOTSUPP", "unknown type", SEALED(first.type = 3));
}

TEST_F(file, programs_own_data_is_no_filter)
{
	struct tail tail = tail_with(filter(variant->type, "a", ERRNO));

	tail.filter.sh_flags = SHF_ALLOC;
	save_with_tail("p", tail);
	EXPECT_REPORT("set", "exec:p layers");
	tail.section.header.magic = 0;
	save_with_tail("p", tail);
	EXPECT_REPORT("none", "exec:p layers");
}

TEST_F(file, crafted_filter_never_meets_new_privilege)
{
	save("crafted", filter(variant->type, "g", ERRNO));
	save("plain", NO_FILTER);
	save("filtered", filter(variant->type, "a", ERRNO));
	ASSERT_EQ(0, chmod("plain", 04755) || chmod("filtered", 04755));

	EXPECT_REPORT("root", "drop exec:plain whoami");
	EXPECT_REPORT("root a", "drop exec:filtered whoami refused");
	EXPECT_REPORT("user g", "drop exec:crafted exec:plain whoami refused");
	EXPECT_REPORT("user ag", "drop exec:crafted exec:filtered whoami refused");
}

static bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_APPEND);
	bool written = write(fd, text, strlen(text)) == strlen(text);

	close(fd);
	return written;
}

static int mitigations_so_far(void)
{
	FILE *profile = fopen(TRACING "/kprobe_profile", "r");
	char line[256];
	int hits = -1;

	while (fgets(line, sizeof(line), profile))
		sscanf(line, " sysweir_mitigate %d", &hits);
	fclose(profile);
	return hits;
}

/* Most CPUs and boot options make the request do nothing, so this watches for the request. */
TEST_F(file, flag_leaves_the_mitigation_off)
{
	struct section section = filter(variant->type, "a", ERRNO);

	ASSERT_EQ(0, mkdir(TRACING, 0700) || mount("none", TRACING, "tracefs", 0, NULL));
	ASSERT_TRUE(write_file(TRACING "/kprobe_events",
			       "p:sysweir_mitigate arch_seccomp_spec_mitigate\n"));
	EXPECT_TRUE(write_file(TRACING "/events/kprobes/sysweir_mitigate/enable", "1"));

	save("p", section);
	section.first.flags = SYSFILTER_FLAG_SPEC_ALLOW;
	seal(&section, section.header.size);
	save("q", section);
	EXPECT_REPORT("set", "exec:q layers");
	EXPECT_EQ(0, mitigations_so_far());
	EXPECT_REPORT("set", "exec:p layers");
	EXPECT_EQ(1, mitigations_so_far());

	write_file(TRACING "/events/kprobes/sysweir_mitigate/enable", "0");
	write_file(TRACING "/kprobe_events", "-:sysweir_mitigate\n");
}

static void save_program(const struct sock_filter *code, size_t size)
{
	struct section section = {};

	enter_scratch_directory();
	add_record(&section, SECCOMP, 0, code, size);
	save("p", section);
}

TEST(program_sees_arguments)
{
	const struct sock_filter code[] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number_of('f'), 0, 3),
		LOAD(args[0]),
		SKIP_UNLESS(1),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
		RETURN(SECCOMP_RET_ALLOW),
	};

	save_program(code, sizeof(code));
	EXPECT_REPORT("ran EPERM ran", "exec:p call:f0 call:f1 call:g1");
}

TEST(no_result_of_a_program_fails_open)
{
	const struct {
		uint32_t result;
		const char *report;
	} cases[] = {
		{ SECCOMP_RET_TRACE, "ENOSYS" },
		{ SECCOMP_RET_USER_NOTIF, "ENOSYS" },
		{ SECCOMP_RET_TRAP, "killed" },
		{ SECCOMP_RET_KILL_THREAD, "killed" },
		{ SECCOMP_RET_ALLOW - 0x10000, "killed" },
	};

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		struct program bpf = program_without("a", cases[i].result);

		save_program(bpf.code, bpf.length * sizeof(*bpf.code));
		EXPECT_REPORT(cases[i].report, "exec:p thread call:a");
	}
}

TEST(invalid_program_fails_the_exec)
{
	const struct sock_filter endless[] = { LOAD(nr) };
	const struct sock_filter for_sockets[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		RETURN(SECCOMP_RET_ALLOW),
	};

	save_program(endless, sizeof(endless));
	EXPECT_REPORT("EBADMSG", "exec:p");
	save_program(for_sockets, sizeof(for_sockets));
	EXPECT_REPORT("EBADMSG", "exec:p");
}

TEST(stacked_programs_have_a_limit)
{
	char script[1024] = "", name[8];

	enter_scratch_directory();
	for (int i = 0; i <= SYSFILTER_MAX_RECORDS; i++) {
		struct program bpf = program_without("a", SECCOMP_RET_ERRNO | (i + 1));
		struct section section = {};

		add_record(&section, SECCOMP, 0, bpf.code, bpf.length * sizeof(*bpf.code));
		sprintf(name, "%d", i);
		save(name, section);
		sprintf(strchr(script, '\0'), "exec:%s ", name);
	}
	EXPECT_REPORT("EFBIG", script);
}

int main(int argc, char **argv)
{
	follow_script_if_puppet();
	return test_harness_run(argc, argv);
}
