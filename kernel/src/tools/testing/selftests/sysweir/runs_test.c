// SPDX-License-Identifier: GPL-2.0
/*
 * PR_SET_RUNS: what a thread and its descendants may execute.
 */
#include "puppet.h"

FIXTURE(runs) {
};

FIXTURE_SETUP(runs)
{
	enter_scratch_directory();
	save("a", filter(XFILTER, "a", ERRNO));
	save("b", filter(XFILTER, "b", ERRNO));
	save_script("a");
}

FIXTURE_TEARDOWN(runs)
{
}

TEST_F(runs, other_exec_fails_and_is_logged)
{
	EXPECT_REPORT("EACCES a", "runs:a exec:b exec:a refused");
	EXPECT_LINE(last_outcome, "file=\"b\" reason=\"not among");
	EXPECT_REPORT("EACCES EACCES EACCES", "runs: exec:a vfork:a execveat:a");
}

TEST_F(runs, descendants_are_bound)
{
	EXPECT_REPORT("EACCES", "runs:a exec:a fork thread exec:b");
}

TEST_F(runs, later_list_only_takes_away)
{
	EXPECT_REPORT("EACCES a", "runs:a runs:a,b exec:b exec:a refused");
	EXPECT_REPORT("EACCES a", "runs:a,b runs:a exec:b exec:a refused");
}

TEST_F(runs, file_is_known_by_its_inode)
{
	ASSERT_EQ(0, link("a", "same"));
	save("copy", filter(XFILTER, "a", ERRNO));
	EXPECT_REPORT("EACCES a", "runs:a exec:copy exec:same refused");
}

TEST_F(runs, listed_file_cannot_be_written)
{
	EXPECT_REPORT("busy opened", "runs:a write:a write:b");
	EXPECT_REPORT("opened", "write:a");
}

TEST_F(runs, script_needs_its_interpreter)
{
	EXPECT_REPORT("EACCES", "runs:script-a exec:script-a");
	EXPECT_REPORT("EACCES", "runs:a exec:script-a");
	EXPECT_REPORT("EACCES a", "runs:script-a,+a exec:a exec:script-a refused");
}

TEST_F(runs, needs_privilege_or_no_new_privs)
{
	EXPECT_REPORT("EACCES b", "drop runs:a exec:b refused");
	EXPECT_REPORT("EACCES", "drop no_new_privs runs:a exec:b");
}

TEST_F(runs, bad_lists)
{
	struct sysweir_run file = { open("a", O_PATH), 2 };

	EXPECT_EQ(-1, prctl(PR_SET_RUNS, &file, 1L, 0L, 0L));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_REPORT("EACCES", "runs:.");
	EXPECT_REPORT("Bad file descriptor", "runs:absent");
	EXPECT_EQ(-1, prctl(PR_SET_RUNS, &file, SYSWEIR_MAX_RUNS + 1L, 0L, 0L));
	EXPECT_EQ(E2BIG, errno);
	for (int i = 0; i < SYSWEIR_MAX_RUN_LISTS; i++)
		EXPECT_EQ(0, prctl(PR_SET_RUNS, NULL, 0L, 0L, 0L));
	EXPECT_EQ(-1, prctl(PR_SET_RUNS, NULL, 0L, 0L, 0L));
}

int main(int argc, char **argv)
{
	follow_script_if_puppet();
	return test_harness_run(argc, argv);
}
