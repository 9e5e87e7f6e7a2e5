// Cell models in the styles of several foundries, made up for the tests.
`timescale 1ns / 1ps
`define DELAY #1

primitive choose (y, a, b, s);
  output y; input a, b, s;
  table
    1 ? 0 : 1;  0 ? 0 : 0;
    ?11:1;      ?01:0;
    0 0 x : 0;  1 1 x : 1;
  endtable
endprimitive

// A reset that wins over the set, a notifier, and supplies.
primitive store$SR (output reg q, input d, c, s, r, notifier, VDD, VSS);
  table
    ? ?    ? 1    ? 1 0 : ? : 0;
    ? ?    1 0    ? 1 0 : ? : 1;
    0 (01) 0 ?    ? 1 0 : ? : 0;
    1 p    ? 0    ? 1 0 : ? : 1;
    ? (?0) 0 0    ? 1 0 : ? : -;
    * b    0 0    ? 1 0 : ? : -;
    ? ?    f 0    ? 1 0 : ? : -;
    ? ?    0 (?0) ? 1 0 : ? : -;
    ? ?    ? ?    * 1 0 : ? : x;
    ? ?    ? ?    ? * ? : ? : x;
  endtable
endprimitive

primitive toggle (q, c, t);
  output q; reg q; input c, t;
  initial q = 1'b1;
  table
    r 1 : 0 : 1;
    r 1 : 1 : 0;
    r 0 : ? : -;
  endtable
endprimitive

// A latch that is written with edges only.
primitive pass (q, d, g);
  output q; reg q; input d, g;
  table
    (?0) 1    : ? : 0;
    (?1) 1    : ? : 1;
    0    (01) : ? : 0;
    1    (01) : ? : 1;
    *    0    : ? : -;
    ?    (10) : ? : -;
  endtable
endprimitive

`celldefine
module MUX (Y, A, B, S);
  output Y; input A, B, S;
`ifdef UNDEFINED
  buf (Y, A);
`elsif SYNTHESIS
  choose `DELAY (Y, A, B, S);
`else
  buf (Y, B);
`endif
endmodule

module MIXED (output Y, Z, input A, B, C, inout VDD, VSS);
  (* keep *) wire n = A && !B || C ~^ A;
  nand #(1, 2) first (m, n, B), second (Y, m, C);
  assign Z = A ? B : C & 1'b1;
endmodule

module ENABLED_func (Q, D, CK, E, SN, RN, notifier);
  output Q; input D, CK, E, SN, RN, notifier;
  supply1 VDD; supply0 VSS;
  not (set, SN), (reset, RN);
  choose (next, Q, D, E);
  store$SR (Q, next, CK, set, reset, , VDD, VSS);
endmodule

module ENABLED (Q, QN, D, CK, E, SN, RN);
  output Q, QN; input D, CK, E, SN, RN;
  reg notifier;
  wire late_d, late_ck, late_rn, awake;
  ENABLED_func inner (.Q(Q), .D(late_d), .CK(late_ck), .E(E), .SN(SN), .RN(late_rn), .notifier(notifier));
  not (QN, Q);
  assign awake = SN === 1'b1 && CK;
  specify
    ifnone (posedge CK => (Q +: D)) = (0:0:0);
    $setuphold(posedge CK &&& awake, negedge D, 0, 0, notifier,,, late_ck, late_d);
    $recrem(posedge RN, posedge CK, 0.1, 0, notifier, awake, awake, late_rn, late_ck);
  endspecify
endmodule

module GATE (G, CK, E);
  output G; input CK, E;
  not (low, CK);
  pass (open, E, low);
  and (G, CK, open);
endmodule

module DRIVER (output Z, input A, EN);
  notif0 (Z, A, EN);
endmodule

module BEHAVIOURAL (output reg Q, input D, CK);
  always @(posedge CK) Q <= D;
endmodule
`endcelldefine
