// Decodes multiple, double, exclusive and floating-point loads and stores.
// Each takes one step a word while operand A keeps the base, and then one to write the base back.
module cortex_m_decode_block
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  logic [31:0] bits,
    input  logic [5:0]  step,
    input  logic [15:0] sent,       // the registers of the list that earlier steps transferred
    output logic [15:0] now_sent,
    output uop_t        uop
);
  logic pre_indexed, upwards, load, writes_back;
  logic multiple, double, exclusive, floating, one_float;
  assign {pre_indexed, upwards, writes_back, load} = {bits[24:23], bits[21:20]};
  assign multiple = bits[31:25] == 7'b1110100 && !bits[22] && pre_indexed != upwards;
  // Armv8-M's SG and TT look like LDRD and STREX on the PC, and must not run as those.
  assign double = bits[31:25] == 7'b1110100 && bits[22] && (pre_indexed || writes_back) &&
      !(writes_back && bits[19:16] == 4'd15);
  assign exclusive = bits[31:24] == 8'he8 && bits[22:21] == 2'b10 && bits[15:12] != 4'd15 &&
      (!upwards || bits[7:5] == 3'b010);
  assign one_float = pre_indexed && !writes_back;
  assign floating = M4 && bits[31:25] == 7'b1110110 && bits[11:9] == 3'b101 &&
      !(bits[8] && bits[22]) &&
      (one_float || (pre_indexed != upwards && bits[7:0] != 0 && bits[7:0] <= 8'd32));

  logic [15:0] list, left, lowest;
  logic [4:0] listed;
  logic [3:0] lowest_number;
  assign list = bits[15:0] & {16{multiple}};
  assign left = list & ~sent;
  assign now_sent = sent | lowest;
  always_comb begin
    logic found;
    found = 1'b0;
    lowest_number = 0;
    for (int i = 0; i < 16; i++) begin
      lowest[i] = left[i] && !found;
      found |= left[i];
      lowest_number |= 4'(i) & {4{lowest[i]}};
    end
  end
  assign listed = 5'($countones(list));

  // All in words: how many are transferred, and how far the base moves.
  logic [5:0] count;
  logic [7:0] span;
  logic [9:0] movement, offset;
  register_t register;
  always_comb begin
    count = {1'b0, listed};
    span = {3'd0, listed};
    register = core(lowest_number);
    if (double) begin
      count = 6'd2;
      span = bits[7:0];
      register = core(step[0] ? bits[11:8] : bits[15:12]);
    end else if (exclusive) begin
      count = 6'd1;
      span = upwards ? 8'd0 : bits[7:0];
      register = core(bits[15:12]);
    end else if (floating) begin
      count = !one_float ? bits[5:0] : bits[8] ? 6'd2 : 6'd1;
      span = bits[7:0];
      register = single({bits[15:12], bits[22]} + step[4:0]);
    end
  end

  logic transfers, finishes;
  assign transfers = step < count;
  assign finishes = step == count;
  assign movement = upwards || exclusive ? {2'd0, span} : -{2'd0, span};
  assign offset = (pre_indexed || exclusive || finishes ? movement : 10'd0) +
      (finishes ? 10'd0 : {4'd0, step});

  uop_t found;
  always_comb begin
    found = '0;
    found.known = count != 0;
    found.transfers = 1'b1;
    found.overlaps = step != 0;
    found.immediate[12:0] = {offset[9], offset, 2'd0};
    if (step == 0) found.a = read_or_pc(bits[19:16]);
    found.align_pc = 1'b1;
    if (transfers) begin
      found.more = 1'b1;
      {found.alu.add, found.y_is_offset} = 2'b11;
      found.access.load = load;
      found.access.store = !load;
      found.access.size = exclusive && upwards ? {1'b0, bits[4]} : WORD;
      found.access.must_align = 1'b1;
      found.access.exclusive = exclusive && !load;
      found.status.open_monitor = exclusive && load;
      found.second = register;
      if (!load) found.b = read(register);
    end else if (finishes) begin
      found.more = load && list[15];
      {found.alu.add, found.y_is_offset} = {2{writes_back}};
      found.result = '{valid: writes_back, number: core(bits[19:16])};
      if (exclusive && !load) begin
        {found.status.read_monitor, found.status.close_monitor} = 2'b11;
        found.result = write(core(upwards ? bits[3:0] : bits[11:8]));
      end
    end else found = jump(FORWARDED, 1'b1);
  end

  assign uop = multiple || double || exclusive || floating ? found : '0;
endmodule
