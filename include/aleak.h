/* Labels for aleak, written in C or in preprocessed assembly (.S), with GCC or Clang, for RV32 or Thumb.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *     uint8_t key[2][16], masks[6], plain[16], cipher[2][16];
 *     ALEAK_SECRET(key, key[0], key[1]);
 *     ALEAK_MASK(masks);
 *     ALEAK_PUBLIC(plain);
 *     ALEAK_OUTPUT(cipher, cipher[0], cipher[1]);
 *
 *     int main(void) { ALEAK_BEGIN(); encrypt(); ALEAK_END(); ... }
 *
 * A mark adds no instruction and no data to the image. It leaves a note in the section .aleak, which is
 * not loaded. For any other target, or with ALEAK_DISABLE defined, the marks expand to nothing.
 *
 * In C, an OBJECT is a variable at file scope, or an element or member of one. In assembly it is a place
 * as a policy writes it: key0, state+16[31:0], reg:a0.
 */
#ifndef ALEAK_H
#define ALEAK_H

/* At file scope. A NAME is what reports call the value; up to 8 shares follow it. */

/* A secret whose shares XOR to its value. One share is an unshared secret. */
#define ALEAK_SECRET(name, ...) ALEAK_LABEL_(1, #name, 1, 0, __VA_ARGS__)
/* Uniform random bits. */
#define ALEAK_MASK(object) ALEAK_LABEL_(2, #object, 1, 0, object)
/* Uniform random bits that are new at each read: the data register of a random number generator. */
#define ALEAK_FRESH_MASK(object) ALEAK_LABEL_(3, #object, 1, 0, object)
/* Any value, known to the observer. */
#define ALEAK_PUBLIC(object) ALEAK_LABEL_(4, #object, 1, 0, object)
/* A public value that is masked all the same. */
#define ALEAK_PUBLIC_SHARES(name, ...) ALEAK_LABEL_(4, #name, 1, 0, __VA_ARGS__)
/* One value, such as a status register that always reads "ready". */
#define ALEAK_FIXED(object, number) \
    ALEAK_LABEL_(5, #object, 1, 0, object); \
    ALEAK_VALUE_(#object, value = number)
/* A result. The report shows the XOR of its shares. */
#define ALEAK_OUTPUT(name, ...) ALEAK_LABEL_(6, #name, 1, 0, __VA_ARGS__)

/* C only: shares that are interleaved. List those of array[0]; each element adds a piece to each share. */
#define ALEAK_SECRET_EACH(name, array, ...) \
    ALEAK_LABEL_(1, #name, sizeof(array) / sizeof((array)[0]), sizeof((array)[0]), __VA_ARGS__)
#define ALEAK_OUTPUT_EACH(name, array, ...) \
    ALEAK_LABEL_(6, #name, sizeof(array) / sizeof((array)[0]), sizeof((array)[0]), __VA_ARGS__)

/* Gives a mark one more key of the policy: ALEAK_SET(key, bytes = "2b7e"). */
#define ALEAK_SET(name, ...) ALEAK_TEXT_(7, #name, #__VA_ARGS__)
/* The shares of this secret, public or output add up modulo q, and each number occupies so many bits. */
#define ALEAK_ARITHMETIC(name, q, bits) \
    ALEAK_VALUE_(#name, sharing = "arithmetic"); \
    ALEAK_VALUE_(#name, modulus = q); \
    ALEAK_VALUE_(#name, width = bits)
/* The numbers of this mask are uniform below q, and those of this public lie below it. */
#define ALEAK_MODULO(name, q, bits) \
    ALEAK_VALUE_(#name, modulus = q); \
    ALEAK_VALUE_(#name, width = bits)
/* Calls this function, in place of running the program from its entry. */
#define ALEAK_CALL(function) ALEAK_FUNCTION_(8, #function, function)
/* Checks from this function's entry to its return. */
#define ALEAK_WITHIN(function) ALEAK_TEXT_(9, "", #function)

/* In code. Each marks the address of the next instruction. */

/* Opens and closes the checked window. */
#define ALEAK_BEGIN() ALEAK_POINT_(10, "")
#define ALEAK_END() ALEAK_POINT_(11, "")
/* Ends the run. */
#define ALEAK_STOP() ALEAK_POINT_(12, "")
/* From here on, the unshared value of this output is public. */
#define ALEAK_DECLASSIFY(name) ALEAK_POINT_(13, #name)

/* The rest is not for direct use. */

/* Unlike ALEAK_SET, it takes a name that is already quoted, before an object that is a macro expands. */
#define ALEAK_VALUE_(name, key) ALEAK_TEXT_(7, name, #key)

#ifdef __FILE_NAME__
#define ALEAK_FILE_ __FILE_NAME__
#else
#define ALEAK_FILE_ __FILE__
#endif

/* One ELF note, whose type is the version of this format. The GNU linker never collects a note. */
#define ALEAK_NOTE_(kind, share, address, size, count, stride, name, text) \
    .pushsection .aleak, "", "note"; .balign 4; .4byte 6, 86422f - 86421f, 1; .asciz "aleak"; .balign 4; \
    86421: .4byte kind, share, address, size, count, stride, __LINE__; .asciz ALEAK_FILE_, name, text; \
    86422: .balign 4; .popsection

/* Expands to m(index, share, kind, name, count, stride) for each share. */
#define ALEAK_SHARES_(m, k, n, c, s, ...) \
    ALEAK_NINTH_(__VA_ARGS__, ALEAK_8_, ALEAK_7_, ALEAK_6_, ALEAK_5_, ALEAK_4_, ALEAK_3_, ALEAK_2_, ALEAK_1_, ) \
    (m, 0, k, n, c, s, __VA_ARGS__)
#define ALEAK_NINTH_(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define ALEAK_1_(m, i, k, n, c, s, x) m(i, x, k, n, c, s)
#define ALEAK_2_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_1_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_3_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_2_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_4_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_3_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_5_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_4_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_6_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_5_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_7_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_6_(m, i + 1, k, n, c, s, __VA_ARGS__)
#define ALEAK_8_(m, i, k, n, c, s, x, ...) m(i, x, k, n, c, s) ALEAK_7_(m, i + 1, k, n, c, s, __VA_ARGS__)

#if defined(ALEAK_DISABLE) || !defined(__ELF__) || !(defined(__arm__) || (defined(__riscv) && __riscv_xlen == 32))

#ifdef __ASSEMBLER__
#define ALEAK_LABEL_(...)
#define ALEAK_POINT_(...)
#else
#define ALEAK_LABEL_(...) struct aleak_nothing_
#define ALEAK_POINT_(...) ((void)0)
#endif
#define ALEAK_TEXT_ ALEAK_LABEL_
#define ALEAK_FUNCTION_ ALEAK_LABEL_

#elif defined(__ASSEMBLER__)

#define ALEAK_SHARE_(index, place, kind, name, count, stride) ALEAK_NOTE_(kind, index, 0, 0, count, stride, name, #place);
#define ALEAK_LABEL_(...) ALEAK_SHARES_(ALEAK_SHARE_, __VA_ARGS__)
#define ALEAK_TEXT_(kind, name, text) ALEAK_NOTE_(kind, 0, 0, 0, 1, 0, name, text)
#define ALEAK_FUNCTION_(kind, text, function) ALEAK_NOTE_(kind, 0, function, 0, 1, 0, "", text)
#define ALEAK_POINT_(kind, name) 86420: ALEAK_NOTE_(kind, 0, 86420b, 0, 1, 0, name, "")

#else

#define ALEAK_QUOTE_(...) #__VA_ARGS__
#define ALEAK_ASM_(...) ALEAK_QUOTE_(__VA_ARGS__)
#define ALEAK_JOIN_(a, b) a##b

#ifdef __riscv
#define ALEAK_OPERAND_(number) %number
#else
#define ALEAK_OPERAND_(number) %c##number
#endif

#if defined(__clang__) && __clang_major__ >= 13
/* LLD keeps a note but not what it points to, so an empty section that it must keep points there too. */
#define ALEAK_KEEP_(address) .pushsection .text.aleak, "axR"; .reloc ., BFD_RELOC_NONE, address; .popsection;
#else
#define ALEAK_KEEP_(address)
#endif

#ifdef __clang__
#define ALEAK_NO_RETURN_
#else
#define ALEAK_NO_RETURN_ __builtin_unreachable();
#endif

/* Only a function's assembly can take operands, so a label is a function with no instruction.
 * Taking an object's address there also stops the compiler from assuming its content. */
#define ALEAK_HOLDER_(id, ...) \
    __attribute__((used, naked, no_instrument_function)) static void ALEAK_JOIN_(_aleak_mark_, id)(void) { \
        __VA_ARGS__ ALEAK_NO_RETURN_ \
    } \
    struct aleak_nothing_

#define ALEAK_SHARE_(index, object, kind, name, count, stride) \
    __asm__ volatile(ALEAK_ASM_(ALEAK_KEEP_(ALEAK_OPERAND_(0)) ALEAK_NOTE_( \
        kind, index, ALEAK_OPERAND_(0), ALEAK_OPERAND_(1), ALEAK_OPERAND_(2), ALEAK_OPERAND_(3), name, #object)) \
        : : "i"(&(object)), "i"(sizeof(object)), "i"(count), "i"(stride));

#ifdef __cplusplus
#define ALEAK_NOT_CONST_(...)
#else
/* The compiler copies a constant into the code, where no label would reach it. */
#define ALEAK_NOT_CONST_(index, object, ...) \
    __extension__ _Static_assert( \
        !__builtin_types_compatible_p(__typeof__(&(object)), const __typeof__(object) *) || \
        __builtin_types_compatible_p(__typeof__(&(object)), volatile __typeof__(object) *), \
        "aleak cannot label a const object: " #object);
#endif

#define ALEAK_LABEL_(...) \
    ALEAK_SHARES_(ALEAK_NOT_CONST_, __VA_ARGS__) ALEAK_HOLDER_(__COUNTER__, ALEAK_SHARES_(ALEAK_SHARE_, __VA_ARGS__))
#define ALEAK_TEXT_(kind, name, text) __asm__(ALEAK_ASM_(ALEAK_NOTE_(kind, 0, 0, 0, 1, 0, name, text)))
#define ALEAK_FUNCTION_(kind, text, function) \
    ALEAK_HOLDER_(__COUNTER__, __asm__ volatile(ALEAK_ASM_(ALEAK_KEEP_(ALEAK_OPERAND_(0)) \
        ALEAK_NOTE_(kind, 0, ALEAK_OPERAND_(0), 0, 1, 0, "", text)) : : "i"(function));)
#define ALEAK_POINT_(kind, name) \
    __asm__ volatile(ALEAK_ASM_(86420: ALEAK_KEEP_(86420b) ALEAK_NOTE_(kind, 0, 86420b, 0, 1, 0, name, "")) : : : "memory")

#endif
#endif
