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
	.file	"isw_multiply.c"
	.text
	.align	1
	.p2align 2,,3
	.syntax unified
	.thumb
	.thumb_func
	.type	gf_product.isra.0, %function
gf_product.isra.0:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	ldr	r3, .L4
	uxtb	r1, r1
	add	ip, r3, r1
	ldrb	ip, [ip, #512]	@ zero_extendqisi2
	uxtb	r2, r2
	add	ip, ip, r3
	add	r3, r3, r2
	ldrb	r3, [r3, #512]	@ zero_extendqisi2
	rsbs	r2, r2, #0
	ldrb	r3, [ip, r3]	@ zero_extendqisi2
	rsbs	r1, r1, #0
	ands	r1, r1, r2
	and	r3, r3, r1, lsr #8
	push	{lr}
	str	r3, [r0]
	.syntax unified
@ 103 "programs/common/masking.h" 1
	.irp reg, r0, r1, r2, r3, r12, lr
mov \reg, #0
.endr
@ 0 "" 2
	.thumb
	.syntax unified
	ldr	pc, [sp], #4
.L5:
	.align	2
.L4:
	.word	.LANCHOR0
	.size	gf_product.isra.0, .-gf_product.isra.0
	.align	1
	.p2align 2,,3
	.global	multiply
	.syntax unified
	.thumb
	.thumb_func
	.type	multiply, %function
multiply:
	@ args = 0, pretend = 0, frame = 0
	@ frame_needed = 0, uses_anonymous_args = 0
	push	{r4, lr}
	mov	r3, #1073741824
	ldr	r4, .L8
	.syntax unified
@ 65 "programs/common/gf256.h" 1
	ldrb r1, [r3]
str r1, [r4]
mov r1, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	ldr	r2, [r4, #4]
	ldr	r1, [r4, #12]
	add	r0, r4, #20
	bl	gf_product.isra.0
	.syntax unified
@ 67 "programs/common/gf256.h" 1
	cmp.w sp, #13           /* aleak: clears the flags; b leaked on status.next_n, lines 36 and 32 */
	ldr r3, [r4, #20]
ldr r2, [r4]
eor r3, r3, r2
str r3, [r4, #20]
mov r3, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	ldrd	r2, r1, [r4, #8]
	add	r0, r4, #28
	bl	gf_product.isra.0
	push {r0}               /* aleak: clears the data buses; b leaked on $mux before lsu.store_data, lines 38 and 31 */
	pop {r0}                /* aleak: clears the data buses; b leaked on $mux before lsu.store_data, lines 38 and 31 */
	cmp.w sp, #13           /* aleak: clears the flags; b leaked on status.next_n, lines 36 and 32 */
	ldr	r2, [r4, #4]
	ldr	r1, [r4, #16]
	add	r0, r4, #32
	bl	gf_product.isra.0
	.syntax unified
@ 73 "programs/common/gf256.h" 1
	cmp.w sp, #13           /* aleak: clears the flags; a, b leaked on status.next_n, lines 36 and 32 */
	ldr r3, [r4]
ldr r2, [r4, #28]
	push {r0}               /* aleak: clears the data buses; a, b leaked on system_load_rdata, lines 103 and 105 */
	pop {r0}                /* aleak: clears the data buses; a, b leaked on system_load_rdata, lines 103 and 105 */
eor r3, r3, r2
	mov r2, sp;             /* aleak: clears r2; a, b leaked on r[2].value, lines 103 and 104 */
ldr r2, [r4, #32]
eor r3, r3, r2
	str r0, [r4]            /* aleak: wipes what is overwritten; a, b leaked on ram.written_word, lines 103 and 106 */
str r3, [r4]
mov r3, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	ldr r1, [r4, #16]       /* aleak: moves before line 113; a, b leaked on system_load_rdata, lines 105 and 113 */
	ldr r2, [r4, #8]
	add	r0, r4, #24
	bl	gf_product.isra.0
	.syntax unified
@ 76 "programs/common/gf256.h" 1
	cmp.w sp, #13           /* aleak: clears the flags; a, b leaked on status.next_n, lines 36 and 32 */
	ldr r3, [r4, #24]
ldr r2, [r4]
eor r3, r3, r2
str r3, [r4, #24]
mov r3, #0
mov r2, #0

@ 0 "" 2
	.thumb
	.syntax unified
	pop	{r4, pc}
.L9:
	.align	2
.L8:
	.word	.LANCHOR1
	.size	multiply, .-multiply
	.global	c
	.global	b
	.global	a
	.section	.rodata
	.align	2
	.set	.LANCHOR0,. + 0
	.type	antilogarithm, %object
	.size	antilogarithm, 510
antilogarithm:
	.ascii	"\001\003\005\017\0213U\377\032.r\226\241\370\0235_\341"
	.ascii	"8H\330s\225\244\367\002\006\012\036\"f\252\3454\\\344"
	.ascii	"7Y\353&j\276\331p\220\253\3461S\365\004\014\024<D\314"
	.ascii	"O\321h\270\323n\262\315L\324g\251\340;M\327b\246\361"
	.ascii	"\010\030(x\210\203\236\271\320k\275\334\177\201\230"
	.ascii	"\263\316I\333v\232\265\304W\371\0200P\360\013\035'i"
	.ascii	"\273\326a\243\376\031+}\207\222\255\354/q\223\256\351"
	.ascii	" `\240\373\026:N\322m\267\302]\3472V\372\025?A\303^"
	.ascii	"\342=G\311@\300[\355,t\234\277\332u\237\272\325d\254"
	.ascii	"\357*~\202\235\274\337z\216\211\200\233\266\301X\350"
	.ascii	"#e\257\352%o\261\310C\305T\374\037!c\245\364\007\011"
	.ascii	"\033-w\231\260\313F\312E\317J\336y\213\206\221\250\343"
	.ascii	">B\306Q\363\016\0226Z\356){\215\214\217\212\205\224"
	.ascii	"\247\362\015\0279K\335|\204\227\242\375\034$l\264\307"
	.ascii	"R\366\001\003\005\017\0213U\377\032.r\226\241\370\023"
	.ascii	"5_\3418H\330s\225\244\367\002\006\012\036\"f\252\345"
	.ascii	"4\\\3447Y\353&j\276\331p\220\253\3461S\365\004\014\024"
	.ascii	"<D\314O\321h\270\323n\262\315L\324g\251\340;M\327b\246"
	.ascii	"\361\010\030(x\210\203\236\271\320k\275\334\177\201"
	.ascii	"\230\263\316I\333v\232\265\304W\371\0200P\360\013\035"
	.ascii	"'i\273\326a\243\376\031+}\207\222\255\354/q\223\256"
	.ascii	"\351 `\240\373\026:N\322m\267\302]\3472V\372\025?A\303"
	.ascii	"^\342=G\311@\300[\355,t\234\277\332u\237\272\325d\254"
	.ascii	"\357*~\202\235\274\337z\216\211\200\233\266\301X\350"
	.ascii	"#e\257\352%o\261\310C\305T\374\037!c\245\364\007\011"
	.ascii	"\033-w\231\260\313F\312E\317J\336y\213\206\221\250\343"
	.ascii	">B\306Q\363\016\0226Z\356){\215\214\217\212\205\224"
	.ascii	"\247\362\015\0279K\335|\204\227\242\375\034$l\264\307"
	.ascii	"R\366"
	.space	2
	.type	logarithm, %object
	.size	logarithm, 256
logarithm:
	.ascii	"\000\000\031\0012\002\032\306K\307\033h3\356\337\003"
	.ascii	"d\004\340\0164\215\201\357Lq\010\310\370i\034\301}\302"
	.ascii	"\035\265\371\271'jM\344\246r\232\311\011xe/\212\005"
	.ascii	"!\017\341$\022\360\202E5\223\332\216\226\217\333\275"
	.ascii	"6\320\316\224\023\\\322\361@F\2038f\335\3750\277\006"
	.ascii	"\213b\263%\342\230\"\210\221\020~nH\303\243\266\036"
	.ascii	"B:k(T\372\205=\272+y\012\025\233\237^\312N\324\254\345"
	.ascii	"\363s\247W\257X\250P\364\352\326tO\256\351\325\347\346"
	.ascii	"\255\350,\327uz\353\026\013\365Y\313_\260\234\251Q\240"
	.ascii	"\177\014\366o\027\304I\354\330C\037-\244v{\267\314\273"
	.ascii	">Z\373`\261\206;R\241l\252U)\235\227\262\207\220a\276"
	.ascii	"\334\374\274\225\317\3157?[\321S9\204<A\242mG\024*\236"
	.ascii	"]V\362\323\253D\021\222\331# .\211\264|\270&w\231\343"
	.ascii	"\245gJ\355\336\3051\376\030\015c\214\200\300\367p\007"
	.bss
	.align	2
	.set	.LANCHOR1,. + 0
	.type	mask.1, %object
	.size	mask.1, 4
mask.1:
	.space	4
	.type	b, %object
	.size	b, 8
b:
	.space	8
	.type	a, %object
	.size	a, 8
a:
	.space	8
	.type	c, %object
	.size	c, 8
c:
	.space	8
	.type	cross.0, %object
	.size	cross.0, 8
cross.0:
	.space	8
	.ident	"GCC: (15:12.2.rel1-1) 12.2.1 20221205"
