// A technology cell that Ibex leaves to its integrator.
module prim_and2 #(
    parameter int Width = 1
) (
    input  logic [Width-1:0] in0_i, in1_i,
    output logic [Width-1:0] out_o
);
  assign out_o = in0_i & in1_i;
endmodule
