/* SPDX-License-Identifier: GPL-2.0 */
/*
 * System call instructions at known addresses. A confined test makes every call
 * through one of these, and none through libc.
 */
#ifndef SYSWEIR_TEST_SITES_H
#define SYSWEIR_TEST_SITES_H

#include <asm/unistd.h>

#define STRING_(x)	#x
#define STRING(x)	STRING_(x)
#define LABEL(name)	".globl " #name "\n.hidden " #name "\n" #name ":\n"

#if defined(__x86_64__)

#define SITE_CODE(name)						\
	"mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi\n"	\
	"mov %rcx, %rdx; mov %r8, %r10\n"			\
	LABEL(name##_site) "syscall; ret\n"
#define THREAD_CODE						\
	"mov $" STRING(__NR_clone) ", %eax\n"			\
	LABEL(start_thread_site) "syscall\n"			\
	"test %eax, %eax; jnz 1f; call *%rdx; 1: ret\n"
#define RESTORER_CODE						\
	"mov $" STRING(__NR_rt_sigreturn) ", %eax\n"		\
	LABEL(restorer_site) "syscall\n"
#define PROGRAM_CODE						\
	"mov $" STRING(__NR_getpid) ", %eax\n"			\
	LABEL(program_getpid) "syscall\n"			\
	"mov $" STRING(__NR_exit_group) ", %eax; mov $42, %edi\n" \
	LABEL(program_exit) "syscall\n"
#define WIDE_CODE								\
	"mov (%rdi), %rax; mov 16(%rdi), %rsi; mov 24(%rdi), %rdx\n"		\
	"mov 32(%rdi), %r10; mov 40(%rdi), %r8; mov 48(%rdi), %r9\n"		\
	"mov 8(%rdi), %rdi\n" LABEL(call_wide_site) "syscall; ret\n"
#define TEST_AUDIT_ARCH		AUDIT_ARCH_X86_64
#define TEST_ELF_MACHINE	EM_X86_64
#define SAVED_PC(context)	((context)->uc_mcontext.gregs[REG_RIP])
#define SAVED_THIRD_ARGUMENT(context)	((context)->uc_mcontext.gregs[REG_RDX])

#define IA32_GETPID		20

long call_int80(void);
extern const char int80_site[];
asm(".pushsection .text\n" LABEL(call_int80) "mov $" STRING(IA32_GETPID) ", %eax\n"
	LABEL(int80_site) "int $0x80; ret\n.popsection\n");

#elif defined(__aarch64__)

#define SITE_CODE(name)							\
	"mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4\n"	\
	LABEL(name##_site) "svc #0; ret\n"
#define THREAD_CODE						\
	"mov x8, #" STRING(__NR_clone) "\n"			\
	LABEL(start_thread_site) "svc #0\n"			\
	"cbnz x0, 1f; blr x2; 1: ret\n"
#define RESTORER_CODE						\
	"mov x8, #" STRING(__NR_rt_sigreturn) "\n"		\
	LABEL(restorer_site) "svc #0\n"
#define PROGRAM_CODE						\
	"mov x8, #" STRING(__NR_getpid) "\n"			\
	LABEL(program_getpid) "svc #0\n"			\
	"mov x8, #" STRING(__NR_exit_group) "; mov x0, #42\n"	\
	LABEL(program_exit) "svc #0\n"
#define WIDE_CODE								\
	"ldp x1, x2, [x0, #16]; ldp x3, x4, [x0, #32]; ldr x5, [x0, #48]\n"	\
	"ldp x8, x0, [x0]\n" LABEL(call_wide_site) "svc #0; ret\n"
#define TEST_AUDIT_ARCH		AUDIT_ARCH_AARCH64
#define TEST_ELF_MACHINE	EM_AARCH64
#define SAVED_PC(context)	((context)->uc_mcontext.pc)
#define SAVED_THIRD_ARGUMENT(context)	((context)->uc_mcontext.regs[2])

#endif

asm(".pushsection .text\n.balign 16\n"
	LABEL(call_a) SITE_CODE(call_a) LABEL(call_a_end)
	LABEL(call_b) SITE_CODE(call_b)
	LABEL(call_c) SITE_CODE(call_c)
	LABEL(call_exit) SITE_CODE(call_exit)
	LABEL(call_wide) WIDE_CODE
	LABEL(start_thread) THREAD_CODE
	LABEL(restorer) RESTORER_CODE
	LABEL(program) PROGRAM_CODE LABEL(program_end)
	".popsection\n");

typedef long (*syscall_fn)(long nr, long a, long b, long c, long d);

long call_a(long nr, long a, long b, long c, long d);
long call_b(long nr, long a, long b, long c, long d);
long call_c(long nr, long a, long b, long c, long d);
long call_exit(long nr, long a, long b, long c, long d);
extern const char call_a_site[], call_a_end[], call_b_site[], call_c_site[], call_exit_site[];

/* The number, and all six arguments. */
struct words {
	long all[7];
};

long call_wide(const struct words *words);
extern const char call_wide_site[];

/* @body must not return. */
long start_thread(long flags, void *stack, void (*body)(void));
extern const char start_thread_site[];

void restorer(void);
extern const char restorer_site[];

/* A whole program, to be copied into a file: getpid(), then exit_group(42). */
extern const char program[], program_getpid[], program_exit[], program_end[];

#endif /* SYSWEIR_TEST_SITES_H */
