// The execute stage: its control registers, and the units that work on the operand registers.
module cortex_m_execute
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  logic        clk,
    input  logic        reset,
    input  logic        stall,
    input  logic        enters,
    input  logic        passes,
    input  alu_t        next_alu,
    input  shift_t      next_shift,
    input  logic [12:0] next_offset,
    input  units_t      next_units,
    input  status_t     next_status,
    input  special_t    next_special,
    input  logic [31:0] operand_a,
    input  logic [31:0] operand_b,
    input  logic [31:0] port_c,
    input  logic [31:0] port_d,
    output logic [31:0] sum,
    output logic [31:0] result,
    output logic [31:0] top_word,
    output logic [3:0]  next_nzcv,
    output logic        monitor_open,
    output logic        busy
);
  alu_t alu_control;
  shift_t shift_control;
  units_t units_control;
  status_t status_control;
  special_t special_control;
  logic [12:0] offset;
  logic passed, uses_units, operand_carry;

  // Like the operand registers, the ALU keeps its state until an instruction needs it.
  logic computes;
  assign computes = next_alu != 0 || next_shift != 0 || next_status != 0 || next_special.read;
  always_ff @(posedge clk) begin
    if (enters && computes) begin
      alu_control <= next_alu;
      shift_control <= next_shift;
      offset <= next_offset;
      operand_carry <= (next_alu.carry_flag || next_shift.through_carry) && next_nzcv[1];
    end
    if (reset || !stall) begin
      passed <= !enters || passes;
      uses_units <= enters && next_units != 0;
      units_control <= enters ? next_units : '0;
      units_control.divide.enable <= enters && next_units.divide.enable && passes;
      status_control <= enters ? next_status : '0;
      special_control <= enters ? next_special : '0;
    end
  end

  logic [31:0] shifted, kept_of_a, y, from_alu, from_units, from_status, from_special;
  logic [3:0] ge, new_ge;
  logic shift_carry, keeps_carry, sum_carry, overflow, saturated;
  cortex_m_shifter shifter (
      .control(shift_control), .a(operand_a), .b(operand_b), .carry_in(operand_carry),
      .shifted, .kept_of_a, .carry(shift_carry), .keeps_carry
  );
  cortex_m_alu alu (
      .control(alu_control), .a(operand_a), .b(operand_b), .shifted, .kept_of_a, .offset,
      .carry_in(operand_carry), .y, .sum, .result(from_alu), .carry(sum_carry), .overflow
  );
  cortex_m_units #(M4) units (
      .clk, .stall, .passed, .control(units_control),
      .a(gate(uses_units, operand_a)), .y(gate(uses_units, y)), .port_c, .port_d, .ge,
      .result(from_units), .top_word, .new_ge, .saturated, .busy
  );
  cortex_m_special #(M4) special (
      .clk, .reset, .control(special_control), .commits(passed && !stall), .a(operand_a), .y,
      .value(from_special)
  );
  cortex_m_status status (
      .clk, .reset, .control(status_control), .commits(passed && !stall), .y(y | from_special), .result,
      .carry(alu_control.add ? sum_carry : shift_carry), .keeps_carry, .overflow, .saturated,
      .new_ge, .next_nzcv, .ge, .monitor_open, .value(from_status)
  );
  assign result = from_alu | (from_units | (from_status | from_special));
endmodule
