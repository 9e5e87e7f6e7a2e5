// A technology cell that Ibex leaves to its integrator.
module prim_clock_gating (
    input  logic clk_i,
    input  logic en_i,
    input  logic test_en_i,
    output logic clk_o
);
  logic open;
  always_latch if (!clk_i) open = en_i | test_en_i;
  assign clk_o = clk_i & open;
endmodule
