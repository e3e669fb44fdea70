// SPDX-License-Identifier: GPL-2.0
/*
 * The modules of a dynamic program.
 *
 * The program and its library are tiny files. The loader is a copy of this test
 * that starts in one of its functions, which do without libc.
 */
#include "puppet.h"
#include "sha256.h"

#define CODE		(PROT_READ | PROT_EXEC)
#define AT(field)	offsetof(struct file, field)
#define LACKS		"a library that the policy lacks"
#define NO_MODULES_CODE	"no code of the policy's modules"

enum { PROGRAM, LOADER, LIBRARY, MODULE_COUNT };

#define MODULE_SIZE	0x1000000
#define LIBRARY_NAME	1

#if defined(__x86_64__)
#define ENTRY		__attribute__((force_align_arg_pointer, no_stack_protector)) static void
#else
#define ENTRY		__attribute__((no_stack_protector)) static void
#endif

#define SYSCALL(name, ...)	call_wide(&(struct words){ { __NR_##name, __VA_ARGS__ } })

struct file {
	Elf64_Ehdr header;
	Elf64_Phdr load, notes, interpreter, flow;
	char loader[8], code[64];
	struct encoded policy;
};

static struct file small_file(void)
{
	struct file file = {
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1 },
			.e_type = ET_DYN,
			.e_machine = TEST_ELF_MACHINE,
			.e_phoff = AT(load),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 4,
		},
		.load = { PT_LOAD, PF_R | PF_X, .p_filesz = AT(policy), .p_memsz = AT(policy) },
		.loader = "loader",
	};

	memcpy(file.code, call_a, call_a_end - (const char *)call_a);
	return file;
}

static void save_file(const char *name, const struct file *file)
{
	int fd = open(name, O_WRONLY | O_CREAT, 0755);

	if (write(fd, file, sizeof(*file)) != sizeof(*file) || close(fd))
		abort();
}

/* The note lies past the page of code. */
static void save_library(const char *name, char in_code, char in_note)
{
	struct file file = small_file();
	int fd;

	file.notes = (Elf64_Phdr){ PT_NOTE, .p_offset = SYSFLOW_CODE_ALIGNMENT, .p_filesz = 1 };
	file.code[sizeof(file.code) - 1] = in_code;
	save_file(name, &file);
	fd = open(name, O_WRONLY);
	if (pwrite(fd, &in_note, 1, SYSFLOW_CODE_ALIGNMENT) != 1 || close(fd))
		abort();
}

static void digest_code(const char *name, uint8_t digest[DIGEST_SIZE])
{
	int fd = open(name, O_RDONLY);
	FILE *material = fopen("material", "w");
	Elf64_Ehdr header;
	Elf64_Phdr phdr;

	pread(fd, &header, sizeof(header), 0);
	for (int i = 0; i < header.e_phnum; i++) {
		uint64_t unit, slack, place[2];
		char *bytes;

		pread(fd, &phdr, sizeof(phdr), header.e_phoff + i * sizeof(phdr));
		if (phdr.p_type != PT_NOTE && (phdr.p_type != PT_LOAD || !(phdr.p_flags & PF_X)))
			continue;
		unit = phdr.p_type == PT_NOTE ? 1 : SYSFLOW_CODE_ALIGNMENT;
		slack = phdr.p_offset % unit;
		place[0] = phdr.p_vaddr - slack;
		place[1] = (phdr.p_filesz + slack + unit - 1) / unit * unit;
		bytes = calloc(1, place[1]);
		pread(fd, bytes, place[1], phdr.p_offset - slack);
		fwrite(place, sizeof(place), phdr.p_type == PT_LOAD, material);
		fwrite(bytes, 1, place[1], material);
		free(bytes);
	}
	fclose(material);
	close(fd);
	digest_file("material", digest);
}

static void save_loader(void (*entry)(void))
{
	int fd;

	save("loader", NO_FILTER);
	fd = open("loader", O_WRONLY);
	if (pwrite(fd, &entry, sizeof(entry), offsetof(Elf64_Ehdr, e_entry)) < 0 || close(fd))
		abort();
}

static struct sysflow_modules *modules_of(struct file *file)
{
	size_t size = sizeof(struct sysflow_modules) + MODULE_COUNT * sizeof(struct sysflow_module);

	return (void *)&file->policy + file->policy.header.size - size - sizeof("\0library\0");
}

/* The library may make getpid, but not twice in a row. The loader may do anything. */
static struct file prepare(void (*entry)(void), unsigned int flags)
{
	static const char names[] = "\0library\0";
	uint32_t site = AT(code) + (call_a_site - (const char *)call_a);
	struct file file = small_file();
	struct sysflow_modules *table;
	struct policy policy = {};
	int in_library = add_state_at(&policy, LIBRARY * MODULE_SIZE + site, __NR_getpid);

	add_state_at(&policy, site, __NR_getppid);
	add_state_at(&policy, LOADER * MODULE_SIZE + (unsigned long)call_wide_site, ANY_NUMBER);
	add_state_at(&policy, LOADER * MODULE_SIZE + (unsigned long)call_exit_site, __NR_exit_group);
	memset(policy.rows, 0xff, sizeof(policy.rows));
	policy.rows[in_library] &= ~(1ULL << in_library);

	enter_scratch_directory();
	save_loader(entry);
	save_library("library", 0, 0);
	file.policy = encode(&policy);
	file.policy.header.flags = SYSFLOW_FLAG_MODULES | flags;
	file.policy.header.size = (file.policy.header.size + 7) / 8 * 8 + sizeof(*table) +
				  MODULE_COUNT * sizeof(table->modules[0]) + sizeof(names);
	table = modules_of(&file);
	*table = (struct sysflow_modules){ MODULE_COUNT, sizeof(names) };
	for (int i = 0; i < MODULE_COUNT; i++)
		table->modules[i] = (struct sysflow_module){ .address = i * MODULE_SIZE, MODULE_SIZE };
	table->modules[LOADER].flags = SYSFLOW_MODULE_RESIDENT;
	table->modules[LIBRARY].name = LIBRARY_NAME;
	memcpy(&table->modules[MODULE_COUNT], names, sizeof(names));
	digest_code("loader", table->modules[LOADER].digest);
	digest_code("library", table->modules[LIBRARY].digest);

	file.header.e_entry = AT(code);
	file.interpreter = (Elf64_Phdr){ PT_INTERP, .p_offset = AT(loader), .p_filesz = 8 };
	file.flow = (Elf64_Phdr){ PT_SYSWEIR_FLOW, .p_offset = AT(policy) };
	return file;
}

/* The status is an errno, of the exec or of what the loader tried last. */
static struct outcome run(struct file file)
{
	struct child child;

	file.flow.p_filesz = file.policy.header.size;
	seal(&file.policy, file.policy.header.size);
	save_file("program", &file);
	child = start_child();
	if (!child.pid) {
		execl("program", "program", NULL);
		_exit(errno);
	}
	return finish_child(child);
}

#define EXPECT_REFUSED(result, error, text)		\
	do {						\
		struct outcome refused = (result);	\
							\
		EXPECT_STATUS(error, refused);		\
		EXPECT_LINE(refused, text);		\
	} while (0)

static long checked(long result)
{
	if (result < 0)
		leave(-result);
	return result;
}

static long open_library(int flags)
{
	return checked(SYSCALL(openat, AT_FDCWD, (long)"library", flags));
}

static long map_library(int rights, long address)
{
	return checked(SYSCALL(mmap, address, 1, rights, MAP_PRIVATE, open_library(O_RDONLY), 0));
}

static void call_in(long base, long nr)
{
	checked(CALL(((syscall_fn)(base + AT(code))), nr));
}

ENTRY uses_library(void)
{
	call_in(map_library(CODE, 0), __NR_getpid);
	leave(0);
}

TEST(listed_library_makes_its_call)
{
	struct file file = prepare(uses_library, 0);

	EXPECT_CLEAN(run(file), 0);
	modules_of(&file)->modules[LOADER].flags = 0;
	EXPECT_CLEAN(run(file), 0);
}

ENTRY makes_the_programs_call(void)
{
	call_in(map_library(CODE, 0), __NR_getppid);
	leave(0);
}

TEST(a_site_is_of_one_module)
{
	struct outcome outcome = run(prepare(makes_the_programs_call, 0));

	EXPECT_KILLED(outcome, 0, "layer=origin");
	EXPECT_LINE(outcome, " library=\"library\"");
}

ENTRY calls_twice(void)
{
	long base = map_library(CODE, 0);

	call_in(base, __NR_getpid);
	call_in(base, __NR_getpid);
	leave(0);
}

TEST(order_holds_in_a_library)
{
	EXPECT_KILLED(run(prepare(calls_twice, 0)), 0, "layer=flow");
}

/* Into the same inode, so that a stale digest would show. */
TEST(another_build_is_refused)
{
	struct file file = prepare(uses_library, SYSFLOW_FLAG_MAKES_CODE);

	EXPECT_CLEAN(run(file), 0);
	save_library("library", 1, 0);
	EXPECT_REFUSED(run(file), EACCES, LACKS);
	save_library("library", 0, 1);
	EXPECT_REFUSED(run(file), EACCES, LACKS);
	save_library("library", 0, 0);
	EXPECT_CLEAN(run(file), 0);
}

TEST(layers_that_only_log_admit_it)
{
	struct file file = prepare(uses_library, 0);

	save_library("library", 1, 0);
	file.policy.header.log_layers = FLOW;
	EXPECT_REFUSED(run(file), EACCES, LACKS);
	file.policy.header.log_layers = BOTH;
	EXPECT_REFUSED(run(file), 0, "sysweir: admitted");
}

TEST(another_loader_is_refused)
{
	struct file file = prepare(uses_library, 0);

	modules_of(&file)->modules[LOADER].digest[0] ^= 1;
	EXPECT_REFUSED(run(file), ELIBBAD, "another loader");
}

ENTRY maps_twice(void)
{
	map_library(CODE, 0);
	uses_library();
}

TEST(second_mapping_is_refused)
{
	EXPECT_REFUSED(run(prepare(maps_twice, 0)), EACCES, "mapped already");
}

ENTRY maps_again_elsewhere(void)
{
	long first = map_library(CODE, 0);

	checked(SYSCALL(munmap, first, 1));
	call_in(map_library(CODE, first - MODULE_SIZE), __NR_getpid);
	leave(0);
}

TEST(unmapped_library_may_come_back)
{
	EXPECT_CLEAN(run(prepare(maps_again_elsewhere, 0)), 0);
}

ENTRY grows(void)
{
	leave(SYSCALL(mremap, map_library(CODE, 0), 1, MODULE_SIZE, MREMAP_MAYMOVE) < 0);
}

TEST(module_cannot_move_or_grow)
{
	EXPECT_REFUSED(run(prepare(grows, SYSFLOW_FLAG_MAKES_CODE)), 1, "cannot move");
}

ENTRY writes_after_mapping(void)
{
	map_library(CODE, 0);
	open_library(O_WRONLY);
	leave(0);
}

ENTRY maps_while_writing(void)
{
	open_library(O_WRONLY);
	uses_library();
}

TEST(mapped_library_cannot_be_written)
{
	EXPECT_STATUS(ETXTBSY, run(prepare(writes_after_mapping, 0)));
	EXPECT_REFUSED(run(prepare(maps_while_writing, 0)), EACCES, "open for writing");
}

ENTRY maps_anonymous_code(void)
{
	checked(SYSCALL(mmap, 0, 1, CODE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	leave(0);
}

ENTRY maps_writable_code(void)
{
	map_library(CODE | PROT_WRITE, 0);
	leave(0);
}

ENTRY turns_data_into_code(void)
{
	checked(SYSCALL(mprotect, map_library(PROT_READ, 0), 1, CODE));
	leave(0);
}

TEST(only_a_program_that_makes_code_gets_other_executable_memory)
{
	void (*const ways[])(void) = { maps_anonymous_code, maps_writable_code, turns_data_into_code };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EXPECT_REFUSED(run(prepare(ways[i], 0)), EACCES, NO_MODULES_CODE);
		EXPECT_CLEAN(run(prepare(ways[i], SYSFLOW_FLAG_MAKES_CODE)), 0);
	}
}

ENTRY calls_from_a_copy(void)
{
	long copy = SYSCALL(mmap, 0, 1, CODE | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	checked(SYSCALL(read, open_library(O_RDONLY), copy, AT(policy)));
	call_in(copy, __NR_getpid);
	leave(0);
}

TEST(made_code_makes_no_call)
{
	EXPECT_KILLED(run(prepare(calls_from_a_copy, SYSFLOW_FLAG_MAKES_CODE)), 0, "layer=origin");
}

#define EXPECT_DAMAGED(field, value)				\
	do {							\
		struct file damaged = file;			\
								\
		modules_of(&damaged)->field = (value);		\
		EXPECT_REFUSED(run(damaged), EBADMSG, "");	\
	} while (0)

TEST(damaged_table_fails_the_exec)
{
	struct file file = prepare(uses_library, 0);

	EXPECT_DAMAGED(count, MODULE_COUNT + 1);
	EXPECT_DAMAGED(names_size, 1);
	EXPECT_DAMAGED(modules[PROGRAM].address, 1);
	EXPECT_DAMAGED(modules[LOADER].size, MODULE_SIZE + 1);
	EXPECT_DAMAGED(modules[LIBRARY].size, UINT32_MAX);
	EXPECT_DAMAGED(modules[LIBRARY].flags, SYSFLOW_MODULE_RESIDENT);
	EXPECT_DAMAGED(modules[LIBRARY].name, 100);
}

TEST(static_program_has_no_modules)
{
	struct file file = prepare(uses_library, 0);

	file.interpreter.p_type = PT_NULL;
	EXPECT_REFUSED(run(file), EOPNOTSUPP, "has modules");
}

TEST_HARNESS_MAIN
