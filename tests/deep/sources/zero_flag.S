@ A masked AND whose data path is cleared after each step. LAST is the XOR that gives each output share.
@ With `eors`, which GCC emits for its 16-bit encoding, the zero flag alone sees both shares in a row.
    .syntax unified
    .thumb
    .global run
    .type run, %function
    .macro clean
    push {r4}
    pop {r4}
    mov.w r1, #0
    mov.w r2, #0
    orr.w r4, r4, r4
    .endm
    .macro step op, d, a, b
    ldr r1, [r0, #4*\a]
    ldr r2, [r0, #4*\b]
    \op r1, r1, r2
    orr.w r4, r4, r4
    str r1, [r0, #4*\d]
    clean
    .endm
run:
    ldr r0, =v  @ v: a0 a1 b0 b1 m, then temporaries
    step and.w, 5, 0, 3
    step eor.w, 12, 5, 4
    step and.w, 6, 1, 2
    step eor.w, 7, 12, 6
    step and.w, 8, 1, 3
    step LAST, 9, 7, 8
    step and.w, 10, 0, 2
    step LAST, 11, 10, 4
    bx lr
    .data
    .global v
    .type v, %object
v:  .space 52
    .size v, 52
