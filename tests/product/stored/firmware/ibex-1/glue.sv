// Joins Ibex's two buses to aleak's RAM port, and reports which instruction runs.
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

    output logic fetch_req, data_req, data_we,
    output logic [31:0] fetch_addr, data_addr, data_wdata,
    output logic [3:0] data_be,
    input  logic [31:0] fetch_rdata, data_rdata,

    input  logic [31:0] tap_pc,
    input  logic tap_executing, tap_done, tap_exception,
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

  // An instruction leaves the decode stage at the edge that makes its last write.
  assign {pc, pc_valid, issue, trap} = {tap_pc, tap_executing, tap_done, tap_exception};
  assign pending = 3'd0;
endmodule
