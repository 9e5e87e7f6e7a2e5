// The special registers other than APSR: the masks, CONTROL, the second stack pointer and FPSCR.
// r13 is the stack pointer in use. An instruction that may change it reads it as operand A, and writes `value` back.
module cortex_m_special
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  logic        clk,
    input  logic        reset,
    input  special_t    control,
    input  logic        commits,
    input  logic [31:0] a,
    input  logic [31:0] y,
    output logic [31:0] value
);
  // A new floating-point context takes its modes from FPDSCR, which is 0 after reset.
  localparam logic [31:0] FPSCR_BITS = 32'hf7c0_009f, FPSCR_MODES = 32'h07c0_0000;

  logic primask, faultmask, unprivileged, uses_psp, fp_active;
  logic [7:0] basepri;
  logic [31:0] other_sp, fpscr;

  logic reads, writes, names_sp, is_current, swaps, raises;
  logic [31:0] written, sp, current_fpscr;
  assign reads = control.read && !unprivileged;
  assign writes = control.write && !unprivileged;
  assign names_sp = control.msp || control.psp;
  assign is_current = uses_psp ? control.psp : control.msp;
  assign written = gate(control.write, y);
  assign sp = gate(names_sp || (control.write && control.control), a);
  assign swaps = writes && control.control && written[1] != uses_psp;
  assign current_fpscr = fpscr & ~gate(!fp_active, FPSCR_MODES);

  logic [7:0] asked;
  assign asked = written[7:0] & {8{control.only_raises}};
  assign raises = asked != 0 && (basepri == 0 || asked < basepri);

  always_ff @(posedge clk)
    if (reset) {primask, faultmask, unprivileged, uses_psp, fp_active, basepri, other_sp, fpscr} <= '0;
    else if (commits) begin
      if (writes && control.primask) primask <= written[0];
      if (writes && control.faultmask) faultmask <= written[0];
      if (writes && control.basepri && (raises || !control.only_raises)) basepri <= written[7:0];
      if (writes && control.control) {fp_active, uses_psp, unprivileged} <= written[2:0] & {M4, 2'b11};
      if (swaps) other_sp <= sp;
      else if (writes && names_sp && !is_current) other_sp <= written;
      if (M4 && control.uses_fpu) begin
        fp_active <= 1'b1;
        fpscr <= control.write ? written & FPSCR_BITS : current_fpscr;
      end
    end

  logic [31:0] from_read, next_sp;
  assign from_read = gate(reads && names_sp, is_current ? sp : other_sp) |
      gate(reads && control.basepri, {24'd0, basepri}) |
      {31'd0, reads && ((control.primask && primask) || (control.faultmask && faultmask))} |
      gate(control.read && control.control, {29'd0, fp_active, uses_psp, unprivileged}) |
      gate(M4 && control.read && control.uses_fpu, current_fpscr);
  assign next_sp = swaps ? other_sp : writes && is_current ? written : sp;
  assign value = from_read | gate(control.write, next_sp);
endmodule
