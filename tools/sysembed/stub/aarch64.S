// SPDX-License-Identifier: MIT
//
// Runs in place of a program's entry point. Of the registers, the ABI gives a
// meaning only to sp and x0 there. Some programs count on zero in the others.

#include "stub.h"

header:	.zero HEADER_SIZE
	bti c
	mov x9, x0
	adr x10, header
	adr x11, data
	sub sp, sp, #STAT_ROOM
	mov x8, #167			// prctl
	mov x0, #PR_GET_SECCOMP
	ldr w1, [x11, #TAG]
	mov x2, #0
	mov x3, #0
	mov x4, #0
	svc #0
	cmn x0, #INSTALLED
	b.eq start
	mov x12, x0			// Not zero to avoid seccomp().

	mov x0, #PR_SET_NO_NEW_PRIVS
	mov x1, #1
	svc #0
	cbnz x0, refused

	cbz x12, install
	ldr w0, [x11, #IS_DYNAMIC]
	cbz w0, install
	str wzr, [sp, #20]		// st_nlink
	mov x8, #79			// newfstatat
	mov x0, #AT_FDCWD
	adr x1, tasks
	mov x2, sp
	svc #0
	ldr w0, [sp, #20]
	cmp w0, #LONE_LINKS
	csel x12, x12, xzr, eq

install:
	ldrh w0, [x10, #INSTRUCTIONS]	// A struct sock_fprog.
	add x0, x0, #PREAMBLE_LENGTH
	add x1, x11, #PROGRAM
	stp x0, x1, [sp]
	mov x2, sp
	mov x8, #167			// prctl
	mov x0, #PR_SET_SECCOMP
	mov x1, #SECCOMP_MODE_FILTER
	cbnz x12, 1f
	mov x8, #277			// seccomp
	mov x0, #SECCOMP_SET_MODE_FILTER
	ldr w1, [x10, #FLAGS]
1:	svc #0
	cbnz x0, refused

start:
	add sp, sp, #STAT_ROOM
	mov x0, x9
	ldr x16, [x10, #ENTRY]
	add x16, x16, x10
	.irp scratch, x1, x2, x8, x9, x10, x11, x12
	mov \scratch, #0
	.endr
	cbz x0, 1f
	br x16
1:	ret x16				// The kernel enters with no need of a bti.

refused:
	mov x8, #64			// write
	mov x0, #2
	adr x1, message
	adr x2, message_end
	sub x2, x2, x1
	svc #0
	mov x8, #94			// exit_group
	mov x0, #REFUSED_STATUS
	svc #0
	udf #1

tasks:	.asciz "/proc/self/task"
message:
	.ascii REFUSED_MESSAGE
message_end:
	.balign 8
data:
