// SPDX-License-Identifier: MIT
//
// Runs in place of a program's entry point. Of the registers, the ABI gives a
// meaning only to %rsp and %rdx there. Some programs count on zero in the others.

#include "stub.h"

header:	.zero HEADER_SIZE
	endbr64
	push %rdx
	mov $157, %eax			// prctl
	mov $PR_SET_NO_NEW_PRIVS, %edi
	mov $1, %esi
	xor %edx, %edx
	xor %r10d, %r10d
	xor %r8d, %r8d
	syscall
	test %rax, %rax
	jnz refused

	lea program(%rip), %rax		// A struct sock_fprog.
	push %rax
	movzwl header + INSTRUCTIONS(%rip), %eax
	push %rax
	mov $317, %eax			// seccomp
	mov $SECCOMP_SET_MODE_FILTER, %edi
	mov header + FLAGS(%rip), %esi
	mov %rsp, %rdx
	syscall
	test %rax, %rax
	jnz refused

	add $16, %rsp
	pop %rdx
	lea header(%rip), %r11
	add header + ENTRY(%rip), %r11
	.irp scratch, %ecx, %esi, %edi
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

message:
	.ascii REFUSED_MESSAGE
message_end:
	.balign 8
program:
