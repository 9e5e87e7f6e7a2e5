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
	.file	"aes.c"
	.text
	.align	1
	.p2align 2,,3
	.syntax unified
	.thumb
	.thumb_func
	.type	mix_column, %function
mix_column:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	push	{r4, r5, r6, r7, lr}
	movs	r4, #0
	movw	r5, #283
	mov	lr, r1
	ldr	r3, .L6
.L2:
	mov	r2, r4
	adds	r4, r4, #1
	and	ip, r4, #3
	add	ip, r1, ip, lsl #2
	.syntax unified
@ 65 "programs/aes/aes.c" 1
	ldr r6, [lr]
ldr r7, [ip]
eor r6, r6, r7
str r6, [r3]
mov r6, #0
mov r7, #0

@ 0 "" 2
@ 66 "programs/aes/aes.c" 1
	ldr r6, [r3]
lsl r7, r6, #24
asr r7, r7, #31
and r7, r7, r5
lsl r6, r6, #1
eor r6, r6, r7
str r6, [r3]
mov r6, #0
mov r7, #0

@ 0 "" 2
@ 67 "programs/aes/aes.c" 1
	ldr r7, [r3]
ldr r6, [ip]
eor r7, r7, r6
str r7, [r3]
mov r7, #0
mov r6, #0

@ 0 "" 2
	.thumb
	.syntax unified
	add	ip, r2, #2
	adds	r2, r2, #3
	and	ip, ip, #3
	and	r2, r2, #3
	.syntax unified
@ 68 "programs/aes/aes.c" 1
	ldr r6, [r3]
ldr r7, [r1, ip, lsl #2]
eor r6, r6, r7
ldr r7, [r1, r2, lsl #2]
eor r6, r6, r7
	str r0, [r0]            /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 297 and 78 */
str r6, [r0]
mov r6, #0
mov r7, #0

@ 0 "" 2
	.thumb
	.syntax unified
	cmp	r4, #4
	add	lr, lr, #4
	add	r0, r0, #4
	bne	.L2
	pop	{r4, r5, r6, r7, pc}
.L7:
	.align	2
.L6:
	.word	.LANCHOR0
	.size	mix_column, .-mix_column
	.align	1
	.p2align 2,,3
	.syntax unified
	.thumb
	.thumb_func
	.type	build_masked_sbox, %function
build_masked_sbox:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	movs	r3, #0
	push	{r4, r5, r6, lr}
	ldr	r0, .L12
	ldr	r4, .L12+4
	ldrd	r6, r5, [r4, #4]
.L9:
	ldr	r1, [r0, #4]!
	eor	r2, r6, r3
	adds	r3, r3, #1
	add	r2, r4, r2, lsl #2
	eors	r1, r1, r5
	cmp	r3, #256
	str	r1, [r2, #1024]
	bne	.L9
	.syntax unified
@ 103 "programs/common/masking.h" 1
	.irp reg, r0, r1, r2, r3, r12, lr
mov \reg, #0
.endr
@ 0 "" 2
	.thumb
	.syntax unified
	pop	{r4, r5, r6, pc}
.L13:
	.align	2
.L12:
	.word	.LANCHOR1-4
	.word	.LANCHOR0
	.size	build_masked_sbox, .-build_masked_sbox
	.align	1
	.p2align 2,,3
	.global	aes_encrypt
	.syntax unified
	.thumb
	.thumb_func
	.type	aes_encrypt, %function
aes_encrypt:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	push	{r3, r4, r5, r6, r7, r8, r9, lr}
	ldr	r4, .L38
	.syntax unified
@ 74 "programs/aes/aes.c" 1
	ldrb r3, [r4, #2048]
str r3, [r4, #4]
mov r3, #0
mov r2, #0

@ 0 "" 2
@ 75 "programs/aes/aes.c" 1
	ldrb r3, [r4, #2049]
str r3, [r4, #8]
mov r3, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	movs	r2, #0
.L15:
	adds	r3, r2, #2
	add	r1, r4, r3, lsl #2
	add	r3, r3, r4
	.syntax unified
@ 77 "programs/aes/aes.c" 1
	ldrb r5, [r3, #2048]
str r5, [r1, #4]
mov r5, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r2, r2, #1
	cmp	r2, #4
	bne	.L15
	ldr	r1, .L38+4
	add	r0, r1, #16
	bl	mix_column
	movs	r3, #0
.L16:
	add	r1, r3, #10
	adds	r2, r3, #2
	add	r1, r4, r1, lsl #2
	add	r2, r4, r2, lsl #2
	.syntax unified
@ 80 "programs/aes/aes.c" 1
	ldr r5, [r4, #8]
ldr r0, [r2, #4]
eor r5, r5, r0
str r5, [r1, #4]
mov r5, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	add	r1, r3, #14
	adds	r2, r3, #6
	add	r1, r4, r1, lsl #2
	add	r2, r4, r2, lsl #2
	.syntax unified
@ 81 "programs/aes/aes.c" 1
	ldr r5, [r4, #4]
ldr r0, [r2, #4]
eor r5, r5, r0
str r5, [r1, #4]
mov r5, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r3, r3, #1
	cmp	r3, #4
	bne	.L16
	bl	build_masked_sbox
	movs	r0, #0
.L17:
	add	r1, r4, r0, lsl #2
	adds	r3, r4, r0
	.syntax unified
@ 96 "programs/aes/aes.c" 1
	ldrb r2, [r3, #2120]
str r2, [r1, #2056]
	push {r0}               /* aleak: clears the data buses; key leaked on $mux before lsu.store_data, lines 228 and 235 */
	pop {r0}                /* aleak: clears the data buses; key leaked on $mux before lsu.store_data, lines 228 and 235 */
mov r2, #0
mov r5, #0

@ 0 "" 2
@ 97 "programs/aes/aes.c" 1
	ldrb r2, [r3, #2136]
str r2, [r4]
mov r2, #0
mov r5, #0

@ 0 "" 2
	.thumb
	.syntax unified
	and	r2, r0, #3
	add	r5, r2, #14
	add	r5, r4, r5, lsl #2
	.syntax unified
@ 98 "programs/aes/aes.c" 1
	ldr r6, [r5, #4]        /* aleak: moves before line 247; key leaked on system_load_rdata, lines 235 and 249 */
	ldr r7, [r1, #2056]
	push {r0}               /* aleak: clears the data buses; key leaked on system_load_rdata, lines 249 and 251 */
	pop {r0}                /* aleak: clears the data buses; key leaked on system_load_rdata, lines 249 and 251 */
eor r7, r7, r6
ldr r6, [r4]
eor r7, r7, r6
str r7, [r1, #2056]
mov r7, #0
mov r6, #0

@ 0 "" 2
@ 99 "programs/aes/aes.c" 1
	ldrb r6, [r3, #2152]
str r6, [r4]
mov r6, #0
mov r5, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r3, r2, #6
	add	r3, r4, r3, lsl #2
	.syntax unified
@ 100 "programs/aes/aes.c" 1
	ldr r5, [r4]
ldr r2, [r3, #4]
eor r5, r5, r2
	str r0, [r1, #0x878]    /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 273 and 275 */
str r5, [r1, #2168]
mov r5, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r0, r0, #1
	cmp	r0, #16
	bne	.L17
	movs	r5, #0
	ldr	r7, .L38+8
	ldr	r6, .L38+12
.L18:
	movs	r2, #0
.L19:
	add	r3, r2, r2, lsl #2
	and	r3, r3, #15
	lsls	r1, r2, #2
	add	r3, r4, r3, lsl #2
	.syntax unified
@ 124 "programs/aes/aes.c" 1
	ldr ip, [r3, #2168]
ldr r0, [r3, #2056]
eor ip, ip, r0
	str r1, [r4]            /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 311 and 298 */
str ip, [r4]
mov ip, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r3, r4, r1
	.syntax unified
@ 125 "programs/aes/aes.c" 1
	ldr r1, [r4]
lsl r1, r1, #2
add r0, r1, r7
ldr r1, [r0]
	str r2, [r3, #0x8b8]    /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 312 and 314 */
str r1, [r3, #2232]
mov r1, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r2, r2, #1
	cmp	r2, #16
	bne	.L19
	movs	r1, #0
.L20:
	mov	r3, r1
	adds	r1, r1, #1
	and	r2, r1, #3
	add	r0, r2, #12
	add	ip, r2, #6
	add	r0, r4, r0, lsl #2
	add	ip, r4, ip, lsl #2
	.syntax unified
@ 109 "programs/aes/aes.c" 1
	ldr lr, [r0, #2056]
ldr r8, [ip, #4]
eor lr, lr, r8
	str r0, [r4]            /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 311 and 336 */
str lr, [r4]
mov lr, #0
mov r8, #0

@ 0 "" 2
@ 110 "programs/aes/aes.c" 1
	ldr r0, [r4]
lsl r0, r0, #2
add ip, r0, r7
ldr r0, [ip]
str r0, [r4]
mov r0, #0
mov ip, #0

@ 0 "" 2
	.thumb
	.syntax unified
	add	r3, r4, r3, lsl #2
	.syntax unified
@ 111 "programs/aes/aes.c" 1
	ldr r0, [r3, #2056]
ldr ip, [r4]
	push {r1}               /* aleak: clears the data buses; key leaked on system_load_rdata, lines 358 and 360 */
	pop {r1}                /* aleak: clears the data buses; key leaked on system_load_rdata, lines 358 and 360 */
eor r0, r0, ip
	mov r12, sp;            /* aleak: clears r12; key leaked on r[12].value, lines 358 and 359 */
ldr ip, [r4, #8]
eor r0, r0, ip
	str r1, [r3, #0x808]    /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 358 and 361 */
str r0, [r3, #2056]
mov r0, #0
mov ip, #0

@ 0 "" 2
	.thumb
	.syntax unified
	cmp	r1, #4
	bne	.L20
	add	r3, r6, r5, lsl #2
	.syntax unified
@ 113 "programs/aes/aes.c" 1
	ldr ip, [r4, #2056]
ldr r0, [r3, #1024]
eor ip, ip, r0
str ip, [r4, #2056]
mov ip, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	b	.L21
.L37:
	and	r2, r1, #3
.L21:
	subs	r3, r1, #4
	adds	r2, r2, #6
	add	r3, r4, r3, lsl #2
	add	r2, r4, r2, lsl #2
	.syntax unified
@ 115 "programs/aes/aes.c" 1
	ldr r0, [r3, #2056]
ldr ip, [r2, #4]
eor r0, r0, ip
	str r1, [r4]            /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 408 and 396 */
str r0, [r4]
mov r0, #0
mov ip, #0

@ 0 "" 2
	.thumb
	.syntax unified
	add	r3, r4, r1, lsl #2
	.syntax unified
@ 116 "programs/aes/aes.c" 1
	ldr r2, [r3, #2056]
ldr r0, [r4]
	push {r1}               /* aleak: clears the data buses; key leaked on system_load_rdata, lines 408 and 410 */
	pop {r1}                /* aleak: clears the data buses; key leaked on system_load_rdata, lines 408 and 410 */
eor r2, r2, r0
	mov r0, sp;             /* aleak: clears r0; key leaked on r[0].value, lines 408 and 409 */
ldr r0, [r4, #4]
eor r2, r2, r0
	str r1, [r3, #0x808]    /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 408 and 411 */
str r2, [r3, #2056]
mov r2, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r1, r1, #1
	cmp	r1, #16
	bne	.L37
	cmp	r5, #9
	mov	r2, #0
	beq	.L22
.L23:
	and	r3, r2, #3
	adds	r3, r3, #10
	add	r1, r4, r2, lsl #2
	add	r3, r4, r3, lsl #2
	.syntax unified
@ 139 "programs/aes/aes.c" 1
	ldr ip, [r1, #2232]
ldr r0, [r3, #4]
eor ip, ip, r0
str ip, [r1, #2232]
mov ip, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r2, r2, #1
	cmp	r2, #16
	bne	.L23
	ldr	r8, .L38+16
	add	r1, r8, #64
	mov	r9, r1
.L24:
	mov	r0, r8
	add	r8, r8, #16
	bl	mix_column
	cmp	r8, r9
	add	r1, r1, #16
	bne	.L24
	adds	r5, r5, #1
	b	.L18
.L22:
	add	r3, r4, r2, lsl #2
	.syntax unified
@ 148 "programs/aes/aes.c" 1
	ldr r0, [r3, #2232]
ldr r1, [r3, #2056]
eor r0, r0, r1
str r0, [r4]
mov r0, #0
mov r1, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r1, r4, r2
	.syntax unified
@ 149 "programs/aes/aes.c" 1
	ldr r3, [r4]
strb r3, [r1, #2296]
mov r3, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	and	r3, r2, #3
	adds	r3, r3, #14
	add	r3, r4, r3, lsl #2
	.syntax unified
@ 150 "programs/aes/aes.c" 1
	ldr r5, [r4, #8]
ldr r0, [r3, #4]
eor r5, r5, r0
	str r1, [r4]            /* aleak: wipes what is overwritten; key leaked on ram.written_word, lines 474 and 489 */
str r5, [r4]
mov r5, #0
mov r0, #0

@ 0 "" 2
@ 151 "programs/aes/aes.c" 1
	ldr r3, [r4]
strb r3, [r1, #2312]
mov r3, #0
mov r0, #0

@ 0 "" 2
	.thumb
	.syntax unified
	adds	r2, r2, #1
	cmp	r2, #16
	bne	.L22
	pop	{r3, r4, r5, r6, r7, r8, r9, pc}
.L39:
	.align	2
.L38:
	.word	.LANCHOR0
	.word	.LANCHOR0+12
	.word	.LANCHOR0+1024
	.word	.LANCHOR1
	.word	.LANCHOR0+2168
	.size	aes_encrypt, .-aes_encrypt
	.global	masks
	.global	cipher1
	.global	cipher0
	.global	plain
	.global	key1
	.global	key0
	.section	.rodata
	.align	2
	.set	.LANCHOR1,. + 0
	.type	sbox, %object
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
	.type	round_constant, %object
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
	.type	temp, %object
	.size	temp, 4
temp:
	.space	4
	.type	mask, %object
	.size	mask, 72
mask:
	.space	72
	.space	948
	.type	masked_sbox, %object
	.size	masked_sbox, 1024
masked_sbox:
	.space	1024
	.type	masks, %object
	.size	masks, 6
masks:
	.space	6
	.space	2
	.type	round_key, %object
	.size	round_key, 64
round_key:
	.space	64
	.type	key0, %object
	.size	key0, 16
key0:
	.space	16
	.type	key1, %object
	.size	key1, 16
key1:
	.space	16
	.type	plain, %object
	.size	plain, 16
plain:
	.space	16
	.type	state, %object
	.size	state, 64
state:
	.space	64
	.type	shifted, %object
	.size	shifted, 64
shifted:
	.space	64
	.type	cipher0, %object
	.size	cipher0, 16
cipher0:
	.space	16
	.type	cipher1, %object
	.size	cipher1, 16
cipher1:
	.space	16
	.ident	"GCC: (15:12.2.rel1-1) 12.2.1 20221205"
