// The flags and the exclusive monitor.
module cortex_m_status
  import cortex_m_pkg::*;
(
    input  logic        clk,
    input  logic        reset,
    input  status_t     control,
    input  logic        commits,
    input  logic [31:0] y,
    input  logic [31:0] result,
    input  logic        carry,
    input  logic        keeps_carry,
    input  logic        overflow,
    input  logic        saturated,
    input  logic [3:0]  new_ge,
    output logic [3:0]  next_nzcv,
    output logic [3:0]  ge,
    output logic        monitor_open,
    output logic [31:0] value
);
  // Each flag is a register of its own: they come from different instructions.
  logic flag_n, flag_z, flag_c, flag_v, flag_q;
  logic next_n, next_z, next_c, next_v, unused_bits;
  status_t does;
  assign does = commits ? control : '0;
  assign unused_bits = &{y[26:20], y[15:0], does.read_apsr, does.read_monitor};

  assign next_n = does.set_nz ? result[31] : does.write_nzcv ? y[31] : flag_n;
  assign next_z = does.set_nz ? gate(control.set_nz, result) == 0 : does.write_nzcv ? y[30] : flag_z;
  assign next_c = does.set_c && !keeps_carry ? carry : does.write_nzcv ? y[29] : flag_c;
  assign next_v = does.set_v ? overflow : does.write_nzcv ? y[28] : flag_v;
  assign next_nzcv = {next_n, next_z, next_c, next_v};

  always_ff @(posedge clk) begin
    flag_n <= next_n;
    flag_z <= next_z;
    flag_c <= next_c;
    flag_v <= next_v;
    flag_q <= does.write_q ? y[27] : flag_q || (saturated && commits);
    if (does.set_ge) ge <= new_ge;
    else if (does.write_ge) ge <= y[19:16];
    monitor_open <= !reset && !does.close_monitor && (monitor_open || does.open_monitor);
  end

  assign value = gate(control.read_apsr, {flag_n, flag_z, flag_c, flag_v, flag_q, 7'd0, ge, 16'd0}) |
      {31'd0, control.read_monitor && !monitor_open};
endmodule
