// The enables of the AND gates that keep data out of the parts of Ibex that an instruction does not use.
package gating_pkg;
  typedef struct packed {
    logic [31:0] read_a, read_b, write;  // one-hot by register, or all 0
    logic operand_b;  // the second register is an operand, and not the data of a store
    logic adder, shifter, bitwise, multdiv, csr, load, store;
  } enables_t;
endpackage
