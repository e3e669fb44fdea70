// SPDX-License-Identifier: MIT
//
// Runs in place of a program's entry point. Of the registers, the ABI gives a
// meaning only to %rsp and %rdx there. Some programs count on zero in the others.

#include "stub.h"

header:	.zero HEADER_SIZE
	endbr64
	push %rdx
	sub $STAT_ROOM, %rsp
	mov $157, %eax			// prctl
	mov $PR_GET_SECCOMP, %edi
	mov data + TAG(%rip), %esi
	xor %edx, %edx
	xor %r10d, %r10d
	xor %r8d, %r8d
	syscall
	cmp $-INSTALLED, %rax
	je start
	mov %rax, %r9			// Not zero to avoid seccomp().

	mov $157, %eax			// prctl
	mov $PR_SET_NO_NEW_PRIVS, %edi
	mov $1, %esi
	syscall
	test %rax, %rax
	jnz refused

	test %r9, %r9
	jz install
	cmpl $0, data + IS_DYNAMIC(%rip)
	je install
	movq $0, 16(%rsp)		// st_nlink
	mov $262, %eax			// newfstatat
	mov $AT_FDCWD, %edi
	lea tasks(%rip), %rsi
	mov %rsp, %rdx
	syscall
	cmpq $LONE_LINKS, 16(%rsp)
	cmovne %r10, %r9

install:
	movzwl header + INSTRUCTIONS(%rip), %eax
	add $PREAMBLE_LENGTH, %eax
	mov %rax, (%rsp)		// A struct sock_fprog.
	lea data + PROGRAM(%rip), %rax
	mov %rax, 8(%rsp)
	mov %rsp, %rdx
	mov $157, %eax			// prctl
	mov $PR_SET_SECCOMP, %edi
	mov $SECCOMP_MODE_FILTER, %esi
	test %r9, %r9
	jnz 1f
	mov $317, %eax			// seccomp
	mov $SECCOMP_SET_MODE_FILTER, %edi
	mov header + FLAGS(%rip), %esi
1:	syscall
	test %rax, %rax
	jnz refused

start:
	add $STAT_ROOM, %rsp
	pop %rdx
	lea header(%rip), %r11
	add header + ENTRY(%rip), %r11
	.irp scratch, %eax, %ecx, %esi, %edi, %r9d
	xor \scratch, \scratch
	.endr
	jmp *%r11

refused:
	mov $1, %eax			// write
	mov $2, %edi
	lea message(%rip), %rsi
	mov $message_end - message, %edx
	syscall
	mov $231, %eax			// exit_group
	mov $REFUSED_STATUS, %edi
	syscall
	ud2

tasks:	.asciz "/proc/self/task"
message:
	.ascii REFUSED_MESSAGE
message_end:
	.balign 8
data:
