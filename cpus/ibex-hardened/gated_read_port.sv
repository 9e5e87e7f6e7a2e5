// A read port in which a register that is not read reaches no gate beyond its own AND.
// In a tree of multiplexers, half of all registers move whenever the lowest address bit does.
module gated_read_port (
    input  logic [31:0] words_i[32],
    input  logic [31:0] enables_i,
    output logic [31:0] word_o
);
  for (genvar node = 63; node > 0; node--) begin : g_tree
    logic [31:0] word;
    if (node >= 32) begin : g_gate
      assign word = words_i[node-32] & {32{enables_i[node-32]}};
    end else begin : g_join
      assign word = g_tree[2*node].word | g_tree[2*node+1].word;
    end
  end
  assign word_o = g_tree[1].word;
endmodule
