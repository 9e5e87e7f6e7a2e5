// A layer of DOM ANDs with fresh masks, then a layer of XORs on each share, in a loop.
module dom_loop (
    input clk,
    input load,
    input [31:0] a0, a1, r,
    output reg [31:0] s0, s1
);
  function [31:0] rotated(input [31:0] word, input integer by);
    rotated = word >> by | word << (32 - by);
  endfunction

  function [31:0] mixed(input [31:0] sum);
    mixed = sum ^ rotated(sum, 3) ^ rotated(sum, 7) ^ rotated(sum, 12) ^ rotated(sum, 18);
  endfunction

  reg [31:0] p00, p01, p10, p11;
  always @(posedge clk) begin
    p00 <= s0 & rotated(s0, 1) ^ rotated(s0, 2);
    p01 <= s0 & rotated(s1, 1) ^ r;
    p11 <= s1 & rotated(s1, 1) ^ rotated(s1, 2);
    p10 <= s1 & rotated(s0, 1) ^ r;
    s0  <= load ? a0 : mixed(p00 ^ p01);
    s1  <= load ? a1 : mixed(p11 ^ p10);
  end
endmodule
