// Decodes branches, hints, barriers and the special registers.
module cortex_m_decode_control
  import cortex_m_pkg::*;
#(
    parameter bit M4 = 1'b0
) (
    input  logic [31:0] bits,
    output uop_t        uop
);
  localparam logic [7:0] WFI = 8'd3, MSP = 8'd8, PSP = 8'd9, PRIMASK = 8'd16, BASEPRI = 8'd17;
  localparam logic [7:0] BASEPRI_MAX = 8'd18, FAULTMASK = 8'd19, CONTROL = 8'd20;

  uop_t narrow;
  always_comb begin
    narrow = '0;
    unique casez (bits[15:0])
      16'b01000110_1????111: narrow = jump(read(core(bits[6:3])), 1'b0);  // MOV PC
      16'b01000111_?????000: begin  // BX, BLX
        narrow = jump(read(core(bits[6:3])), 1'b1);
        if (bits[7]) begin
          narrow.a = CONSTANT;
          narrow.immediate[12:0] = '1;
          {narrow.alu.add, narrow.y_is_offset} = 2'b11;
          narrow.result = write(LR);
        end
      end
      16'b1011?0?1_????????: begin  // CBZ, CBNZ
        {narrow.known, narrow.branch} = 2'b11;
        narrow.a = read(core({1'b0, bits[2:0]}));
        {narrow.if_zero, narrow.if_not_zero} = {!bits[11], bits[11]};
        narrow.immediate = {25'd0, bits[9], bits[7:3], 1'b0};
      end
      16'b10110110_011?00??: begin  // CPSIE, CPSID
        narrow.known = 1'b1;
        narrow.b = CONSTANT;
        narrow.immediate[0] = bits[4];
        {narrow.alu.y_is_b, narrow.special.write} = 2'b11;
        {narrow.special.primask, narrow.special.faultmask} = bits[1:0];
      end
      16'b10111110_????????: begin  // BKPT, which ignores an IT block
        {narrow.known, narrow.halt} = 2'b11;
        {narrow.has_condition, narrow.condition} = {1'b1, ALWAYS};
      end
      16'b10111111_????????: {narrow.known, narrow.halt} = {1'b1, bits[7:0] == WFI << 4};  // IT, hints
      16'b1101????_????????:
      if (bits[11:9] != 3'b111) begin
        {narrow.known, narrow.branch} = 2'b11;
        {narrow.has_condition, narrow.condition} = {1'b1, bits[11:8]};
        narrow.immediate = {{23{bits[7]}}, bits[7:0], 1'b0};
      end
      16'b11100???_????????: begin
        {narrow.known, narrow.branch} = 2'b11;
        narrow.immediate = {{20{bits[10]}}, bits[10:0], 1'b0};
      end
      default: ;
    endcase
  end

  uop_t system;
  logic [7:0] special;
  logic names_apsr;
  assign special = bits[7:0];
  assign names_apsr = special[7:2] == 0;

  special_t named;
  always_comb begin
    named = '0;
    {named.msp, named.psp, named.control} = {special == MSP, special == PSP, special == CONTROL};
    {named.primask, named.faultmask} = {special == PRIMASK, special == FAULTMASK};
    named.basepri = special == BASEPRI || special == BASEPRI_MAX;
    named.only_raises = special == BASEPRI_MAX;
  end

  always_comb begin
    system = '0;
    unique case (bits[26:20])
      7'b0111000: begin  // MSR
        system.known = names_apsr || named != 0;
        system.b = read(core(bits[19:16]));
        system.alu.y_is_b = 1'b1;
        {system.status.write_nzcv, system.status.write_q} = {2{names_apsr && bits[11]}};
        system.status.write_ge = M4 && names_apsr && bits[10];
        system.special = named;
        system.special.write = named != 0;
        if (named.msp || named.psp || named.control) {system.a, system.result} = {read(SP), write(SP)};
      end
      7'b0111010: {system.known, system.halt} = {bits[10:8] == 0, special == WFI};  // hints
      7'b0111011: begin  // CLREX, DSB, DMB, and ISB, which fetches the next instruction again
        system.known = bits[7:4] == 4'd2 || (bits[7:6] == 2'b01 && bits[5:4] != 2'b11);
        system.status.close_monitor = bits[7:4] == 4'd2;
        system.branch = bits[7:4] == 4'd6;
      end
      7'b0111110: begin  // MRS; without exceptions, IPSR and EPSR read as zero
        system.known = special[7:3] == 0 || named != 0;
        system.result = write(core(bits[11:8]));
        system.status.read_apsr = names_apsr;
        system.special = named;
        system.special.read = 1'b1;
        if (named.msp || named.psp) system.a = read(SP);
      end
      default: ;
    endcase
  end

  uop_t wide;
  logic sign;
  assign sign = bits[26];
  always_comb begin
    wide = '0;
    if (bits[12]) begin  // B, BL
      {wide.known, wide.branch} = 2'b11;
      wide.immediate = {{8{sign}}, bits[13] == sign, bits[11] == sign, bits[25:16], bits[10:0], 1'b0};
      if (bits[14]) begin
        wide.a = CONSTANT;
        {wide.alu.add, wide.alu.carry_one} = 2'b11;
        wide.result = write(LR);
      end
    end else if (!bits[14]) begin
      if (bits[25:23] == 3'b111) wide = system;
      else begin
        {wide.known, wide.branch} = 2'b11;
        {wide.has_condition, wide.condition} = {1'b1, bits[25:22]};
        wide.immediate = {{12{sign}}, bits[11], bits[13], bits[21:16], bits[10:0], 1'b0};
      end
    end
  end

  always_comb
    if (!bits[31]) uop = narrow;
    else uop = bits[30:27] == 4'b1110 && bits[15] ? wide : '0;
endmodule
