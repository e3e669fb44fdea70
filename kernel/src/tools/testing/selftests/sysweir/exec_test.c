// SPDX-License-Identifier: GPL-2.0
/*
 * Policies in ELF files.
 */
#include <elf.h>
#include <sys/stat.h>

#include "common.h"

/* Anything else is the errno of the exec, which the caller lived to report. */
#define PROGRAM_STATUS	42
#define FIXED_ADDRESS	0x400000
#define AT(field)	offsetof(struct file, field)

struct file {
	Elf64_Ehdr header;
	Elf64_Phdr load, notes, flow, spare;
	struct {
		Elf64_Nhdr header;
		char name[4];
		uint8_t id[4];
	} note;
	char code[64];
	char interpreter[16];
	struct encoded policy;
};

static struct file make_file(int type, bool is_allowed_to_exit)
{
	uint64_t address = type == ET_EXEC ? FIXED_ADDRESS : 0;
	uint32_t code = address + AT(code);
	struct policy policy = {};
	int getpid = add_state_at(&policy, code + (program_getpid - program), __NR_getpid);
	int end = add_state_at(&policy, code + (program_exit - program), __NR_exit_group);
	struct file file = {
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1 },
			.e_type = type,
			.e_machine = TEST_ELF_MACHINE,
			.e_entry = code,
			.e_phoff = AT(load),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 4,
		},
		.load = { PT_LOAD, PF_R | PF_X, 0, address, address, sizeof(file), sizeof(file) },
		.notes = { .p_type = PT_NOTE, .p_offset = AT(note), .p_filesz = sizeof(file.note) },
		.flow = { .p_type = PT_SYSWEIR_FLOW, .p_offset = AT(policy) },
		.note = { { 4, 4, NT_GNU_BUILD_ID }, "GNU", { 0x01, 0x23, 0xab, 0xcd } },
		.interpreter = "/proc/self/exe",
	};

	allow(&policy, START, getpid);
	if (is_allowed_to_exit)
		allow(&policy, getpid, end);
	file.policy = encode(&policy);
	file.flow.p_filesz = file.policy.header.size;
	memcpy(file.code, program, program_end - program);
	return file;
}

static char path[32];

/* Always into the same inode, so that a stale policy in it would show. */
static void save(const struct file *file)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, file, sizeof(*file)) != sizeof(*file) || close(fd))
		abort();
}

static long try_exec(void)
{
	const char *const args[] = { path, NULL };

	return call_a(__NR_execve, (long)path, (long)args, (long)&args[1], 0);
}

static void exec_file(void)
{
	leave(-try_exec());
}

static struct outcome run_saved(void)
{
	struct child child = start_child();

	if (!child.pid)
		exec_file();
	return finish_child(child);
}

static struct outcome run(struct file file)
{
	save(&file);
	return run_saved();
}

FIXTURE(file) {
	struct file good;
};

FIXTURE_SETUP(file)
{
	int fd = mkstemp(strcat(path, "/tmp/sysweir-XXXXXX"));

	ASSERT_EQ(0, fchmod(fd, 0700));
	close(fd);
	self->good = make_file(ET_DYN, true);
}

FIXTURE_TEARDOWN(file)
{
	unlink(path);
}

TEST_F(file, is_enforced_at_any_load_base)
{
	EXPECT_STATUS(PROGRAM_STATUS, run(make_file(ET_DYN, true)));
	EXPECT_STATUS(PROGRAM_STATUS, run(make_file(ET_EXEC, true)));
	EXPECT_KILLED(run(make_file(ET_DYN, false)), 0, "layer=flow");
	EXPECT_KILLED(run(make_file(ET_EXEC, false)), 0, " exe=\"/tmp/sysweir-");
	EXPECT_KILLED(run(make_file(ET_EXEC, false)), 0, "build_id=0123abcd stack=0x4");
}

#define EXPECT_EXEC_FAILS(error, reason, change)	\
	do {						\
		struct file f = self->good;		\
		struct outcome outcome;			\
							\
		change;					\
		outcome = run(f);			\
		EXPECT_STATUS(error, outcome);		\
		EXPECT_LINE(outcome, reason);		\
	} while (0)

TEST_F(file, damaged_policy_fails_the_exec)
{
	EXPECT_EXEC_FAILS(EBADMSG, "bad checksum", f.policy.states[0].nr++);
	EXPECT_EXEC_FAILS(EBADMSG, "bad magic", f.policy.header.magic = 0);
	EXPECT_EXEC_FAILS(EOPNOTSUPP, "unknown version", f.policy.header.version++);
	EXPECT_EXEC_FAILS(EBADMSG, "shorter than", f.flow.p_filesz = 0);
	EXPECT_EXEC_FAILS(EFBIG, "limit", f.flow.p_filesz = -1);
	EXPECT_EXEC_FAILS(EBADMSG, "cut off", f.flow.p_offset = sizeof(f) - 8);
	EXPECT_EXEC_FAILS(EBADMSG, "cut off", f.flow.p_offset = -8);
}

TEST_F(file, unclear_policy_fails_the_exec)
{
	Elf64_Phdr interpreter = {
		.p_type = PT_INTERP,
		.p_offset = AT(interpreter),
		.p_filesz = sizeof(self->good.interpreter),
	};

	EXPECT_EXEC_FAILS(EOPNOTSUPP, "unknown kind", f.spare.p_type = PT_SYSWEIR_LAST);
	EXPECT_EXEC_FAILS(EBADMSG, "more than one", f.spare = f.flow);
	EXPECT_EXEC_FAILS(EOPNOTSUPP, "has no modules", f.spare = interpreter);
}

TEST_F(file, cached_policy_does_not_outlive_a_write)
{
	for (int round = 0; round < 10; round++) {
		EXPECT_STATUS(PROGRAM_STATUS, run(self->good));
		EXPECT_STATUS(PROGRAM_STATUS, run_saved());
		/* The header stays as it is, and often the change time too. */
		EXPECT_EXEC_FAILS(EBADMSG, "bad checksum", f.policy.states[0].nr++);
	}
	EXPECT_STATUS(PROGRAM_STATUS, run(self->good));
	EXPECT_KILLED(run(make_file(ET_DYN, false)), 0, "layer=flow");
}

static struct outcome run_from_confined(struct file file)
{
	struct policy policy = {};

	save(&file);
	then(&policy, START, call_a_site, __NR_execve);
	return confined(policy, BOTH, exec_file);
}

TEST_F(file, policy_ends_at_exec)
{
	EXPECT_STATUS(PROGRAM_STATUS, run_from_confined(self->good));
	EXPECT_KILLED(run_from_confined(make_file(ET_DYN, false)), 0, "previous=getpid");
	self->good.flow.p_type = PT_NULL;
	EXPECT_STATUS(PROGRAM_STATUS, run_from_confined(self->good));
}

static void exec_and_stray(void)
{
	if (try_exec() == -EBADMSG)
		progress();
	CALL(call_b, __NR_getpid);
}

TEST_F(file, failed_exec_keeps_the_old_policy)
{
	struct policy policy = {};
	struct outcome outcome;

	self->good.policy.header.checksum++;
	save(&self->good);
	then(&policy, START, call_a_site, __NR_execve);
	outcome = confined(policy, BOTH, exec_and_stray);
	EXPECT_EQ(1, outcome.progress);
	EXPECT_EQ(SIGSYS, WTERMSIG(outcome.status));
}

TEST_HARNESS_MAIN
