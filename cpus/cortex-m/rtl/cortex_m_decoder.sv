// Turns one step of an instruction into a micro-operation.
// At most one group knows an encoding, and the others answer with zeros.
module cortex_m_decoder
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  instruction_t instruction,
    input  logic [5:0]   step,
    input  logic [15:0]  sent,
    output logic [15:0]  now_sent,
    output uop_t         uop
);
  logic [31:0] bits;
  logic first_step;
  assign bits = instruction.bits;
  assign first_step = step == 0;

  uop_t data, register, multiply, one, block, floating, control;
  cortex_m_decode_data #(M4) data_group (.bits, .first_step, .uop(data));
  cortex_m_decode_register #(M4) register_group (.bits, .uop(register));
  cortex_m_decode_multiply #(M4) multiply_group (.bits, .sets_flags(instruction.muls), .uop(multiply));
  cortex_m_decode_single single_group (.bits, .step(step[1:0]), .uop(one));
  cortex_m_decode_block #(M4) block_group (.bits, .step, .sent, .now_sent, .uop(block));
  cortex_m_decode_float float_group (.bits, .first_step, .uop(floating));
  cortex_m_decode_control #(M4) control_group (.bits, .uop(control));

  always_comb begin
    uop = data | register | multiply | one | block | control | (M4 ? floating : '0);
    uop.special.uses_fpu = M4 && bits[31:26] == 6'b111011;
    if (uop.strays) {uop.b.addresses_port, uop.b.number} = {1'b1, core(instruction.stray)};
  end
endmodule
