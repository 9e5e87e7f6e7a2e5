	.file	"aes.c"
	.option nopic
	.option norelax
	.attribute arch, "rv32i2p1_m2p0_c2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.type	mix_column, @function
mix_column:
	mv	a6,a1
	li	a2,0
	lui	a4,%hi(temp)
	li	a7,283
	li	t1,4
.L2:
	mv	a5,a2
	addi	a2,a2,1
	andi	a3,a2,3
	slli	a3,a3,2
	add	a3,a1,a3
 #APP
# 65 "programs/aes/aes.c" 1
	lw t3, 0(a6)
lw t4, 0(a3)
xor t3, t3, t4
sw t3, %lo(temp)(a4)
li t3, 0
li t4, 0

# 0 "" 2
# 66 "programs/aes/aes.c" 1
	lw t3, %lo(temp)(a4)
slli t4, t3, 24
srai t4, t4, 31
and t4, t4, a7
slli t3, t3, 1
xor t3, t3, t4
sw t3, %lo(temp)(a4)
li t3, 0
li t4, 0

# 0 "" 2
# 67 "programs/aes/aes.c" 1
	lw t4, %lo(temp)(a4)
lw t3, 0(a3)
xor t4, t4, t3
sw t4, %lo(temp)(a4)
li t4, 0
li t3, 0

# 0 "" 2
 #NO_APP
	addi	a3,a5,2
	addi	a5,a5,3
	andi	a3,a3,3
	andi	a5,a5,3
	slli	a3,a3,2
	slli	a5,a5,2
	add	a3,a1,a3
	add	a5,a1,a5
 #APP
# 68 "programs/aes/aes.c" 1
	lw t3, %lo(temp)(a4)
lw t4, 0(a3)
xor t3, t3, t4
lw t4, 0(a5)
xor t3, t3, t4
	sw zero, 0(a0)          /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 292 and 69 */
sw t3, 0(a0)
li t3, 0
li t4, 0

# 0 "" 2
 #NO_APP
	addi	a6,a6,4
	addi	a0,a0,4
	bne	a2,t1,.L2
	ret
	.size	mix_column, .-mix_column
	.align	1
	.type	build_masked_sbox, @function
build_masked_sbox:
	lui	a1,%hi(.LANCHOR0)
	addi	a1,a1,%lo(.LANCHOR0)
	lw	a7,0(a1)
	lw	a6,4(a1)
	lui	a2,%hi(.LANCHOR1)
	addi	a2,a2,%lo(.LANCHOR1)
	li	a4,0
	li	a0,256
.L6:
	lw	a3,0(a2)
	xor	a5,a7,a4
	slli	a5,a5,2
	add	a5,a1,a5
	xor	a3,a3,a6
	sw	a3,1024(a5)
	addi	a4,a4,1
	addi	a2,a2,4
	bne	a4,a0,.L6
 #APP
# 103 "programs/common/masking.h" 1
	.irp reg, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
li \reg, 0
.endr
# 0 "" 2
 #NO_APP
	ret
	.size	build_masked_sbox, .-build_masked_sbox
	.align	1
	.globl	aes_encrypt
	.type	aes_encrypt, @function
aes_encrypt:
	addi	sp,sp,-64
	sw	s5,36(sp)
	lui	a2,%hi(masks)
	lui	s5,%hi(.LANCHOR0)
	sw	ra,60(sp)
	sw	s0,56(sp)
	sw	s1,52(sp)
	sw	s2,48(sp)
	sw	s3,44(sp)
	sw	s4,40(sp)
	sw	s6,32(sp)
	sw	s7,28(sp)
	sw	s8,24(sp)
	sw	s9,20(sp)
	sw	s10,16(sp)
	sw	s11,12(sp)
	addi	s5,s5,%lo(.LANCHOR0)
	addi	a2,a2,%lo(masks)
 #APP
# 74 "programs/aes/aes.c" 1
	lbu a5, 0(a2)
sw a5, 0(s5)
li a5, 0
li a4, 0

# 0 "" 2
# 75 "programs/aes/aes.c" 1
	lbu a5, 1(a2)
sw a5, 4(s5)
li a5, 0
li a4, 0

# 0 "" 2
 #NO_APP
	li	a4,0
	li	a1,4
.L9:
	addi	a5,a4,2
	slli	a3,a4,2
	add	a3,s5,a3
	add	a5,a2,a5
 #APP
# 77 "programs/aes/aes.c" 1
	lbu s0, 0(a5)
sw s0, 8(a3)
li s0, 0
li a0, 0

# 0 "" 2
 #NO_APP
	addi	a4,a4,1
	bne	a4,a1,.L9
	addi	a1,s5,8
	addi	a0,s5,24
	call	mix_column
	li	a4,0
	li	a2,4
.L10:
	addi	a5,a4,8
	slli	a3,a4,2
	slli	a5,a5,2
	add	a5,s5,a5
	add	a3,s5,a3
 #APP
# 80 "programs/aes/aes.c" 1
	lw a0, 4(s5)
lw a1, 8(a3)
xor a0, a0, a1
sw a0, 8(a5)
li a0, 0
li a1, 0

# 0 "" 2
 #NO_APP
	addi	a3,a4,12
	addi	a5,a4,4
	slli	a3,a3,2
	slli	a5,a5,2
	add	a3,s5,a3
	add	a5,s5,a5
 #APP
# 81 "programs/aes/aes.c" 1
	lw a0, 0(s5)
lw a1, 8(a5)
xor a0, a0, a1
sw a0, 8(a3)
li a0, 0
li a1, 0

# 0 "" 2
 #NO_APP
	addi	a4,a4,1
	bne	a4,a2,.L10
	call	build_masked_sbox
	lui	s6,%hi(.LANCHOR2)
	li	a1,0
	addi	s6,s6,%lo(.LANCHOR2)
	lui	s0,%hi(temp)
	li	a0,16
.L11:
	slli	a3,a1,2
	add	a3,s6,a3
	add	a4,s6,a1
 #APP
# 96 "programs/aes/aes.c" 1
	lbu a5, -1984(a4)
	addi sp, sp, -32        /* aleak: clears the read bus; key leaked on data_rdata_i, lines 220 and 226 */
	lw zero, 0(sp)          /* aleak: clears the read bus; key leaked on data_rdata_i, lines 220 and 226 */
	addi sp, sp, 32         /* aleak: clears the read bus; key leaked on data_rdata_i, lines 220 and 226 */
sw a5, -2048(a3)
	addi sp, sp, -32        /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 220 and 227 */
	sw zero, 0(sp)          /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 220 and 227 */
	addi sp, sp, 32         /* aleak: clears the write bus; key leaked on ram.last_written_word, lines 220 and 227 */
li a5, 0
li a2, 0

# 0 "" 2
# 97 "programs/aes/aes.c" 1
	lbu a5, -1968(a4)
	addi sp, sp, -32        /* aleak: clears the read bus; key leaked on data_rdata_i, lines 227 and 239 */
	lw zero, 0(sp)          /* aleak: clears the read bus; key leaked on data_rdata_i, lines 227 and 239 */
	addi sp, sp, 32         /* aleak: clears the read bus; key leaked on data_rdata_i, lines 227 and 239 */
sw a5, %lo(temp)(s0)
li a5, 0
li a2, 0

# 0 "" 2
 #NO_APP
	andi	a5,a1,3
	addi	a2,a5,12
	slli	a2,a2,2
	add	a2,s5,a2
 #APP
# 98 "programs/aes/aes.c" 1
	lw s1, -2048(a3)
lw a6, 8(a2)
xor s1, s1, a6
lw a6, %lo(temp)(s0)
	li a2, 0                /* aleak: moves before line 243; key leaked on multdiv_i.mac_res, lines 241 and 243 */
	xor s1, s1, a6
	sw s1, -2048(a3)
	li s1, 0

# 0 "" 2
# 99 "programs/aes/aes.c" 1
	li a6, 0
	lbu s1, -1952(a4)
	sw s1, %lo(temp)(s0)
	li s1, 0

# 0 "" 2
 #NO_APP
	addi	a5,a5,4
	slli	a5,a5,2
	add	a5,s5,a5
 #APP
# 100 "programs/aes/aes.c" 1
	lw a2, %lo(temp)(s0)
lw a4, 8(a5)
xor a2, a2, a4
	sw zero, -1936(a3)      /* aleak: wipes what is overwritten; key leaked on ram.written_word, line 265 */
sw a2, -1936(a3)
li a2, 0
li a4, 0

# 0 "" 2
 #NO_APP
	addi	a1,a1,1
	bne	a1,a0,.L11
	lui	s7,%hi(.LANCHOR0+1024)
	lui	s3,%hi(.LANCHOR1)
	li	s2,0
	addi	s7,s7,%lo(.LANCHOR0+1024)
	addi	s3,s3,%lo(.LANCHOR1)
	li	s8,16
	li	s1,4
	li	s4,9
.L12:
	li	a3,0
	li	a4,0
.L13:
	andi	a5,a3,15
	slli	a5,a5,2
	add	a5,s6,a5
 #APP
# 124 "programs/aes/aes.c" 1
	lw a1, -1936(a5)
lw a2, -2048(a5)
xor a1, a1, a2
	sw zero, %lo(temp)(s0)  /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 306 and 293 */
sw a1, %lo(temp)(s0)
li a1, 0
li a2, 0

# 0 "" 2
 #NO_APP
	slli	a5,a4,2
	add	a5,s6,a5
 #APP
# 125 "programs/aes/aes.c" 1
	lw a2, %lo(temp)(s0)
slli a2, a2, 2
add a1, a2, s7
lw a2, 0(a1)
	sw zero, -1872(a5)      /* aleak: wipes what is overwritten; key leaked on ram.written_word, line 307 */
sw a2, -1872(a5)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	addi	a4,a4,1
	addi	a3,a3,5
	bne	a4,s8,.L13
	li	a3,0
.L14:
	mv	a5,a3
	addi	a3,a3,1
	andi	a4,a3,3
	addi	a2,a4,12
	addi	a1,a4,4
	slli	a2,a2,2
	slli	a1,a1,2
	add	a2,s6,a2
	add	a1,s5,a1
 #APP
# 109 "programs/aes/aes.c" 1
	lw a0, -2048(a2)
lw a6, 8(a1)
xor a0, a0, a6
	sw zero, %lo(temp)(s0)  /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 306 and 332 */
sw a0, %lo(temp)(s0)
li a0, 0
li a6, 0

# 0 "" 2
# 110 "programs/aes/aes.c" 1
	lw a2, %lo(temp)(s0)
slli a2, a2, 2
add a1, a2, s7
lw a2, 0(a1)
sw a2, %lo(temp)(s0)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	slli	a5,a5,2
	add	a5,s6,a5
 #APP
# 111 "programs/aes/aes.c" 1
	lw a2, -2048(a5)
lw a1, %lo(temp)(s0)
	addi sp, sp, -32        /* aleak: clears the read bus; key leaked on data_rdata_i, lines 354 and 355 */
	lw zero, 0(sp)          /* aleak: clears the read bus; key leaked on data_rdata_i, lines 354 and 355 */
	addi sp, sp, 32         /* aleak: clears the read bus; key leaked on data_rdata_i, lines 354 and 355 */
xor a2, a2, a1
	li a1, 0                /* aleak: clears a1; key leaked on g_rf_flops[11].rf_reg_q, lines 354 and 355 */
lw a1, 4(s5)
xor a2, a2, a1
	sw zero, -2048(a5)      /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 354 and 357 */
sw a2, -2048(a5)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	bne	a3,s1,.L14
	slli	a5,s2,2
	add	a5,s3,a5
 #APP
# 113 "programs/aes/aes.c" 1
	lw a1, -2048(s6)
lw a2, 1024(a5)
xor a1, a1, a2
sw a1, -2048(s6)
li a1, 0
li a2, 0

# 0 "" 2
 #NO_APP
	j	.L15
.L31:
	andi	a4,a3,3
.L15:
	addi	a5,a3,-4
	addi	a4,a4,4
	slli	a5,a5,2
	slli	a4,a4,2
	add	a5,s6,a5
	add	a4,s5,a4
 #APP
# 115 "programs/aes/aes.c" 1
	lw a2, -2048(a5)
lw a1, 8(a4)
xor a2, a2, a1
	sw zero, %lo(temp)(s0)  /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 404 and 392 */
sw a2, %lo(temp)(s0)
li a2, 0
li a1, 0

# 0 "" 2
 #NO_APP
	slli	a5,a3,2
	add	a5,s6,a5
 #APP
# 116 "programs/aes/aes.c" 1
	lw a4, -2048(a5)
lw a2, %lo(temp)(s0)
	addi sp, sp, -32        /* aleak: clears the read bus; key leaked on data_rdata_i, lines 404 and 405 */
	lw zero, 0(sp)          /* aleak: clears the read bus; key leaked on data_rdata_i, lines 404 and 405 */
	addi sp, sp, 32         /* aleak: clears the read bus; key leaked on data_rdata_i, lines 404 and 405 */
xor a4, a4, a2
	li a2, 0                /* aleak: clears a2; key leaked on g_rf_flops[12].rf_reg_q, lines 404 and 405 */
lw a2, 0(s5)
xor a4, a4, a2
	sw zero, -2048(a5)      /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 404 and 407 */
sw a4, -2048(a5)
li a4, 0
li a2, 0

# 0 "" 2
 #NO_APP
	addi	a3,a3,1
	bne	a3,s8,.L31
	beq	s2,s4,.L19
	li	a3,0
.L17:
	andi	a5,a3,3
	addi	a5,a5,8
	slli	a4,a3,2
	slli	a5,a5,2
	add	a4,s6,a4
	add	a5,s5,a5
 #APP
# 139 "programs/aes/aes.c" 1
	lw a1, -1872(a4)
lw a2, 8(a5)
xor a1, a1, a2
sw a1, -1872(a4)
li a1, 0
li a2, 0

# 0 "" 2
 #NO_APP
	addi	a3,a3,1
	bne	a3,s8,.L17
	addi	s10,s6,-1872
	addi	s9,s6,-1936
	mv	s11,s10
.L18:
	mv	a1,s10
	mv	a0,s9
	addi	s9,s9,16
	call	mix_column
	addi	s10,s10,16
	bne	s9,s11,.L18
	addi	s2,s2,1
	j	.L12
.L19:
	li	a4,0
	li	a2,16
.L16:
	slli	a5,a4,2
	add	a5,s6,a5
 #APP
# 148 "programs/aes/aes.c" 1
	lw a1, -1872(a5)
lw a3, -2048(a5)
xor a1, a1, a3
sw a1, %lo(temp)(s0)
li a1, 0
li a3, 0

# 0 "" 2
 #NO_APP
	add	a3,s6,a4
 #APP
# 149 "programs/aes/aes.c" 1
	lw a5, %lo(temp)(s0)
sb a5, -1808(a3)
li a5, 0
li a1, 0

# 0 "" 2
 #NO_APP
	andi	a5,a4,3
	addi	a5,a5,12
	slli	a5,a5,2
	add	a5,s5,a5
 #APP
# 150 "programs/aes/aes.c" 1
	lw a0, 4(s5)
lw a1, 8(a5)
xor a0, a0, a1
	sw zero, %lo(temp)(s0)  /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 470 and 485 */
sw a0, %lo(temp)(s0)
li a0, 0
li a1, 0

# 0 "" 2
# 151 "programs/aes/aes.c" 1
	lw a5, %lo(temp)(s0)
sb a5, -1792(a3)
li a5, 0
li a1, 0

# 0 "" 2
 #NO_APP
	addi	a4,a4,1
	bne	a4,a2,.L16
	lw	ra,60(sp)
	lw	s0,56(sp)
	lw	s1,52(sp)
	lw	s2,48(sp)
	lw	s3,44(sp)
	lw	s4,40(sp)
	lw	s5,36(sp)
	lw	s6,32(sp)
	lw	s7,28(sp)
	lw	s8,24(sp)
	lw	s9,20(sp)
	lw	s10,16(sp)
	lw	s11,12(sp)
	addi	sp,sp,64
	jr	ra
	.size	aes_encrypt, .-aes_encrypt
	.globl	masks
	.globl	cipher1
	.globl	cipher0
	.globl	plain
	.globl	key1
	.globl	key0
	.section	.rodata
	.align	2
	.set	.LANCHOR1,. + 0
	.type	sbox, @object
	.size	sbox, 1024
sbox:
	.word	99
	.word	124
	.word	119
	.word	123
	.word	242
	.word	107
	.word	111
	.word	197
	.word	48
	.word	1
	.word	103
	.word	43
	.word	254
	.word	215
	.word	171
	.word	118
	.word	202
	.word	130
	.word	201
	.word	125
	.word	250
	.word	89
	.word	71
	.word	240
	.word	173
	.word	212
	.word	162
	.word	175
	.word	156
	.word	164
	.word	114
	.word	192
	.word	183
	.word	253
	.word	147
	.word	38
	.word	54
	.word	63
	.word	247
	.word	204
	.word	52
	.word	165
	.word	229
	.word	241
	.word	113
	.word	216
	.word	49
	.word	21
	.word	4
	.word	199
	.word	35
	.word	195
	.word	24
	.word	150
	.word	5
	.word	154
	.word	7
	.word	18
	.word	128
	.word	226
	.word	235
	.word	39
	.word	178
	.word	117
	.word	9
	.word	131
	.word	44
	.word	26
	.word	27
	.word	110
	.word	90
	.word	160
	.word	82
	.word	59
	.word	214
	.word	179
	.word	41
	.word	227
	.word	47
	.word	132
	.word	83
	.word	209
	.word	0
	.word	237
	.word	32
	.word	252
	.word	177
	.word	91
	.word	106
	.word	203
	.word	190
	.word	57
	.word	74
	.word	76
	.word	88
	.word	207
	.word	208
	.word	239
	.word	170
	.word	251
	.word	67
	.word	77
	.word	51
	.word	133
	.word	69
	.word	249
	.word	2
	.word	127
	.word	80
	.word	60
	.word	159
	.word	168
	.word	81
	.word	163
	.word	64
	.word	143
	.word	146
	.word	157
	.word	56
	.word	245
	.word	188
	.word	182
	.word	218
	.word	33
	.word	16
	.word	255
	.word	243
	.word	210
	.word	205
	.word	12
	.word	19
	.word	236
	.word	95
	.word	151
	.word	68
	.word	23
	.word	196
	.word	167
	.word	126
	.word	61
	.word	100
	.word	93
	.word	25
	.word	115
	.word	96
	.word	129
	.word	79
	.word	220
	.word	34
	.word	42
	.word	144
	.word	136
	.word	70
	.word	238
	.word	184
	.word	20
	.word	222
	.word	94
	.word	11
	.word	219
	.word	224
	.word	50
	.word	58
	.word	10
	.word	73
	.word	6
	.word	36
	.word	92
	.word	194
	.word	211
	.word	172
	.word	98
	.word	145
	.word	149
	.word	228
	.word	121
	.word	231
	.word	200
	.word	55
	.word	109
	.word	141
	.word	213
	.word	78
	.word	169
	.word	108
	.word	86
	.word	244
	.word	234
	.word	101
	.word	122
	.word	174
	.word	8
	.word	186
	.word	120
	.word	37
	.word	46
	.word	28
	.word	166
	.word	180
	.word	198
	.word	232
	.word	221
	.word	116
	.word	31
	.word	75
	.word	189
	.word	139
	.word	138
	.word	112
	.word	62
	.word	181
	.word	102
	.word	72
	.word	3
	.word	246
	.word	14
	.word	97
	.word	53
	.word	87
	.word	185
	.word	134
	.word	193
	.word	29
	.word	158
	.word	225
	.word	248
	.word	152
	.word	17
	.word	105
	.word	217
	.word	142
	.word	148
	.word	155
	.word	30
	.word	135
	.word	233
	.word	206
	.word	85
	.word	40
	.word	223
	.word	140
	.word	161
	.word	137
	.word	13
	.word	191
	.word	230
	.word	66
	.word	104
	.word	65
	.word	153
	.word	45
	.word	15
	.word	176
	.word	84
	.word	187
	.word	22
	.type	round_constant, @object
	.size	round_constant, 40
round_constant:
	.word	1
	.word	2
	.word	4
	.word	8
	.word	16
	.word	32
	.word	64
	.word	128
	.word	27
	.word	54
	.bss
	.align	10
	.set	.LANCHOR0,. + 0
	.set	.LANCHOR2,. + 4096
	.type	mask, @object
	.size	mask, 72
mask:
	.zero	72
	.zero	952
	.type	masked_sbox, @object
	.size	masked_sbox, 1024
masked_sbox:
	.zero	1024
	.type	round_key, @object
	.size	round_key, 64
round_key:
	.zero	64
	.type	key0, @object
	.size	key0, 16
key0:
	.zero	16
	.type	key1, @object
	.size	key1, 16
key1:
	.zero	16
	.type	plain, @object
	.size	plain, 16
plain:
	.zero	16
	.type	state, @object
	.size	state, 64
state:
	.zero	64
	.type	shifted, @object
	.size	shifted, 64
shifted:
	.zero	64
	.type	cipher0, @object
	.size	cipher0, 16
cipher0:
	.zero	16
	.type	cipher1, @object
	.size	cipher1, 16
cipher1:
	.zero	16
	.section	.sbss,"aw",@nobits
	.align	2
	.type	temp, @object
	.size	temp, 4
temp:
	.zero	4
	.type	masks, @object
	.size	masks, 6
masks:
	.zero	6
	.ident	"GCC: (12.2.0-14+deb12u1+11+b2) 12.2.0"
