	.file	"masked_and.c"
	.option nopic
	.option norelax
	.attribute arch, "rv32i2p1_m2p0_c2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.globl	masked_and
	.type	masked_and, @function
masked_and:
	lui	a3,%hi(cross)
	lui	a5,%hi(a)
	lui	a4,%hi(b)
	addi	a3,a3,%lo(cross)
	addi	a5,a5,%lo(a)
	addi	a4,a4,%lo(b)
 #APP
# 12 "programs/masked_and/masked_and.c" 1
	lw a2, 0(a5)
lw a1, 4(a4)
and a2, a2, a1
sw a2, 0(a3)
	addi sp, sp, -32        /* aleak: clears the write bus; a, b leaked on ram.last_written_word, lines 23 and 32 */
	sw zero, 0(sp)          /* aleak: clears the write bus; a, b leaked on ram.last_written_word, lines 23 and 32 */
	addi sp, sp, 32         /* aleak: clears the write bus; a, b leaked on ram.last_written_word, lines 23 and 32 */
li a2, 0
li a1, 0

# 0 "" 2
# 13 "programs/masked_and/masked_and.c" 1
	lw a2, 4(a5)
lw a1, 0(a4)
and a2, a2, a1
sw a2, 4(a3)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	lui	a1,%hi(sum)
	lui	a2,%hi(mask)
 #APP
# 17 "programs/masked_and/masked_and.c" 1
	lw a0, %lo(mask)(a2)    /* aleak: moves before line 42; b leaked on data_rdata_i, lines 31 and 44 */
	lw a6, 0(a3)
	addi sp, sp, -32        /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 44 and 46 */
	lw zero, 0(sp)          /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 44 and 46 */
	addi sp, sp, 32         /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 44 and 46 */
xor a6, a6, a0
lw a0, 4(a3)
	nop                     /* aleak: clears the operands; a, b leaked on load_store_unit_i.rdata_q, lines 44 and 46 */
	nop                     /* aleak: clears the operands; a, b leaked on id_stage_i.alu_operand_a, lines 44 and 46 */
	nop                     /* aleak: clears the operands; a, b leaked on id_stage_i.alu_operand_a, lines 44 and 46 */
xor a6, a6, a0
sw a6, %lo(sum)(a1)
li a6, 0
li a0, 0

# 0 "" 2
 #NO_APP
	lui	a3,%hi(c)
	addi	a3,a3,%lo(c)
 #APP
# 19 "programs/masked_and/masked_and.c" 1
	lw a6, 0(a4)            /* aleak: moves before line 57; a leaked on data_rdata_i, lines 46 and 59 */
	lw a0, 0(a5)
and a0, a0, a6
sw a0, 0(a3)
li a0, 0
li a6, 0

# 0 "" 2
# 20 "programs/masked_and/masked_and.c" 1
	lw a6, 0(a3)
lw a0, %lo(mask)(a2)
xor a6, a6, a0
sw a6, 0(a3)
li a6, 0
li a0, 0

# 0 "" 2
# 21 "programs/masked_and/masked_and.c" 1
	lw a2, 4(a5)
lw a0, 4(a4)
and a2, a2, a0
sw a2, 4(a3)
li a2, 0
li a0, 0

# 0 "" 2
# 22 "programs/masked_and/masked_and.c" 1
	lw a5, 4(a3)
lw a4, %lo(sum)(a1)
xor a5, a5, a4
sw a5, 4(a3)
li a5, 0
li a4, 0

# 0 "" 2
 #NO_APP
	ret
	.size	masked_and, .-masked_and
	.globl	mask
	.globl	c
	.globl	b
	.globl	a
	.section	.sbss,"aw",@nobits
	.align	2
	.type	sum, @object
	.size	sum, 4
sum:
	.zero	4
	.type	cross, @object
	.size	cross, 8
cross:
	.zero	8
	.type	mask, @object
	.size	mask, 4
mask:
	.zero	4
	.type	c, @object
	.size	c, 8
c:
	.zero	8
	.type	b, @object
	.size	b, 8
b:
	.zero	8
	.type	a, @object
	.size	a, 8
a:
	.zero	8
	.ident	"GCC: (12.2.0-14+deb12u1+11+b2) 12.2.0"
