// Multiplicative masking with a mask that is forced to be non-zero, and so is slightly biased: a
// zero draw keeps the last mask, with bit 0 set. The product then depends on x, faintly.
module biased_mask (
    input clk,
    input [7:1] x0, x1,
    input [7:0] r,
    output [7:0] y
);
  function [7:0] product(input [7:0] a, b);
    integer i;
    reg [7:0] power;
    begin
      product = 0;
      power   = a;
      for (i = 0; i < 8; i = i + 1) begin
        product = product ^ (power & {8{b[i]}});
        power   = {power[6:0], 1'b0} ^ (8'h1b & {8{power[7]}});
      end
    end
  endfunction

  reg [7:0] mask, p0, p1;
  always @(posedge clk) begin
    mask <= r != 0 ? r : mask | 8'h01;
    p0   <= product(mask, {x0, 1'b1});  // bit 0 of x is 1, so x is never zero
    p1   <= product(mask, {x1, 1'b0});
  end
  assign y = p0 ^ p1;
endmodule
