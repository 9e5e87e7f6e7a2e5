// Decodes the moves to, from and between floating-point registers, and those of FPSCR.
module cortex_m_decode_float
  import cortex_m_pkg::*;
(
    input  logic [31:0] bits,
    input  logic        first_step,
    output uop_t        uop
);
  function automatic uop_t exchange(logic to_core, logic [3:0] t, logic [4:0] s);
    return to_core ? move(read(single(s)), core(t)) : move(read(core(t)), single(s));
  endfunction

  register_t destination;
  assign destination = single({bits[15:12], bits[22]});
  always_comb
    unique casez (bits)
      32'b11101110_000?????_????1010_?0010000:
      uop = exchange(bits[20], bits[15:12], {bits[19:16], bits[7]});
      32'b11101110_00??????_????1011_00010000:
      uop = exchange(bits[20], bits[15:12], {bits[19:16], bits[21]});
      32'b11101100_010?????_????1010_00?1????, 32'b11101100_010?????_????1011_0001????: begin
        uop = exchange(bits[20], first_step ? bits[15:12] : bits[19:16],
                       {bits[3:0], bits[5]} + {4'd0, !first_step});
        uop.more = first_step;
      end
      32'b11101110_1?110000_????1010_01?0????:
      uop = move(read(single({bits[3:0], bits[5]})), destination);
      32'b11101110_1?11????_????1010_0000????: begin
        uop = move(CONSTANT, destination);
        uop.immediate = {bits[19], !bits[18], {5{bits[18]}}, bits[17:16], bits[3:0], 19'd0};
      end
      32'b11101110_11100001_????1010_00010000: begin  // VMSR
        uop = '0;
        uop.b = read(core(bits[15:12]));
        {uop.known, uop.alu.y_is_b, uop.special.write} = 3'b111;
      end
      32'b11101110_11110001_????1010_00010000: begin  // VMRS, to the flags in place of r15
        uop = '0;
        {uop.known, uop.special.read} = 2'b11;
        if (bits[15:12] == 4'd15) uop.status.write_nzcv = 1'b1;
        else uop.result = write(core(bits[15:12]));
      end
      default: uop = '0;
    endcase
endmodule
