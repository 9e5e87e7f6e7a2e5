// Joins the two buses of OpenTitan's Ibex to aleak's RAM port, with their check bits, and reports which instruction runs.
module glue (
    input  logic clk,
    input  logic reset,
    output logic core_reset_n,

    input  logic core_fetch_req, core_data_req, core_data_we,
    input  logic [31:0] core_fetch_addr, core_data_wdata,
    input  logic [31:2] core_data_addr,
    input  logic [3:0] core_data_be,
    output logic core_fetch_rvalid, core_data_rvalid,
    output logic [31:0] core_fetch_rdata, core_data_rdata,
    output logic [6:0] core_fetch_check, core_data_check,

    output logic fetch_req, data_req, data_we,
    output logic [31:0] fetch_addr, data_addr, data_wdata,
    output logic [3:0] data_be,
    input  logic [31:0] fetch_rdata, data_rdata,

    input  logic [31:0] tap_pc,
    input  logic tap_valid, tap_running, tap_done, tap_writing_back, tap_exception,
    input  logic tap_cache_on, tap_dummies_on,
    output logic [31:0] pc,
    output logic pc_valid, issue, trap,
    output logic [2:0] pending
);
  assign core_reset_n = ~reset;

  assign {fetch_req, fetch_addr} = {core_fetch_req, core_fetch_addr};
  assign {data_req, data_we, data_be, data_wdata} = {core_data_req, core_data_we, core_data_be, core_data_wdata};
  assign {core_fetch_rdata, core_data_rdata} = {fetch_rdata, data_rdata};
  always_ff @(posedge clk) {core_fetch_rvalid, core_data_rvalid} <= {fetch_req, data_req};

  // Ibex aligns its address, but drives the byte enables for loads too.
  assign data_addr = {core_data_addr, ~data_be[0] & ~data_be[1], ~data_be[0] & (data_be[1] | ~data_be[2])};

  // The bus carries an inverted Hsiao code of each word. These are the bits of the word in each of its checks.
  localparam logic [31:0] Checked[7] = '{
      32'h2606bd25, 32'hdeba8050, 32'h413d89aa, 32'h31234ed1, 32'hc2c1323b, 32'h2dcc624c, 32'h98505586
  };
  for (genvar i = 0; i < 7; i++) begin : g_check
    assign core_fetch_check[i] = ^(fetch_rdata & Checked[i]) ^ 1'(i);
    assign core_data_check[i] = ^(data_rdata & Checked[i]) ^ 1'(i);
  end

  // An instruction reads its operands also while it waits for a load.
  assign {pc, pc_valid, issue} = {tap_pc, tap_valid & tap_running, tap_done};
  assign pending = 3'(tap_writing_back);

  // The cache has no RAM here. Dummy instructions read registers at random, so one run could not stand for all.
  assign trap = tap_exception | tap_cache_on | tap_dummies_on;
endmodule
