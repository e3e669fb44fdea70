// SPDX-License-Identifier: GPL-2.0
/*
 * Which exec filters an exec keeps, under real IMA appraisal.
 */
#include "signing.h"

static void save_signed(const char *name, struct section section)
{
	save(name, section);
	sign(name, APPRAISED);
}

FIXTURE(filters) {
};

FIXTURE_VARIANT(filters) {
	int type, other_type;
};

FIXTURE_VARIANT_ADD(filters, seccomp) { SECCOMP, XFILTER };
FIXTURE_VARIANT_ADD(filters, xfilter) { XFILTER, SECCOMP };

FIXTURE_SETUP(filters)
{
	enter_scratch_directory();
	save_signed("parent", filter(variant->type, "ab", ERRNO));
	save_signed("child", filter(variant->type, "bc", ERRNO));
}

FIXTURE_TEARDOWN(filters)
{
}

/*
 * The six transitions of figure 4 in "SysXCHG: Refining Privilege with Adaptive
 * System Call Filters". The second variant swaps the two types.
 */
static void save_figure_4(int type, int other_type, void (*store)(const char *, struct section))
{
	store("B", filter(type, "a", ERRNO));
	store("C", filter(type, "c", ERRNO));
	store("D", filter(other_type, "d", ERRNO));
	store("E", filter(other_type, "f", ERRNO));
	for (const char *name = "B\0C\0D\0E\0"; *name; name += 2)
		save_script(name);
}

static const char *figure_4(int type, const char *exec)
{
	const char *manual = type == SECCOMP ? "seccomp" : "xfilter";
	const char *other_manual = type == SECCOMP ? "xfilter" : "seccomp";
	static char script[512];

	snprintf(script, sizeof(script),
		 "refused %sB refused %s:b refused %sC refused %sD refused %s:e refused %sE refused",
		 exec, manual, exec, exec, other_manual, exec);
	return script;
}

static const char *const ways_to_exec[] = {
	"exec:", "fork exec:", "vfork:", "thread exec:", "execveat:", "exec:script-",
};

TEST_F(filters, figure_4_with_exchange)
{
	save_figure_4(variant->type, variant->other_type, save_signed);
	for (int i = 0; i < ARRAY_SIZE(ways_to_exec); i++)
		EXPECT_REPORT("- a ab bc bd bde bef", figure_4(variant->type, ways_to_exec[i]));
}

TEST_F(filters, figure_4_with_inheritance)
{
	save_figure_4(variant->type, variant->other_type, save);
	for (int i = 0; i < ARRAY_SIZE(ways_to_exec); i++)
		EXPECT_REPORT("- a ab abc abcd abcde abcdef", figure_4(variant->type, ways_to_exec[i]));
}

TEST_F(filters, failed_exec_changes_nothing)
{
	struct section damaged = filter(variant->type, "", ERRNO);

	damaged.header.checksum++;
	save_signed("damaged", damaged);
	save_signed("forbidden", filter(variant->type, "", ERRNO));
	chmod("forbidden", 0644);
	EXPECT_REPORT("EACCES ab", "exec:parent exec:forbidden refused");
	EXPECT_REPORT("EBADMSG EBADMSG ab", "exec:parent vfork:damaged execveat:damaged refused");
	EXPECT_REPORT("EBADMSG abg bcg",
		      "xfilter:g exec:parent exec:damaged refused exec:child refused");
}

TEST_F(filters, exchange_sheds_every_inherited_filter)
{
	save("unsigned", filter(variant->other_type, "g", ERRNO));
	EXPECT_REPORT("abg bc", "exec:parent exec:unsigned refused exec:child refused");
}

TEST_F(filters, manual_denial_waits_for_an_exec_and_outlasts_exchanges)
{
	EXPECT_REPORT("- abg bcg", "deny:g refused exec:parent refused exec:child refused");
	EXPECT_REPORT("ab bcg", "exec:parent deny:g fork refused exec:child refused");
	EXPECT_REPORT("EACCES ab", "drop deny:g exec:parent refused");
}

TEST_F(filters, file_with_only_a_denial_does_not_exchange)
{
	struct section denial = filter(SECCOMP, "g", ERRNO);

	denial.first.flags = SYSFILTER_FLAG_DENIAL;
	seal(&denial, denial.header.size);
	save_signed("denial", denial);
	EXPECT_REPORT("abg", "exec:parent exec:denial refused");
}

TEST_F(filters, parent_keeps_its_own)
{
	EXPECT_REPORT("bc ab", "exec:parent spawn:child refused");
}

TEST_F(filters, filterless_program_inherits)
{
	save_signed("child", NO_FILTER);
	EXPECT_REPORT("ab", "exec:parent exec:child refused");
}

TEST_F(filters, only_a_verified_signature_counts)
{
	label_with_hash("child");
	EXPECT_REPORT("abc", "exec:parent exec:child refused");
	sign("child", APPRAISED);
	EXPECT_REPORT("bc", "exec:parent exec:child refused");
	label_with_hash("child");
	EXPECT_REPORT("abc", "exec:parent exec:child refused");
	sign("child", 0);
	EXPECT_REPORT("abc", "exec:parent exec:child refused");
}

TEST_F(filters, mappings_must_be_appraised)
{
	sign("child", APPRAISED_AT_EXEC_ONLY);
	EXPECT_REPORT("abc", "exec:parent exec:child refused");
}

TEST_F(filters, edit_ends_the_signature)
{
	EXPECT_REPORT("bc", "exec:parent exec:child refused");
	ASSERT_EQ(0, chown("child", 0, 0));
	save("child", filter(variant->type, "", ERRNO));
	EXPECT_REPORT("ab", "exec:parent exec:child refused");
	ASSERT_EQ(0, chown("child", 0, APPRAISED));
	EXPECT_REPORT("EACCES ab", "exec:parent exec:child refused");
}

/* IMA misses this write by itself, and in early 6.12 releases the truncate below. */
static void write_through_a_mapping(const char *name)
{
	int fd = open(name, O_RDWR);
	char *bytes = mmap(NULL, EI_NIDENT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	bytes[EI_PAD]++;
	munmap(bytes, EI_NIDENT);
	close(fd);
}

TEST_F(filters, write_through_a_mapping_ends_the_signature)
{
	EXPECT_REPORT("bc", "exec:parent exec:child refused");
	write_through_a_mapping("child");
	EXPECT_REPORT("EACCES", "exec:parent exec:child");
}

TEST_F(filters, hash_from_before_a_write_is_not_appraised)
{
	sign("child", MEASURED);
	write_through_a_mapping("child");
	ASSERT_EQ(0, chown("child", 0, APPRAISED));
	EXPECT_REPORT("EACCES", "exec:parent exec:child");
}

TEST_F(filters, truncate_ends_the_signature)
{
	EXPECT_REPORT("bc", "exec:parent exec:child refused");
	ASSERT_EQ(0, truncate("child", 1 << 21));
	EXPECT_REPORT("EACCES", "exec:parent exec:child");
}

TEST_F(filters, script_gets_its_interpreters_filter)
{
	save("unsigned", filter(variant->type, "", ERRNO));
	save_script("unsigned");
	sign("script-unsigned", APPRAISED);
	EXPECT_REPORT("ab", "exec:parent exec:script-unsigned refused");
}

TEST_F(filters, only_signed_code_is_mapped_afterwards)
{
	int writer;

	save("unsigned", NO_FILTER);
	EXPECT_REPORT("mapped mapped", "exec:parent mmap:unsigned mprotect:unsigned");
	EXPECT_REPORT("mapped EACCES EACCES",
		      "exec:parent exec:child fork mmap:parent mmap:unsigned mprotect:unsigned");

	EXPECT_REPORT("mapped EACCES",
		      "exec:parent exec:child map_data:unsigned map_as_loader:unsigned");

	save_signed("library", NO_FILTER);
	EXPECT_REPORT("mapped mapped", "exec:parent exec:child map_as_loader:library mmap:library");
	EXPECT_REPORT("EACCES", "exec:parent exec:child exec:library mmap:unsigned");
	EXPECT_REPORT("mapped", "exec:parent exec:child exec:unsigned mmap:unsigned");
	writer = open("library", O_WRONLY);
	EXPECT_REPORT("EACCES", "exec:parent exec:child mmap:library");
	close(writer);
}

TEST_F(filters, confined_task_cannot_trace_a_wider_one)
{
	EXPECT_REPORT("abc", "exec:parent fork traceme exec:child refused");
	EXPECT_REPORT("bc", "fork traceme exec:parent exec:child refused");
	EXPECT_REPORT("EPERM", "exec:parent attach:child stop");
	save("unsigned", NO_FILTER);
	EXPECT_REPORT("EPERM", "exec:parent attach:child exec:unsigned stop");
	EXPECT_REPORT("attached", "exec:parent attach:unsigned stop");
}

TEST_F(filters, set_user_id_needs_an_exchange)
{
	save("crafted", filter(variant->type, "g", ERRNO));
	save_signed("filterless", NO_FILTER);
	ASSERT_EQ(0, chmod("child", 04755) || chmod("filterless", 04755));
	/* IMA looks for its keyring with the credentials of the first to need it. */
	EXPECT_REPORT("", "exec:child");

	EXPECT_REPORT("root bc", "drop exec:crafted exec:child whoami refused");
	EXPECT_REPORT("user g", "drop exec:crafted exec:filterless whoami refused");
	EXPECT_REPORT("user root", "drop exec:crafted exec:filterless whoami exec:child whoami");
	EXPECT_REPORT("user bc", "drop no_new_privs exec:crafted exec:child whoami refused");
}

int main(int argc, char **argv)
{
	follow_script_if_puppet();
	if (!start_appraisal())
		ksft_exit_skip("needs root, the options in config, and no IMA policy yet\n");
	return test_harness_run(argc, argv);
}
