	.file	"refresh.c"
	.option nopic
	.option norelax
	.attribute arch, "rv32i2p1_m2p0_c2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.globl	refresh
	.type	refresh, @function
refresh:
	lui	a3,%hi(out)
	lui	a5,%hi(in)
	addi	a3,a3,%lo(out)
	addi	a5,a5,%lo(in)
	lui	a4,%hi(mask)
 #APP
# 12 "programs/refresh/refresh.c" 1
	lw a2, 0(a5)
lw a1, %lo(mask)(a4)
xor a2, a2, a1
sw a2, 0(a3)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	lui	a2,%hi(zero_.0)
 #APP
# 14 "programs/refresh/refresh.c" 1
	lw a1, %lo(zero_.0)(a2)
sw a1, %lo(zero_.0)(a2)
li a1, 0
li a0, 0

# 0 "" 2
# 16 "programs/refresh/refresh.c" 1
	lw a2, 4(a5)
lw a1, %lo(mask)(a4)
xor a2, a2, a1
sw a2, 4(a3)
	addi sp, sp, -32        /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 41 and 22 */
	sw zero, 0(sp)          /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 41 and 22 */
	addi sp, sp, 32         /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 41 and 22 */
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	ret
	.size	refresh, .-refresh
	.globl	mask
	.globl	out
	.globl	in
	.section	.sbss,"aw",@nobits
	.align	2
	.type	zero_.0, @object
	.size	zero_.0, 4
zero_.0:
	.zero	4
	.type	mask, @object
	.size	mask, 4
mask:
	.zero	4
	.type	out, @object
	.size	out, 8
out:
	.zero	8
	.type	in, @object
	.size	in, 8
in:
	.zero	8
	.ident	"GCC: (12.2.0-14+deb12u1+11+b2) 12.2.0"
