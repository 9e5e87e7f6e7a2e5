/* Start-up code in the manner of a vendor's SDK, and a masked refresh in a critical section. */
#include <stdint.h>

#define REG(address) (*(volatile uint32_t *)(address))
#define CLOCK_CONTROL REG(0x40023800)
#define CLOCK_CONFIG REG(0x40023808)
#define CLOCK_ENABLE REG(0x40023830)
#define FLASH_CONTROL REG(0x40023c00)
#define PORT_OUTPUT REG(0x40020014)
#define SERIAL_STATUS REG(0x40004400)
#define SERIAL_DATA REG(0x40004404)
#define RANDOM REG(0x50060808)

extern uint32_t stack_top[], data_start[], data_end[], data_image[], bss_start[], bss_end[];
void reset(void);
static void fault(void) { for (;;) {} }
__attribute__((section(".vectors"), used)) static void *const vectors[] = {stack_top, reset, fault, fault};

volatile uint32_t key0, key1, out0, out1;
uint32_t core_clock = 16000000;
static uint64_t task_stack[32];

static void start_clocks(void)
{
    CLOCK_CONTROL |= 1 << 16;
    for (volatile uint32_t left = 0x500; !(CLOCK_CONTROL & 1 << 17);)
        if (--left == 0)
            fault();
    CLOCK_CONTROL |= 1 << 24;
    while (!(CLOCK_CONTROL & 1 << 25)) {}
    FLASH_CONTROL = (FLASH_CONTROL & ~7u) | 5;
    CLOCK_CONFIG = (CLOCK_CONFIG & ~3u) | 2;
    while ((CLOCK_CONFIG & 12) != 8) {}
    static const uint8_t shifts[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 6, 7, 8, 9};
    core_clock = 168000000 >> shifts[CLOCK_CONFIG >> 4 & 15];
}

static void start_core(void)
{
    REG(0xe000ed88) |= 15 << 20;                                 /* CPACR */
    REG(0xe000ed08) = (uint32_t)vectors;                         /* VTOR */
    REG(0xe000ed0c) = (REG(0xe000ed0c) & 0xf8ff) | 0x05fa0300;   /* AIRCR */
    REG(0xe000edfc) |= 1 << 24;                                  /* DEMCR */
    REG(0xe0001000) |= 1;                                        /* DWT_CTRL */
    REG(0xe000e014) = 167999, REG(0xe000e010) = 5;               /* SysTick */
    *(volatile uint8_t *)0xe000e426 = 0x50;                      /* NVIC_IPR */
    REG(0xe000e104) = 1 << 6;                                    /* NVIC_ISER */
    REG(0x42470060) = 1;                                         /* a bit-band alias */
#ifdef __ARM_FP
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr; orr %0, 1 << 24; vmsr fpscr, %0" : "=r"(fpscr));
#endif
}

__attribute__((noinline)) void refresh(void)
{
    uint32_t mask = RANDOM;
    out0 = key0 ^ mask;
#ifdef FLAWED
    out0 = key0 ^ key1;
#endif
    out1 = key1 ^ mask;
}

__attribute__((noinline)) int main(void)
{
    uint32_t priority, began = REG(0xe0001004);
    CLOCK_ENABLE |= 1;
    __asm__ volatile("mrs %0, basepri; msr basepri_max, %1; isb" : "=&r"(priority) : "r"(0x50) : "memory");
    PORT_OUTPUT |= 1;
    refresh();
    PORT_OUTPUT &= ~1u;
    __asm__ volatile("msr basepri, %0" : : "r"(priority) : "memory");
    core_clock = REG(0xe0001004) - began;
    for (int byte = 0; byte < 4; byte++) {
        while (!(SERIAL_STATUS & 1 << 7)) {}
        SERIAL_DATA = (out0 ^ out1) >> 8 * byte & 0xff;
    }
    return 0;
}

void reset(void)
{
    for (volatile uint32_t *to = data_start, *from = data_image; to < data_end;)
        *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;)
        *to++ = 0;
    start_core();
    start_clocks();
    __asm__ volatile("msr psp, %0; msr control, %1; isb; bl main; b ." : : "r"(task_stack + 32), "r"(2) : "memory");
}
