// At order 2, `y` and `x1` together show the secret. `difference` is stored as a block, unless a probe has looked at it before.
/* verilator lint_off UNUSEDSIGNAL */
module replay (input clk, input [2:0] x0, x1, x2, output y);
    wire [3:0] difference = {1'b0, x0} - 4'd5;
    wire [2:0] reduced = difference[3] ? x0 : difference[2:0];
    reg [2:0] stored = 0;
    always @(posedge clk) stored <= difference[2:0];
    assign y = stored[2] ? x2[0] : reduced[2];
endmodule
