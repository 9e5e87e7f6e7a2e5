	.cpu cortex-m3
	.arch armv7-m
	.fpu softvfp
	.eabi_attribute 20, 1
	.eabi_attribute 21, 1
	.eabi_attribute 23, 3
	.eabi_attribute 24, 1
	.eabi_attribute 25, 1
	.eabi_attribute 26, 1
	.eabi_attribute 30, 2
	.eabi_attribute 34, 1
	.eabi_attribute 18, 4
	.file	"masked_and.c"
	.text
	.align	1
	.p2align 2,,3
	.global	masked_and
	.syntax unified
	.thumb
	.thumb_func
	.type	masked_and, %function
masked_and:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	@ link register save eliminated.
	ldr	r3, .L3
	.syntax unified
@ 12 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3, #8]
ldr r1, [r3, #20]
and r2, r2, r1
str r2, [r3]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 13 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3, #12]
ldr r1, [r3, #16]
	push {r0}               /* aleak: clears the data buses; b leaked on system_load_rdata, lines 40 and 49 */
	pop {r0}                /* aleak: clears the data buses; b leaked on system_load_rdata, lines 40 and 49 */
and r2, r2, r1
str r2, [r3, #4]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 17 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3]
ldr r1, [r3, #28]
eor r2, r2, r1
ldr r1, [r3, #4]
	orr.w r0, r0, r0        /* aleak: clears the operands; a, b leaked on port_tree[4].value, lines 49 and 51 */
eor r2, r2, r1
str r2, [r3, #24]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 19 "programs/masked_and/masked_and.c" 1
	ldr r1, [r3, #16]       /* aleak: moves before line 58; a leaked on system_load_rdata, lines 51 and 60 */
	ldr r2, [r3, #8]
and r2, r2, r1
str r2, [r3, #32]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 20 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3, #32]
ldr r1, [r3, #28]
eor r2, r2, r1
str r2, [r3, #32]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 21 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3, #12]
ldr r1, [r3, #20]
and r2, r2, r1
str r2, [r3, #36]
mov r2, #0
mov r1, #0

@ 0 "" 2
@ 22 "programs/masked_and/masked_and.c" 1
	ldr r2, [r3, #36]
ldr r1, [r3, #24]
eor r2, r2, r1
str r2, [r3, #36]
mov r2, #0
mov r1, #0

@ 0 "" 2
	.thumb
	.syntax unified
	bx	lr
.L4:
	.align	2
.L3:
	.word	.LANCHOR0
	.size	masked_and, .-masked_and
	.global	mask
	.global	c
	.global	b
	.global	a
	.bss
	.align	2
	.set	.LANCHOR0,. + 0
	.type	cross, %object
	.size	cross, 8
cross:
	.space	8
	.type	a, %object
	.size	a, 8
a:
	.space	8
	.type	b, %object
	.size	b, 8
b:
	.space	8
	.type	sum, %object
	.size	sum, 4
sum:
	.space	4
	.type	mask, %object
	.size	mask, 4
mask:
	.space	4
	.type	c, %object
	.size	c, 8
c:
	.space	8
	.ident	"GCC: (15:12.2.rel1-1) 12.2.1 20221205"
