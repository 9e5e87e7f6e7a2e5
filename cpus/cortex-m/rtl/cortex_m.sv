// A model of the Cortex-M3 and, with `M4`, of the Cortex-M4. It is not Arm's RTL.
// Three stages: fetch; decode, with the read ports and forwarding; execute.
// Memory must answer at once: a wait state or a bus error locks the core up, as any fault does.
module cortex_m
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  logic        FCLK,
    input  logic        HCLK,
    input  logic        PORESETn,
    input  logic        SYSRESETn,
    // Fetches below 0x20000000.
    output logic [31:0] HADDRI,
    output logic [1:0]  HTRANSI,
    output logic [2:0]  HSIZEI,
    output logic [2:0]  HBURSTI,
    output logic [3:0]  HPROTI,
    input  logic [31:0] HRDATAI,
    input  logic        HREADYI,
    input  logic [1:0]  HRESPI,
    // Data below 0x20000000.
    output logic [31:0] HADDRD,
    output logic [1:0]  HTRANSD,
    output logic [2:0]  HSIZED,
    output logic [2:0]  HBURSTD,
    output logic [3:0]  HPROTD,
    output logic        HWRITED,
    output logic [31:0] HWDATAD,
    input  logic [31:0] HRDATAD,
    input  logic        HREADYD,
    input  logic [1:0]  HRESPD,
    // Everything else.
    output logic [31:0] HADDRS,
    output logic [1:0]  HTRANSS,
    output logic [2:0]  HSIZES,
    output logic [2:0]  HBURSTS,
    output logic [3:0]  HPROTS,
    output logic        HWRITES,
    output logic [31:0] HWDATAS,
    input  logic [31:0] HRDATAS,
    input  logic        HREADYS,
    input  logic [1:0]  HRESPS,
    // The instruction in the decode stage, and how many earlier ones are unfinished.
    output logic [31:0] trace_pc,
    output logic        trace_valid,
    output logic        trace_issue,
    output logic [2:0]  trace_pending,
    output logic        trace_trap
);
  localparam logic [3:0] OPCODE = 4'b0010, DATA = 4'b0011;

  logic clk, reset, stall, unused_clock;
  assign clk = HCLK;
  assign reset = !PORESETn || !SYSRESETn;
  assign unused_clock = FCLK;

  // The components that ARMISTICE names.
  logic [31:0] port_a, port_b, forward_a, forward_b, operand_a, operand_b, alu_out, store_data;
  logic [31:0] load_data;

  // Fetch.
  uop_t entering, uop;
  logic [31:1] fetched_pc, pc, pc_plus_4, target;
  logic [31:2] fetch_address;
  logic [31:0] fetched_word;
  logic [15:0] first, second;
  logic fetch_request, fetch_granted, fetched, wide, consume, jumping, branches;
  logic enters, valid, passes, leaves, completes, booting, undefined;
  assign pc_plus_4 = pc + 31'd2;
  assign branches = leaves && uop.branch && passes;
  assign target = jumping ? operand_b[31:1] : pc_plus_4 + (uop.immediate[31:1] & {31{uop.branch}});
  cortex_m_fetch fetch (
      .clk, .reset, .redirect(branches || (jumping && !stall)), .target,
      .request(fetch_request), .address(fetch_address), .granted(fetch_granted), .word(fetched_word),
      .valid(fetched), .pc(fetched_pc), .first, .second, .wide, .consume
  );

  // Decode.
  logic [3:0] next_nzcv;
  cortex_m_sequencer #(M4) sequencer (
      .clk, .reset, .stall, .jumping, .fetched, .fetched_pc, .first, .second, .wide, .consume,
      .nzcv(next_nzcv), .forward_a, .entering, .enters, .uop, .valid, .pc, .passes, .leaves,
      .completes, .booting, .undefined
  );

  // The second write port takes a load in its data phase, or the top word of a product.
  access_t access;
  register_t load_register;
  write_t next_result, next_second;
  logic [31:0] port_c, port_d, top_word, second_result;
  logic executes;
  assign executes = leaves && passes;
  assign next_result = '{valid: uop.result.valid && executes, number: uop.result.number};
  assign next_second = leaves && uop.units.multiply.both_words ?
      '{valid: passes, number: uop.second} : '{valid: access.load, number: load_register};
  assign second_result = load_data | top_word;

  cortex_m_register_file #(M4) registers (
      .clk, .stall,
      .next_a({enters && entering.a.addresses_port, entering.a.number}),
      .next_b({enters && entering.b.addresses_port, entering.b.number}),
      .next_c({leaves && (uop.c_is_result || uop.c_is_second),
               uop.c_is_result ? uop.result.number : uop.second}),
      .next_d({leaves && uop.d_is_second, uop.second}),
      .next_result, .next_second, .result(alu_out), .second(second_result),
      .port_a, .port_b, .port_c, .port_d
  );

  source_t next_a, next_b;
  logic next_valid, unused_sources;
  assign next_valid = enters || (valid && !leaves);
  assign next_a = enters ? entering.a : uop.a;
  assign next_b = enters ? entering.b : uop.b;
  assign unused_sources = &{next_a.addresses_port, next_b.addresses_port, forward_b, entering, uop};
  cortex_m_operand path_a (
      .clk, .stall, .next_is_read(next_valid && next_a.taken && !next_a.constant),
      .next_register(next_a.number), .next_result, .next_second,
      .port(port_a), .result(alu_out), .second(second_result), .is_constant(uop.a.constant),
      .constant({pc_plus_4[31:2], pc_plus_4[1] && !uop.align_pc, 1'b0}),
      .take(leaves && uop.a.taken), .forward(forward_a), .operand(operand_a)
  );
  cortex_m_operand path_b (
      .clk, .stall, .next_is_read(next_valid && next_b.taken && !next_b.constant),
      .next_register(next_b.number), .next_result, .next_second,
      .port(port_b), .result(alu_out), .second(second_result), .is_constant(uop.b.constant),
      .constant(uop.immediate),
      .take(leaves && uop.b.taken), .forward(forward_b), .operand(operand_b)
  );

  // Execute.
  logic [31:0] sum;
  logic monitor_open, busy, needs_thumb_bit;
  cortex_m_execute #(M4) execute (
      .clk, .reset, .stall, .enters(leaves), .passes, .next_alu(uop.alu), .next_shift(uop.shift),
      .next_offset(uop.immediate[12:0] & {13{uop.y_is_offset}}), .next_units(uop.units),
      .next_status(uop.status), .next_special(uop.special), .operand_a, .operand_b, .port_c, .port_d,
      .sum, .result(alu_out), .top_word, .next_nzcv, .monitor_open, .busy
  );

  always_ff @(posedge clk)
    if (reset) {access, jumping, needs_thumb_bit} <= '0;
    else if (!stall) begin
      access <= leaves && (uop.access.load || uop.access.store) && passes ? uop.access : '0;
      load_register <= uop.second;
      jumping <= uop.jump && executes;
      needs_thumb_bit <= uop.needs_thumb_bit && executes;
    end

  logic [31:0] data_address, bus_word;
  logic [1:0] data_size;
  logic data_request, data_writes, splitting, misaligned;
  cortex_m_lsu lsu (
      .clk, .reset, .stall, .control(access), .monitor_open, .base(operand_a), .sum, .operand_b,
      .request(data_request), .writes(data_writes), .size(data_size), .address(data_address),
      .store_data, .bus_word, .load_data, .splitting, .misaligned
  );

  // The buses. On the system bus, data goes before a fetch.
  logic data_on_code, data_on_system, fetch_on_code, fetch_on_system;
  logic read_code, read_system, fetched_system;
  assign data_on_code = data_request && data_address[31:29] == 0;
  assign data_on_system = data_request && data_address[31:29] != 0;
  assign fetch_on_code = fetch_request && fetch_address[31:29] == 0;
  assign fetch_on_system = fetch_request && fetch_address[31:29] != 0 && !data_on_system;
  assign fetch_granted = fetch_on_code || fetch_on_system;
  always_ff @(posedge clk) begin
    read_code <= data_on_code && !data_writes;
    read_system <= data_on_system && !data_writes;
    fetched_system <= fetch_on_system;
  end
  assign bus_word = gate(read_code, HRDATAD) | gate(read_system, HRDATAS);
  assign fetched_word = fetched_system ? HRDATAS : HRDATAI;

  assign HADDRI = {fetch_address, 2'd0};
  assign HTRANSI = {fetch_on_code, 1'b0};
  assign {HSIZEI, HBURSTI, HPROTI} = {1'b0, WORD, 3'd0, OPCODE};
  assign HADDRD = data_address;
  assign HTRANSD = {data_on_code, 1'b0};
  assign {HSIZED, HBURSTD, HPROTD} = {1'b0, data_size, 3'd0, DATA};
  assign HWRITED = data_writes;
  assign HWDATAD = store_data;
  assign HADDRS = fetch_on_system ? HADDRI : data_address;
  assign HTRANSS = {data_on_system || fetch_on_system, 1'b0};
  assign HSIZES = {1'b0, fetch_on_system ? WORD : data_size};
  assign {HBURSTS, HPROTS} = {3'd0, fetch_on_system ? OPCODE : DATA};
  assign HWRITES = data_writes && !fetch_on_system;
  assign HWDATAS = store_data;

  // Faults and the trace.
  logic fault, locked_up, executing_last, transferring_last;
  assign fault = misaligned || (needs_thumb_bit && !operand_b[0]) ||
      !(HREADYI && HREADYD && HREADYS) || {HRESPI, HRESPD, HRESPS} != 0;
  assign stall = splitting || busy || locked_up;
  always_ff @(posedge clk) begin
    locked_up <= !reset && (locked_up || fault);
    if (reset || !stall) executing_last <= !reset && completes && !booting;
    if (!splitting) transferring_last <= !reset && executing_last && data_request;
  end
  assign trace_pc = {pc, 1'b0};
  // A wait or a branch to itself ends a run, so one that an IT block skips is left out.
  logic skips_end;
  assign skips_end = !passes && !uop.has_condition && (uop.halt || (uop.branch && uop.immediate == -32'd4));
  assign trace_valid = valid && !booting && !skips_end;
  assign trace_issue = completes && !booting;
  assign trace_pending = 3'(executing_last) + 3'(transferring_last);
  assign trace_trap = undefined || fault || locked_up;
endmodule
