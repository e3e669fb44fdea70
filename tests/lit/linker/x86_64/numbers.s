# Ways in which hand-written code arrives at a number.
# RUN: %cc -nostdlib %s -o %t 2>&1 | FileCheck %s --check-prefix=WARN --implicit-check-not=warning
# RUN: %next %t | FileCheck %s

# CHECK-DAG: [getpid: getuid]
# CHECK-DAG: [getuid: getgid setuid]
# CHECK-DAG: [getgid: getegid geteuid]
# CHECK-DAG: [geteuid: getppid]
# CHECK-DAG: [getppid: getpgrp setsid]
# CHECK-DAG: [setsid: exit]
# WARN: warning: sysweir: _start+0x{{.*}} enters the kernel through the 32-bit ABI

	.globl _start
_start:
	push $39
	pop %rax
	syscall

	xor %eax, %eax
	mov $102, %al
	syscall

	cmp %rdi, %rsi
	sete %cl
	movzbl %cl, %ecx
	lea 104(%rcx), %eax
	syscall

	mov $107, %eax
	mov $108, %edx
	cmove %edx, %eax
	syscall

	movl $110, -8(%rsp)
	mov -8(%rsp), %eax
	syscall

	# Pushed on two paths, where the stack pointer is no longer known.
	sub %rdi, %rsp
	test %rsi, %rsi
	je 1f
	push $111
	jmp 2f
1:	push $112
2:	pop %rax
	syscall

	int $0x80
	mov $60, %eax
	syscall
	# Never reached.
	mov $169, %eax
	syscall
