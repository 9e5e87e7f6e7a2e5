// The micro-operation that the decoder hands to the datapath, and helpers that all units share.
// In every control structure, all zeros means idle.
package cortex_m_pkg;
  // 0 to 14 are the core registers and 32 to 63 are s0 to s31.
  typedef logic [5:0] register_t;
  localparam register_t SP = 6'd13;
  localparam register_t LR = 6'd14;
  // Has no storage: forwarding takes its value from one step of an instruction to the next.
  localparam register_t CARRIED = 6'd15;

  localparam logic [3:0] ALWAYS = 4'b1110;
  localparam logic [1:0] BYTE = 2'd0;
  localparam logic [1:0] HALFWORD = 2'd1;
  localparam logic [1:0] WORD = 2'd2;

  typedef struct packed {
    logic [31:0] bits;      // a 32-bit encoding, or a 16-bit one that has none, zero-extended
    logic [3:0]  stray;     // the bits of an immediate that address read port B
    logic        muls;      // only the 16-bit multiply sets flags
  } instruction_t;

  typedef struct packed {
    logic      valid;
    register_t number;
  } write_t;

  // Where an operand register gets its value.
  typedef struct packed {
    logic      addresses_port;  // otherwise the read port stays on its last register
    logic      taken;           // otherwise the operand register keeps its last value
    logic      constant;        // the PC for operand A, the immediate for operand B
    register_t number;
  } source_t;

  // The ALU works on operand A and on Y, which is operand B, the shifter's output or an offset.
  typedef struct packed {
    logic y_is_b;
    logic invert_y;
    logic add;
    logic invert_a;
    logic carry_one;
    logic carry_flag;
    logic and_a;
    logic or_a;
    logic xor_a;
    logic pass_y;
  } alu_t;

  // With neither `left` nor `right`, the shifter rotates right.
  typedef struct packed {
    logic       from_a;
    logic       from_b;
    logic       by_register;
    logic [5:0] amount;
    logic       left;
    logic       right;
    logic       arithmetic;
    logic       through_carry;
    logic [4:0] cut;           // how many of the top bits lie outside a bit field
    logic       signed_field;
    logic       insert;        // operand A fills what lies outside the field
  } shift_t;

  typedef struct packed {
    logic reverse_bytes;
    logic reverse_halves;
    logic reverse_signed_half;
    logic reverse_bits;
    logic count_zeros;
  } bits_t;

  typedef struct packed {
    logic       word;
    logic       halves;
    logic       is_signed;
    logic [4:0] magnitude_bits;
  } saturate_t;

  typedef struct packed {
    logic       enable;
    logic       is_signed;
    logic       dual;           // the sum of two 16-bit products
    logic       difference;     // their difference instead
    logic [1:0] high_from;      // which half of Y (top, bottom) is the factor's top half
    logic [1:0] low_from;
    logic       negate;
    logic       round;
    logic       upper;          // the result is the top word
    logic       both_words;
    logic       accumulate;
    logic       add_both;       // UMAAL
    logic       sets_q;
  } multiply_t;

  typedef struct packed {
    logic enable;
    logic is_signed;
  } divide_t;

  typedef struct packed {
    logic bytes;
    logic halves;
    logic word;
    logic is_signed;
    logic subtract_low;
    logic subtract_high;
    logic exchange;
    logic saturating;
    logic halving;
    logic doubling;
    logic extend;
    logic without_a;
    logic sum_differences;
    logic select;
    logic pack_bottom;
    logic pack_top;
  } simd_t;

  typedef struct packed {
    logic set_nz;
    logic set_c;
    logic set_v;
    logic set_ge;
    logic read_apsr;
    logic write_nzcv;
    logic write_q;
    logic write_ge;
    logic open_monitor;
    logic close_monitor;
    logic read_monitor;
  } status_t;

  typedef struct packed {
    logic read;
    logic write;
    logic msp;
    logic psp;
    logic primask;
    logic faultmask;
    logic basepri;
    logic only_raises;  // BASEPRI_MAX
    logic control;
    logic uses_fpu;     // any floating-point instruction; with `read` or `write`, on FPSCR
  } special_t;

  typedef struct packed {
    logic       load;
    logic       store;
    logic [1:0] size;
    logic       is_signed;
    logic       post_indexed;
    logic       must_align;
    logic       exclusive;
  } access_t;

  // The units behind the ALU.
  typedef struct packed {
    bits_t     bits;
    saturate_t saturate;
    multiply_t multiply;
    divide_t   divide;
    simd_t     simd;
  } units_t;

  // One cycle's work. An instruction is one micro-operation or a sequence of them.
  typedef struct packed {
    logic        known;
    logic        more;          // another step of this instruction follows
    logic        halt;
    source_t     a;
    source_t     b;
    logic        align_pc;
    logic        strays;        // bits of the immediate address read port B
    logic [31:0] immediate;     // operand B, an address offset or a branch's distance
    logic        y_is_offset;
    alu_t        alu;
    shift_t      shift;
    units_t      units;
    status_t     status;
    special_t    special;
    access_t     access;
    write_t      result;
    register_t   second;        // what a load or a product's top word writes, or the accumulator
    logic        c_is_result;   // what the two accumulator ports read
    logic        c_is_second;
    logic        d_is_second;
    logic        transfers;     // a step of a load or a store
    logic        overlaps;      // may execute during the data phase of a load
    logic        blocks;        // a load that nothing overlaps
    logic        branch;        // by `immediate`, from the decode stage
    logic        has_condition;
    logic [3:0]  condition;
    logic        if_zero;
    logic        if_not_zero;
    logic        jump;          // to operand B, from the execute stage
    logic        needs_thumb_bit;
  } uop_t;

  // Isolates an idle unit: nothing behind this gate switches or depends on `value`.
  function automatic logic [31:0] gate(logic enable, logic [31:0] value);
    return value & {32{enable}};
  endfunction

  // Ones from bit `position` upwards, in a third of the gates of a shift.
  function automatic logic [31:0] ones_from(logic [4:0] position);
    logic [1:0] two;
    logic [3:0] four;
    logic [7:0] eight;
    logic [15:0] sixteen;
    two = {1'b1, ~position[0]};
    four = {two | {2{~position[1]}}, two & {2{~position[1]}}};
    eight = {four | {4{~position[2]}}, four & {4{~position[2]}}};
    sixteen = {eight | {8{~position[3]}}, eight & {8{~position[3]}}};
    return {sixteen | {16{~position[4]}}, sixteen & {16{~position[4]}}};
  endfunction

  function automatic logic [31:0] reversed(logic [31:0] value);
    logic [31:0] mirror;
    for (int i = 0; i < 32; i++) mirror[i] = value[31-i];
    return mirror;
  endfunction

  function automatic register_t core(logic [3:0] number);
    return {2'b00, number};
  endfunction

  function automatic register_t single(logic [4:0] number);
    return {1'b1, number};
  endfunction

  function automatic source_t read(register_t register);
    return '{addresses_port: 1'b1, taken: 1'b1, constant: 1'b0, number: register};
  endfunction

  localparam source_t CONSTANT = '{addresses_port: 1'b0, taken: 1'b1, constant: 1'b1, number: 0};
  localparam source_t FORWARDED =
      '{addresses_port: 1'b0, taken: 1'b1, constant: 1'b0, number: CARRIED};

  function automatic source_t read_or_pc(logic [3:0] number);
    return number == 4'd15 ? CONSTANT : read(core(number));
  endfunction

  function automatic write_t write(register_t register);
    return '{valid: 1'b1, number: register};
  endfunction

  function automatic uop_t move(source_t from, register_t to);
    uop_t uop = '0;
    uop.known = 1'b1;
    uop.b = from;
    uop.alu.y_is_b = 1'b1;
    uop.alu.pass_y = 1'b1;
    uop.result = write(to);
    return uop;
  endfunction

  function automatic uop_t jump(source_t target, logic needs_thumb_bit);
    uop_t uop = '0;
    uop.known = 1'b1;
    uop.b = target;
    uop.jump = 1'b1;
    uop.needs_thumb_bit = needs_thumb_bit;
    return uop;
  endfunction
endpackage
