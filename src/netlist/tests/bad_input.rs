//! What the importer refuses, and what it says.

use super::*;

fn refused(verilog: &str, parts: &[&str]) {
    assert_refused(import(&json_of(verilog, "opt_clean")), parts);
}

fn with_cells(cells: &[(&str, Value)]) -> Result<Netlist> {
    import(&design(module(&[("a", "input", json!([2])), ("y", "output", json!([3]))], cells)))
}

#[test]
fn broken_json_is_placed() {
    assert_refused(import("{\"modules\": {\n\"top\": {"), &["broken JSON", "line 2"]);
    assert_refused(import("{}"), &["not a netlist", "modules"]);
    assert_refused(import(r#"{"modules": {}}"#), &["no module"]);
    assert_refused(with_cells(&[("$_NOT_", json!({"A": ["q"], "Y": [3]}))]), &["\"q\"", "line 1"]);
    assert_refused(super::super::load(Path::new("no/such.json"), &LoadOptions::default()), &["no/such.json"]);
}

#[test]
fn crlf_changes_nothing() {
    let json = json_of("module top(input a, b, output y); assign y = a & b; endmodule", "");
    let marked = json.replace('\n', "\r\n");
    assert_eq!(import(&marked).unwrap().to_bytes(), import(&json).unwrap().to_bytes());
}

#[test]
fn bad_cells_are_named() {
    let pins = json!({"A": [2], "Y": [3]});
    assert_refused(with_cells(&[("$frob", pins.clone())]), &["cell `c0`", "unknown cell type `$frob`"]);
    assert_refused(with_cells(&[("INV_X1", pins.clone())]), &["`--cells nangate45`"]);
    assert_refused(with_cells(&[("LUT1", pins.clone())]), &["`--cells xilinx`"]);
    assert_refused(with_cells(&[("sky_inv", pins.clone())]), &["`--liberty FILE`"]);
    assert_refused(with_cells(&[("$_AND_", pins.clone())]), &["no pin `B`"]);
    assert_refused(with_cells(&[("$_NOT_", json!({"A": [2, 2], "Y": [3]}))]), &["`A` has 2 bits"]);
    assert_refused(
        with_cells(&[("$_NOT_", pins.clone()), ("$_NOT_", pins)]),
        &["`y` has several drivers", "`c0`"],
    );
    assert_refused(with_cells(&[("$_NOT_", json!({"A": [3], "Y": [2]}))]), &["`a` has several drivers"]);
    assert_refused(with_cells(&[("top", json!({}))]), &["no top module"]);
}

#[test]
fn the_top_module_is_never_guessed() {
    let json = json!({"modules": {"alpha": module(&[], &[]), "beta": module(&[], &[("beta", json!({}))]), "gamma": {}}});
    let with_top = |top: Option<&str>| {
        from_json(
            json.to_string().as_bytes(),
            &LoadOptions { top: top.map(str::to_owned), ..LoadOptions::default() },
        )
    };
    assert_refused(with_top(None), &["`alpha`, `gamma`"]);
    assert_refused(with_top(Some("alpah")), &["did you mean `alpha`"]);
    assert_refused(with_top(Some("beta")), &["`beta` contains itself"]);
}

#[test]
fn a_small_file_cannot_ask_for_unbounded_memory() {
    let level = |depth: usize| {
        let child = format!("m{}", depth + 1);
        (format!("m{depth}"), module(&[], &vec![(child.as_str(), json!({})); 4]))
    };
    let modules: serde_json::Map<_, _> = (0..40).map(level).collect();
    assert_refused(import(&json!({ "modules": modules }).to_string()), &["too large"]);
    refused(
        "module top(input clk, input [27:0] a, output [31:0] y); reg [31:0] m [0:(1<<28)-1];
         always @(posedge clk) m[a] <= a; assign y = m[a]; endmodule",
        &["too large"],
    );
}

#[test]
fn a_combinational_loop_is_named() {
    refused(
        "module top(input a, output y); wire w = y & a;\nassign y = ~w; endmodule",
        &["loop", "`w`", "`y`", "top.v:"],
    );
}

#[test]
fn unsupported_clocking_is_refused_by_name() {
    let check = |body: &str, parts| {
        refused(&format!("module top(input clk, other, d, output reg p, q);\n{body} endmodule"), parts)
    };
    let first = "always @(posedge clk) p <= d;";
    check(
        &format!("{first} always @(posedge other) q <= d;"),
        &["several clocks", "`clk`", "`other`", "top.v:2"],
    );
    check(&format!("{first} always @(negedge other) q <= d;"), &["several clocks", "`other`"]);
    check(&format!("{first} always @(posedge clk) q <= d & clk;"), &["`clk` is used as data"]);
    check(&format!("{first} always @* q = d & clk;"), &["used as data by the output `q`"]);
}

#[test]
fn a_damaged_stored_netlist_is_an_error() {
    let verilog = "module top(input clk, input [1:0] a, output reg [1:0] q); always @(posedge clk) q <= q + a; endmodule";
    let bytes = import(&json_of(verilog, "")).unwrap().to_bytes();
    assert_eq!(Netlist::from_bytes(&bytes).unwrap().to_bytes(), bytes);
    let body = super::super::binary::FORMAT.len() + 4;
    for index in 0..bytes.len() {
        assert!(Netlist::from_bytes(&bytes[..index]).is_err());
        let mut damaged = bytes.clone();
        damaged[index] ^= 0x15;
        assert!(Netlist::from_bytes(&damaged).is_err());
        // With a checksum that fits, whatever passes must still be safe to use.
        let checksum = crc32fast::hash(&damaged[body..]).to_le_bytes();
        damaged[body - 4..body].copy_from_slice(&checksum);
        if let Ok(netlist) = Netlist::from_bytes(&damaged) {
            Run::new(&netlist).tick();
            (0..netlist.gates.len() as u32).for_each(|net| drop(netlist.locate(Net(net))));
            (0..netlist.words.len()).for_each(|word| drop(netlist.locate_word(word)));
        }
    }
}

/// Replaces each value of a real netlist in turn. The importer may accept or refuse, but not panic.
#[test]
fn no_changed_value_causes_a_panic() {
    fn pointers(value: &Value, path: String, found: &mut Vec<String>) {
        if let Value::Object(entries) = value {
            let kept = entries
                .iter()
                .filter(|(key, _)| !["attributes", "netnames", "port_directions"].contains(&key.as_str()));
            kept.for_each(|(key, inner)| {
                pointers(inner, format!("{path}/{}", key.replace('/', "~1")), found)
            });
        }
        found.push(path);
    }
    let verilog = "module top(input clk, rst, input [2:0] a, b, output reg [2:0] q); reg [2:0] m [1:4]; initial m[2] = 1;
        always @(posedge clk) m[a] <= b * a + q;
        always @(posedge clk, posedge rst) if (rst) q <= 1; else case (a) 0: q <= m[b]; 1: q <= a / b; 2: q <= b >> a; endcase
        endmodule";
    let replacements =
        [json!([]), json!([2]), json!(["x", "1"]), json!({}), json!(0), json!(-1), json!(70), json!("$lut")];
    let mut refusals = 0;
    for passes in ["opt_clean", "opt; alumacc; memory -nomap"] {
        let original: Value = serde_json::from_str(&json_of(verilog, passes)).unwrap();
        let mut places = Vec::new();
        pointers(&original, String::new(), &mut places);
        for (place, replacement) in
            places.iter().flat_map(|place| replacements.iter().map(move |new| (place, new)))
        {
            let mut changed = original.clone();
            *changed.pointer_mut(place).unwrap() = replacement.clone();
            refusals += usize::from(import(&changed.to_string()).is_err());
        }
    }
    assert!(refusals > 1000);
}
