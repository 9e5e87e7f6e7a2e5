	.file	"isw_multiply.c"
	.option nopic
	.option norelax
	.attribute arch, "rv32i2p1_m2p0_c2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.type	gf_product.isra.0, @function
gf_product.isra.0:
	lui	a5,%hi(.LANCHOR0)
	addi	a5,a5,%lo(.LANCHOR0)
	andi	a1,a1,0xff
	add	a4,a5,a1
	andi	a2,a2,0xff
	lbu	a3,512(a4)
	add	a4,a5,a2
	lbu	a4,512(a4)
	add	a5,a5,a3
	neg	a2,a2
	add	a5,a5,a4
	lbu	a5,0(a5)
	neg	a1,a1
	and	a1,a1,a2
	srli	a1,a1,8
	and	a1,a1,a5
	sw	a1,0(a0)
 #APP
# 103 "programs/common/masking.h" 1
	.irp reg, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
li \reg, 0
.endr
# 0 "" 2
 #NO_APP
	ret
	.size	gf_product.isra.0, .-gf_product.isra.0
	.align	1
	.globl	multiply
	.type	multiply, @function
multiply:
	addi	sp,sp,-32
	sw	s1,20(sp)
	sw	ra,28(sp)
	sw	s0,24(sp)
	sw	s2,16(sp)
	sw	s3,12(sp)
	sw	s4,8(sp)
	sw	s5,4(sp)
	lui	s1,%hi(mask.1)
	li	a5,1073741824
 #APP
# 65 "programs/common/gf256.h" 1
	lbu a3, 0(a5)
sw a3, %lo(mask.1)(s1)
li a3, 0
li a4, 0

# 0 "" 2
 #NO_APP
	lui	s4,%hi(b)
	lui	s3,%hi(a)
	lw	a2,%lo(b)(s4)
	lw	a1,%lo(a)(s3)
	lui	s0,%hi(c)
	addi	a0,s0,%lo(c)
	call	gf_product.isra.0
 #APP
# 67 "programs/common/gf256.h" 1
	lw a5, %lo(c)(s0)
lw a4, %lo(mask.1)(s1)
xor a5, a5, a4
sw a5, %lo(c)(s0)
li a5, 0
li a4, 0

# 0 "" 2
 #NO_APP
	addi	s5,s4,%lo(b)
	lw	a2,4(s5)
	lw	a1,%lo(a)(s3)
	lui	s2,%hi(cross.0)
	addi	a0,s2,%lo(cross.0)
	call	gf_product.isra.0
	addi sp, sp, -32        /* aleak: clears the write bus; b leaked on load_store_unit_i.rdata_q, lines 27 and 85 */
	sw zero, 0(sp)          /* aleak: clears the write bus; b leaked on load_store_unit_i.rdata_q, lines 27 and 85 */
	lw zero, 0(sp)          /* aleak: clears the read bus; b leaked on data_rdata_i, lines 22 and 85 */
	addi sp, sp, 32         /* aleak: clears the read bus; b leaked on data_rdata_i, lines 22 and 85 */
	addi	s3,s3,%lo(a)
	lw	a2,%lo(b)(s4)
	lw	a1,4(s3)
	lui	a0,%hi(cross.0+4)
	addi	a0,a0,%lo(cross.0+4)
	call	gf_product.isra.0
	addi	a5,s2,%lo(cross.0)
 #APP
# 73 "programs/common/gf256.h" 1
	lw a3, %lo(mask.1)(s1)
lw a4, 0(a5)
	addi sp, sp, -32        /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 95 and 97 */
	lw zero, 0(sp)          /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 95 and 97 */
	addi sp, sp, 32         /* aleak: clears the read bus; a, b leaked on data_rdata_i, lines 95 and 97 */
xor a3, a3, a4
	li a4, 0                /* aleak: clears a4; a, b leaked on register_file_i.mem, lines 95 and 96 */
lw a4, 4(a5)
xor a3, a3, a4
	sw zero, %lo(mask.1)(s1) /* aleak: wipes what is overwritten; a, b leaked on ram.written_word, lines 95 and 98 */
sw a3, %lo(mask.1)(s1)
li a3, 0
li a4, 0

# 0 "" 2
 #NO_APP
	lw a1,4(s3)             /* aleak: moves before line 104; a, b leaked on data_rdata_i, lines 97 and 104 */
	lw a2,4(s5)
	lui	a0,%hi(c+4)
	addi	a0,a0,%lo(c+4)
	call	gf_product.isra.0
	addi	s0,s0,%lo(c)
 #APP
# 76 "programs/common/gf256.h" 1
	lw a5, 4(s0)
lw a4, %lo(mask.1)(s1)
xor a5, a5, a4
sw a5, 4(s0)
li a5, 0
li a4, 0

# 0 "" 2
 #NO_APP
	lw	ra,28(sp)
	lw	s0,24(sp)
	lw	s1,20(sp)
	lw	s2,16(sp)
	lw	s3,12(sp)
	lw	s4,8(sp)
	lw	s5,4(sp)
	addi	sp,sp,32
	jr	ra
	.size	multiply, .-multiply
	.globl	c
	.globl	b
	.globl	a
	.section	.rodata
	.align	2
	.set	.LANCHOR0,. + 0
	.type	antilogarithm, @object
	.size	antilogarithm, 510
antilogarithm:
	.ascii	"\001\003\005\017\0213U\377\032.r\226\241\370\0235_\3418H\330"
	.ascii	"s\225\244\367\002\006\n\036\"f\252\3454\\\3447Y\353&j\276\331"
	.ascii	"p\220\253\3461S\365\004\f\024<D\314O\321h\270\323n\262\315L\324"
	.ascii	"g\251\340;M\327b\246\361\b\030(x\210\203\236\271\320k\275\334"
	.ascii	"\177\201\230\263\316I\333v\232\265\304W\371\0200P\360\013\035"
	.ascii	"'i\273\326a\243\376\031+}\207\222\255\354/q\223\256\351 `\240"
	.ascii	"\373\026:N\322m\267\302]\3472V\372\025?A\303^\342=G\311@\300"
	.ascii	"[\355,t\234\277\332u\237\272\325d\254\357*~\202\235\274\337z"
	.ascii	"\216\211\200\233\266\301X\350#e\257\352%o\261\310C\305T\374\037"
	.ascii	"!c\245\364\007\t\033-w\231\260\313F\312E\317J\336y\213\206\221"
	.ascii	"\250\343>B\306Q\363\016\0226Z\356){\215\214\217\212\205\224\247"
	.ascii	"\362\r\0279K\335|\204\227\242\375\034$l\264\307R\366\001\003"
	.ascii	"\005\017\0213U\377\032.r\226\241\370\0235_\3418H\330s\225\244"
	.ascii	"\367\002\006\n\036\"f\252\3454\\\3447Y\353&j\276\331p\220\253"
	.ascii	"\3461S\365\004\f\024<D\314O\321h\270\323n\262\315L\324g\251\340"
	.ascii	";M\327b\246\361\b\030(x\210\203\236\271\320k\275\334\177\201"
	.ascii	"\230\263\316I\333v\232\265\304W\371\0200P\360\013\035'i\273\326"
	.ascii	"a\243\376\031+}\207\222\255\354/q\223\256\351 `\240\373\026:"
	.ascii	"N\322m\267\302]\3472V\372\025?A\303^\342=G\311@\300[\355,t\234"
	.ascii	"\277\332u\237\272\325d\254\357*~\202\235\274\337z\216\211\200"
	.ascii	"\233\266\301X\350#e\257\352%o\261\310C\305T\374\037!c\245\364"
	.ascii	"\007\t\033-w\231\260\313F\312E\317J\336y\213\206\221\250\343"
	.ascii	">B\306Q\363\016\0226Z\356){\215\214\217\212\205\224\247\362\r"
	.ascii	"\0279K\335|\204\227\242\375\034$l\264\307R\366"
	.zero	2
	.type	logarithm, @object
	.size	logarithm, 256
logarithm:
	.string	""
	.string	""
	.ascii	"\031\0012\002\032\306K\307\033h3\356\337\003d\004\340\0164\215"
	.ascii	"\201\357Lq\b\310\370i\034\301}\302\035\265\371\271'jM\344\246"
	.ascii	"r\232\311\txe/\212\005!\017\341$\022\360\202E5\223\332\216\226"
	.ascii	"\217\333\2756\320\316\224\023\\\322\361@F\2038f\335\3750\277"
	.ascii	"\006\213b\263%\342\230\"\210\221\020~nH\303\243\266\036B:k(T"
	.ascii	"\372\205=\272+y\n\025\233\237^\312N\324\254\345\363s\247W\257"
	.ascii	"X\250P\364\352\326tO\256\351\325\347\346\255\350,\327uz\353\026"
	.ascii	"\013\365Y\313_\260\234\251Q\240\177\f\366o\027\304I\354\330C"
	.ascii	"\037-\244v{\267\314\273>Z\373`\261\206;R\241l\252U)\235\227\262"
	.ascii	"\207\220a\276\334\374\274\225\317\3157?[\321S9\204<A\242mG\024"
	.ascii	"*\236]V\362\323\253D\021\222\331# .\211\264|\270&w\231\343\245"
	.ascii	"gJ\355\336\3051\376\030\rc\214\200\300\367p\007"
	.section	.sbss,"aw",@nobits
	.align	2
	.type	cross.0, @object
	.size	cross.0, 8
cross.0:
	.zero	8
	.type	mask.1, @object
	.size	mask.1, 4
mask.1:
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
