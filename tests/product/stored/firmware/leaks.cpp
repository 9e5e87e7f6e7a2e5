// The source of leaks-1.elf:
// riscv64-unknown-elf-g++ -march=rv32imc -mabi=ilp32 -mno-relax -O2 -g -ffile-prefix-map=$PWD=. -nostdlib -Wl,-N -e run
namespace cipher {
volatile unsigned key0, key1, pin0, pin1, out;

inline unsigned combine(unsigned a, unsigned b) { return a ^ b; }

__attribute__((noinline)) void unmask() { out = combine(key0, key1); }

static __attribute__((noinline)) void unlock() { out = combine(pin0, pin1); }

__attribute__((noipa)) unsigned step(unsigned counter) { return counter + 1; }
}

extern "C" unsigned run() {
    cipher::unmask();
    cipher::unlock();
    // Both stay in registers during `step`.
    unsigned key = cipher::key0 ^ cipher::key1, pin = cipher::pin0 ^ cipher::pin1;
    __asm__ volatile("" : "+r"(key), "+r"(pin) : : "memory");
    cipher::out = 0;
    __asm__ volatile("nop; nop; nop; nop" : : : "memory");
    unsigned counter = cipher::step(0);
    __asm__ volatile("" : : "r"(key), "r"(pin) : "memory");
    return counter;
}
