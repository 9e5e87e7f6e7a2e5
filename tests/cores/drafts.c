/* Gives QEMU the draft bit-manipulation instructions, as a handler of illegal instructions. Each follows its definition
   in version 0.93 of the draft, bit by bit, and has nothing in common with the core's way. */
#include <stdint.h>

typedef uint32_t word;

static word bit(word value, word at) { return value >> at & 1; }

static word reverse(word value, word control)
{
    word result = 0;
    for (word at = 0; at < 32; at++)
        result |= bit(value, at ^ (control & 31)) << at;
    return result;
}

static word or_combine(word value, word control)
{
    word result = 0;
    for (word subset = 0; subset < 32; subset++)
        result |= reverse(value, subset & control);
    return result;
}

/* Each stage exchanges two neighbouring bits of a bit's index. */
static word shuffle(word value, word control, int is_inverse)
{
    for (word step = 0; step < 4; step++) {
        word stage = is_inverse ? step : 3 - step, result = 0;
        for (word at = 0; at < 32; at++) {
            word moves = bit(control, stage) && bit(at, stage) != bit(at, stage + 1);
            result |= bit(value, moves ? at ^ 3 << stage : at) << at;
        }
        value = result;
    }
    return value;
}

/* 32 bits of a ring of 64, whose lower half is `first`. */
static word funnel(word first, word second, word from)
{
    word result = 0;
    for (word at = 0; at < 32; at++)
        result |= bit((from + at) & 32 ? second : first, (from + at) & 31) << at;
    return result;
}

static word crc(word value, word bits, word polynomial)
{
    while (bits--)
        value = value >> 1 ^ (value & 1 ? polynomial : 0);
    return value;
}

static word place_field(word value, word control)
{
    word length = control >> 24 & 15 ? control >> 24 & 15 : 16, offset = control >> 16 & 31;
    word mask = ((1u << length) - 1) << offset;
    return (control << offset & mask) | (value & ~mask);
}

static word halfword(word value, word index) { return index < 2 ? value >> 16 * index & 0xffff : 0; }

static word call(word number, const void *first, const void *second, word fourth)
{
    register word a0 __asm__("a0") = (word)first, a1 __asm__("a1") = (word)second, a2 __asm__("a2") = 0;
    register word a3 __asm__("a3") = fourth, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a7) : "memory");
    return a0;
}

enum { EXIT = 93, SIGALTSTACK = 132, SIGACTION = 134, SIGILL = 4, SA_SIGINFO = 4, SA_ONSTACK = 0x08000000 };

static word result_of(word code, word a, word b, word c)
{
    word upper = code >> 25, function = code >> 12 & 7, is_immediate = !bit(code, 5);
    if (is_immediate)
        b = code >> 20 & 63;
    if (upper & 2 && (is_immediate || !(upper & 1)))
        return funnel(a, c, function == 1 ? -b : b);
    if (upper & 2)
        return function == 1 ? (a & b) | (c & ~b) : b ? a : c;
    switch (upper << 4 | function) {
    case 0x041: return shuffle(a, b, 0);
    case 0x045: return shuffle(a, b, 1);
    case 0x101: return ~(~a << (b & 31));
    case 0x105: return ~(~a >> (b & 31));
    case 0x145: return or_combine(a, b);
    case 0x146: return halfword(a, b & 0xffff) | halfword(a, b >> 16) << 16;
    case 0x244: return a >> 16 | (b & 0xffff0000);
    case 0x247: return place_field(a, b);
    case 0x301: return crc(a, 8 << (b & 3), b & 8 ? 0x82f63b78 : 0xedb88320);
    case 0x345: return reverse(a, b);
    }
    /* The ratified instructions must be QEMU's own. */
    return call(EXIT, (void *)1, 0, 0);
}

static void emulate(int signal, void *information, word *context)
{
    /* In Linux's `ucontext_t`, the program counter takes the place of x0. */
    word *registers = context + 40, pc = registers[0];
    word code = ((uint16_t *)pc)[0] | (word)((uint16_t *)pc)[1] << 16;
    registers[0] = 0;
    registers[code >> 7 & 31] = result_of(code, registers[code >> 15 & 31], registers[code >> 20 & 31], registers[code >> 27]);
    registers[0] = pc + 4;
}

void _start(void);

void start_with_drafts(void)
{
    /* The program's own stack pointer points into its data. */
    static char stack[1 << 16] __attribute__((aligned(16)));
    static const word alternate[3] = {(word)stack, 0, sizeof stack};
    static const word action[5] = {(word)emulate, SA_SIGINFO | SA_ONSTACK};
    call(SIGALTSTACK, alternate, 0, 0);
    call(SIGACTION, (void *)SIGILL, action, 8);
    _start();
}
