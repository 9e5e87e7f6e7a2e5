# Calls ENTRY with a stack and the 24 rounds of Keccak, then stores to the RAM's last word, which ends the simulation.
    li sp, 0x3fff0
    li a0, 24
    li t0, ENTRY
    jalr t0
    sw zero, -4(zero)
1:  j 1b
