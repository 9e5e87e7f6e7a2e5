// Decodes the enables one stage early, so that each comes straight from a flip-flop.
// An enable that was decoded beside the data would glitch, and let the data through.
module gating_decoder (
    input  logic clk_i,
    input  logic rst_ni,
    input  logic [25:2] instr_i,  // leaves the fetch stage, decompressed
    input  logic is_new_i,  // it enters the decode stage at this edge
    input  logic is_valid_i,  // the decode stage holds an instruction after this edge
    output gating_pkg::enables_t enables_o
);
  localparam logic [6:2] Load = 5'h00, OpImm = 5'h04, Auipc = 5'h05, Store = 5'h08, Op = 5'h0c;
  localparam logic [6:2] Lui = 5'h0d, Branch = 5'h18, Jalr = 5'h19, Jal = 5'h1b, System = 5'h1c;

  logic [4:0] opcode, rd, rs1, rs2;
  logic [2:0] funct3;
  assign {rs2, rs1, funct3, rd, opcode} = instr_i[24:2];

  gating_pkg::enables_t next;
  logic computes, is_nop, reads_a, writes;

  always_comb begin
    next.load = opcode == Load;
    next.store = opcode == Store;
    next.csr = opcode == System && funct3 != 3'd0;
    next.multdiv = opcode == Op && instr_i[25];
    next.operand_b = opcode == Op || opcode == Branch;

    // A gate is still open while it closes. So a `nop` opens none, and can part two instructions.
    is_nop = opcode == OpImm && rd == 5'd0 && rs1 == 5'd0;
    computes = (opcode == Op || opcode == OpImm) && !next.multdiv && !is_nop;
    next.shifter = computes && funct3[1:0] == 2'b01;
    next.bitwise = computes && funct3[2] && !next.shifter;
    // The adder also makes addresses, comparisons, constants and the targets of jumps.
    next.adder = !(next.shifter || next.bitwise || next.multdiv || is_nop || opcode == System);

    reads_a = next.operand_b || next.load || next.store || opcode == OpImm || opcode == Jalr
        || next.csr && !funct3[2];
    writes = next.load || next.csr || opcode inside {Op, OpImm, Lui, Auipc, Jal, Jalr};
    next.read_a = 32'(reads_a) << rs1;
    next.read_b = 32'(next.operand_b || next.store) << rs2;
    next.write = 32'(writes) << rd;
  end

  // An instruction on a wrong path, and a bubble, open nothing.
  always_ff @(posedge clk_i or negedge rst_ni)
    if (!rst_ni) enables_o <= '0;
    else if (!is_valid_i) enables_o <= '0;
    else if (is_new_i) enables_o <= next;
endmodule
