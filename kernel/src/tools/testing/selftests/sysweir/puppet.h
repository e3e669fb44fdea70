/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Programs with exec filters: copies of the test itself, which follow a script.
 *
 * A script is a list of steps, and goes on in the program that a step executes.
 * The steps that find something out add one word each to the report.
 */
#ifndef SYSWEIR_TEST_PUPPET_H
#define SYSWEIR_TEST_PUPPET_H

#include <elf.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "filters.h"

#define REPORT_FD	100

/* The section table that a copy gets in place of its own. */
struct tail {
	Elf64_Shdr null, names, filter, spare;
	char strings[16];
	struct section section;
};

static inline struct tail tail_with(struct section section)
{
	return (struct tail){
		.names = {
			.sh_type = SHT_STRTAB,
			.sh_offset = offsetof(struct tail, strings),
			.sh_size = sizeof(SYSFILTER_SECTION) + 1,
		},
		.filter = {
			.sh_name = !!section.header.size,
			.sh_type = SHT_PROGBITS,
			.sh_offset = offsetof(struct tail, section),
			.sh_size = section.header.size,
		},
		.strings = "\0" SYSFILTER_SECTION,
		.section = section,
	};
}

static inline void write_with_tail(int to, struct tail tail)
{
	int from = open("/proc/self/exe", O_RDONLY);
	ssize_t size = lseek(to, 0, SEEK_SET) ?: sendfile(to, from, NULL, 1 << 30);
	Elf64_Ehdr header;

	if (size <= 0 || pread(to, &header, sizeof(header), 0) != sizeof(header))
		abort();
	header.e_shoff = size;
	header.e_shnum = 4;
	header.e_shstrndx = 1;
	tail.names.sh_offset += size;
	tail.filter.sh_offset += size;
	tail.spare.sh_offset += size;
	if (write(to, &tail, sizeof(tail)) != sizeof(tail) ||
	    pwrite(to, &header, sizeof(header), 0) != sizeof(header))
		abort();
	close(from);
}

/* An existing file keeps its inode, so that a stale filter in it would show. */
static inline void save_with_tail(const char *name, struct tail tail)
{
	int to = open(name, O_RDWR | O_CREAT, 0755);

	write_with_tail(to, tail);
	close(to);
}

static inline void save(const char *name, struct section section)
{
	save_with_tail(name, tail_with(section));
}

static inline void save_script(const char *interpreter)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "script-%s", interpreter);
	fd = open(name, O_WRONLY | O_CREAT, 0755);
	dprintf(fd, "#!%s\n", interpreter);
	close(fd);
}

#define NO_FILTER	((struct section){})

/* A file system of the test's own, which honours set-user-ID bits. */
static inline void enter_scratch_directory(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "/tmp", "tmpfs", 0, NULL) || chdir("/tmp"))
		abort();
}

static inline void say(const char *word)
{
	dprintf(REPORT_FD, " %s", word);
}

static inline const char *error_name(int error)
{
	static const char *const names[256] = {
		[EACCES] = "EACCES",
		[EBADMSG] = "EBADMSG",
		[EFBIG] = "EFBIG",
		[ENOSYS] = "ENOSYS",
		[EOPNOTSUPP] = "EOPNOTSUPP",
		[EPERM] = "EPERM",
	};

	return names[(uint8_t)error] ?: strerror(error);
}

static inline void say_refused(void)
{
	char refused[sizeof(LETTERS)] = "-", *end = refused;

	for (const char *letter = LETTERS; *letter; letter++) {
		if (is_refused(*letter))
			*end++ = *letter;
	}
	say(refused);
}

static inline void say_whether_root(void)
{
	uid_t real, effective, saved;

	getresuid(&real, &effective, &saved);
	say(effective ? "user" : "root");
}

static inline void try_to_map(const char *name, int first, int then, int flags)
{
	void *code = mmap(NULL, 1, first, MAP_PRIVATE | flags, open(name, O_RDONLY), 0);

	say(code == MAP_FAILED || mprotect(code, 1, then) ? error_name(errno) : "mapped");
}

/* Goes on in a child. The parent ends as that does, passing on signals if it is its tracer. */
static inline void hand_over_to(pid_t child)
{
	int status = 0;

	if (!child)
		return;
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
	_exit(!!status);
}

struct exec {
	char *args[2], *variables[2];
	int error;
};

static inline int try_exec(void *argument)
{
	struct exec *exec = argument;

	execve(exec->args[0], exec->args, exec->variables);
	exec->error = errno;
	return 1;
}

static inline void execute(const char *how, char *name, const char *rest)
{
	struct exec exec = { .args = { name } };
	static long stack[4096];
	pid_t child;

	if (asprintf(exec.variables, "PUPPET=%s", rest) < 0)
		abort();
	if (!strcmp(how, "execveat")) {
		syscall(__NR_execveat, open(name, O_PATH | O_CLOEXEC), "", exec.args,
			exec.variables, AT_EMPTY_PATH);
		exec.error = errno;
	} else if (!strcmp(how, "vfork")) {
		/* Some libcs' vfork() is fork(). */
		child = clone(try_exec, stack + ARRAY_SIZE(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
			      &exec);
		if (!exec.error)
			hand_over_to(child);
	} else {
		try_exec(&exec);
	}
	say(error_name(exec.error));
}

/* Return: a child that runs @name, once it has stopped or ended. */
static inline pid_t spawn(char *name, const char *script)
{
	pid_t child = fork();

	if (!child) {
		execute("exec", name, script);
		_exit(1);
	}
	waitpid(child, NULL, WUNTRACED);
	return child;
}

/* The child gets the rest of the script, which must make it stop. */
static inline void try_to_attach(char *name, const char *script)
{
	pid_t child = spawn(name, script);

	say(ptrace(PTRACE_SEIZE, child, 0, 0) ? error_name(errno) : "attached");
	kill(child, SIGKILL);
	_exit(0);
}

/* Names, with commas between. One that starts with a plus is only an interpreter. */
static inline void limit_runs(char *names)
{
	struct sysweir_run files[8];
	long count = 0;

	for (char *name; (name = strsep(&names, ",")) && *name; count++) {
		files[count].flags = *name == '+' ? SYSWEIR_RUN_AS_INTERPRETER : 0;
		files[count].fd = open(name + (*name == '+'), O_PATH | O_CLOEXEC);
	}
	if (prctl(PR_SET_RUNS, files, count, 0L, 0L))
		say(error_name(errno));
}

static inline void deny(const char *letters)
{
	struct program bpf = program_without(letters, result_for(ERRNO));

	if (prctl(PR_SET_DENIAL, bpf.code, bpf.length * sizeof(*bpf.code), 0L, 0L))
		say(error_name(errno));
}

static void *follow(void *script)
{
	char *rest = script, *operand;

	while (rest && (operand = strsep(&rest, " "))) {
		char *step = strsep(&operand, ":");
		pthread_t thread;

		if (!strcmp(step, "refused")) {
			say_refused();
		} else if (!strcmp(step, "layers")) {
			say(layers_in_status());
		} else if (!strcmp(step, "whoami")) {
			say_whether_root();
		} else if (!strcmp(step, "drop")) {
			if (setresuid(NOBODY, NOBODY, NOBODY))
				abort();
		} else if (!strcmp(step, "no_new_privs")) {
			prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		} else if (!strcmp(step, "xfilter")) {
			install_bitmap(bitmap_without(operand), ERRNO);
		} else if (!strcmp(step, "seccomp")) {
			install_program(program_without(operand, result_for(ERRNO)));
		} else if (!strcmp(step, "deny")) {
			deny(operand);
		} else if (!strcmp(step, "runs")) {
			limit_runs(operand);
		} else if (!strcmp(step, "write")) {
			say(close(open(operand, O_WRONLY)) ? "busy" : "opened");
		} else if (!strcmp(step, "call")) {
			say(syscall(number_of(*operand), atol(operand + 1)) < 0 ?
			    error_name(errno) : "ran");
		} else if (!strcmp(step, "mmap")) {
			try_to_map(operand, PROT_READ | PROT_EXEC, PROT_READ | PROT_EXEC, 0);
		} else if (!strcmp(step, "mprotect")) {
			try_to_map(operand, PROT_READ, PROT_READ | PROT_EXEC, 0);
		} else if (!strcmp(step, "map_data")) {
			try_to_map(operand, PROT_READ, PROT_READ, 0);
		} else if (!strcmp(step, "map_as_loader")) {
			try_to_map(operand, PROT_READ, PROT_READ, MAP_DENYWRITE);
		} else if (!strcmp(step, "spawn")) {
			spawn(operand, "refused");
		} else if (!strcmp(step, "attach")) {
			try_to_attach(operand, rest);
		} else if (!strcmp(step, "stop")) {
			raise(SIGSTOP);
		} else if (!strcmp(step, "fork")) {
			hand_over_to(fork());
		} else if (!strcmp(step, "traceme")) {
			ptrace(PTRACE_TRACEME, 0, 0, 0);
		} else if (!strcmp(step, "thread")) {
			pthread_create(&thread, NULL, follow, rest);
			pthread_join(thread, NULL);
		} else if (*step) {
			execute(step, operand, rest ?: "");
		}
	}
	_exit(0);
}

static struct outcome last_outcome;

/* Return: the report. The rest is in last_outcome. */
static inline const char *report_of(const char *script)
{
	static char report[512];
	struct child child;
	int ends[2];

	if (pipe2(ends, O_NONBLOCK))
		abort();
	child = start_child();
	if (!child.pid) {
		dup2(ends[1], REPORT_FD);
		follow(strdup(script));
	}
	last_outcome = finish_child(child);
	memset(report, 0, sizeof(report));
	read(ends[0], report, sizeof(report) - 1);
	close(ends[0]);
	close(ends[1]);
	if (last_outcome.status)
		strcat(report, WTERMSIG(last_outcome.status) == SIGSYS ? " killed" : " failed");
	return report + 1;
}

#define EXPECT_REPORT(expected, script)					\
	do {								\
		const char *report = report_of(script);			\
									\
		EXPECT_STREQ(expected, report);				\
	} while (0)

static inline void follow_script_if_puppet(void)
{
	if (getenv("PUPPET"))
		follow(getenv("PUPPET"));
}

#endif /* SYSWEIR_TEST_PUPPET_H */
