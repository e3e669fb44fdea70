// SPDX-License-Identifier: MIT
//
// Runs in place of a program's entry point. Of the registers, the ABI gives a
// meaning only to sp and x0 there. Some programs count on zero in the others.

#include "stub.h"

header:	.zero HEADER_SIZE
	bti c
	mov x9, x0
	adr x10, header
	mov x8, #167			// prctl
	mov x0, #PR_SET_NO_NEW_PRIVS
	mov x1, #1
	mov x2, #0
	mov x3, #0
	mov x4, #0
	svc #0
	cbnz x0, refused

	ldrh w0, [x10, #INSTRUCTIONS]	// A struct sock_fprog.
	adr x1, program
	stp x0, x1, [sp, #-16]!
	mov x8, #277			// seccomp
	mov x0, #SECCOMP_SET_MODE_FILTER
	ldr w1, [x10, #FLAGS]
	mov x2, sp
	svc #0
	cbnz x0, refused

	add sp, sp, #16
	mov x0, x9
	ldr x16, [x10, #ENTRY]
	add x16, x16, x10
	.irp scratch, x1, x2, x8, x9, x10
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

message:
	.ascii REFUSED_MESSAGE
message_end:
	.balign 8
program:
