//! The keys of each table in a policy. The reader allows these, and the JSON Schema is made from them.

use KeyShape::{Either, Flag, List, Map, Number, Pair, Positive, Scalar, Table, Text, Words};

/// What a value looks like. The reader checks the rest.
pub(super) enum KeyShape {
    Text,
    Flag,
    Number,
    Positive,
    /// Text, a number or a flag.
    Scalar,
    Words(&'static [&'static str]),
    Pair(&'static KeyShape),
    /// A list of these, or one alone.
    List(&'static KeyShape),
    /// A table with any keys.
    Map(&'static KeyShape),
    Table(&'static Keys),
    Either(&'static [KeyShape]),
}

/// Its name, its shape and what it means.
pub(super) struct Key(pub &'static str, pub KeyShape, pub &'static str);

pub(super) struct Keys {
    /// What messages call the table.
    pub title: &'static str,
    pub required: &'static [&'static str],
    pub keys: &'static [Key],
}

impl Keys {
    pub fn names(&self) -> Vec<&'static str> {
        self.keys.iter().map(|key| key.0).collect()
    }
}

pub(super) const SHARINGS: &[&str] = &["boolean", "arithmetic"];

/// A place or a point in code, where a number is an address.
const PLACE: KeyShape = Either(&[Text, Number]);
const PLACES: KeyShape = List(&Either(&[PLACE, Table(&PART)]));
const SHARE: KeyShape = Either(&[PLACES, Table(&SHARE_TABLE)]);
const LAST_CYCLE: KeyShape = Either(&[Number, Words(&["end"])]);
const DEFINITIONS: KeyShape = Either(&[Map(&Scalar), List(&Text)]);

const NAME: Key = Key("name", Text, "What reports call it");
const AT: Key = Key("at", SHARE, "Where its bits are");
const SHARES: Key = Key("shares", List(&SHARE), "Where each share is; one share is an unshared value");
const SHARING: Key = Key("sharing", Words(SHARINGS), "Whether the shares XOR or add up to the value");
const MODULUS: Key = Key("modulus", Scalar, "Of arithmetic sharing: a power of two, such as 256 or \"2^32\"");
const FRESH: Key = Key("fresh", Flag, "A new variable in each cycle, or at each read");
const VALUE: Key = Key("value", Scalar, "Its value in the concrete run, as a number");
const BYTES: Key = Key("bytes", Text, "Its value in the concrete run, as hex bytes, lowest first");
const CYCLES: Key = Key("cycles", Pair(&LAST_CYCLE), "In a netlist: its first and last cycle");
const CYCLE: Key = Key("cycle", LAST_CYCLE, "In a netlist: its one cycle");
const SERIAL: Key = Key("serial", Flag, "In a netlist: the value passes one slice a cycle");
const PIECE: Key = Key("at", PLACES, "A place, or a list of them, lowest first");
const COUNT: Key = Key("count", Positive, "In firmware: how many pieces like `at` there are");
const STRIDE: Key = Key("stride", Positive, "The bytes from one piece to the next");

/// Besides the options.
pub(super) const TOP: Keys = Keys {
    title: "the policy",
    required: &[],
    keys: &[
        Key("version", Positive, "Of this format"),
        Key("firmware", Table(&FIRMWARE), "How the firmware is run"),
        Key("secret", List(&Table(&SECRET)), "Values that must not leak"),
        Key("mask", List(&Table(&MASK)), "Uniform random bits"),
        Key("public", List(&Table(&PUBLIC)), "Values that the observer knows"),
        Key("fixed", List(&Table(&FIXED)), "Bits with one stated value"),
        Key("output", List(&Table(&OUTPUT)), "Results that the report shows"),
        Key("buffer", List(&Table(&BUFFER)), "Memory for code that has no globals"),
        Key("probes", Table(&PROBES), "Limits the probes by name"),
        Key("constraint", List(&Table(&CONSTRAINT)), "Which inputs `aleak timing` may try"),
    ],
};

pub(super) const SECRET: Keys = Keys {
    title: "[[secret]]",
    required: &["name", "shares"],
    keys: &[NAME, SHARES, SHARING, MODULUS, FRESH, VALUE, BYTES, CYCLES, SERIAL],
};

pub(super) const MASK: Keys =
    Keys { title: "[[mask]]", required: &["at"], keys: &[NAME, AT, FRESH, VALUE, BYTES, CYCLES, SERIAL] };

pub(super) const PUBLIC: Keys = Keys {
    title: "[[public]]",
    required: &[],
    keys: &[NAME, AT, SHARES, SHARING, MODULUS, FRESH, VALUE, BYTES, CYCLES, SERIAL],
};

pub(super) const FIXED: Keys =
    Keys { title: "[[fixed]]", required: &["at"], keys: &[NAME, AT, VALUE, BYTES, CYCLES, SERIAL] };

pub(super) const OUTPUT: Keys = Keys {
    title: "[[output]]",
    required: &["name", "shares"],
    keys: &[
        NAME,
        SHARES,
        SHARING,
        MODULUS,
        Key("expect", Text, "What the concrete run must give, as hex bytes, lowest first"),
        CYCLE,
        CYCLES,
        SERIAL,
        Key("declassify", PLACE, "The cycle or point in code from which its value is public"),
        Key("uniform", Flag, "Also check that its sharing is uniform"),
    ],
};

pub(super) const SHARE_TABLE: Keys = Keys {
    title: "a share",
    required: &["at"],
    keys: &[
        PIECE,
        COUNT,
        STRIDE,
        Key("rotate", Number, "It is stored rotated left by this many bits"),
        Key("lane", Positive, "The bits within which it is rotated"),
        CYCLES,
        CYCLE,
    ],
};

/// A static, since it may hold itself.
pub(super) static PART: Keys = Keys {
    title: "a part of a concatenation",
    required: &["at"],
    keys: &[Key("at", List(&Either(&[PLACE, Table(&PART)])), "Its first piece"), COUNT, STRIDE],
};

pub(super) const NETLIST: Keys = Keys {
    title: "[netlist]",
    required: &[],
    keys: &[
        Key("top", Text, "The top module"),
        Key("clock", Text, "The clock's port"),
        Key("cycles", Positive, "How many cycles to run; with `until`, the most"),
        Key("until", Either(&[Text, Table(&UNTIL)]), "Ends the run once a bit is 1"),
        Key("check", Pair(&LAST_CYCLE), "The first and last checked cycle"),
        Key(
            "initial",
            Either(&[Number, Map(&Scalar)]),
            "Start values: 0 or 1 for every undefined bit, or by place",
        ),
        Key("sources", List(&Text), "More Verilog files"),
        Key("include", List(&Text), "Folders with Verilog headers"),
        Key("define", DEFINITIONS, "Verilog macros"),
        Key("parameters", DEFINITIONS, "Parameters of the top module"),
    ],
};

pub(super) const UNTIL: Keys = Keys {
    title: "`until`",
    required: &["at"],
    keys: &[
        Key("at", Text, "The bit to wait for"),
        Key("from", Number, "The first cycle in which it counts"),
        Key("extra", Number, "How many more cycles to run"),
    ],
};

pub(super) const FIRMWARE: Keys = Keys {
    title: "[firmware]",
    required: &[],
    keys: &[
        Key("call", PLACE, "The function to call, in place of running from the entry"),
        Key("args", List(&Either(&[PLACE, Table(&ARGUMENT)])), "Its arguments"),
        Key("calls", Positive, "How often to call it"),
        Key("start", PLACE, "Where the labels are laid"),
        Key("from", List(&PLACE), "Where the checked window opens"),
        Key("to", List(&PLACE), "Where the checked window closes"),
        Key("within", List(&PLACE), "Functions that are checked from entry to return"),
        Key("stop", List(&PLACE), "Where the run ends"),
        Key("max_cycles", Positive, "A run that needs more is unknown"),
    ],
};

pub(super) const ARGUMENT: Keys = Keys {
    title: "an argument",
    required: &[],
    keys: &[
        Key("u64", Scalar, "An unsigned number of 64 bits"),
        Key("i64", Scalar, "A signed number of 64 bits"),
        Key("u32", Scalar, "An unsigned number of 32 bits"),
        Key("i32", Scalar, "A signed number of 32 bits"),
    ],
};

pub(super) const BUFFER: Keys = Keys {
    title: "[[buffer]]",
    required: &["name", "size"],
    keys: &[Key("name", Text, "What places and arguments call it"), Key("size", Positive, "In bytes")],
};

pub(super) const PROBES: Keys = Keys {
    title: "`probes`",
    required: &[],
    keys: &[
        Key("include", List(&Text), "Only signals that match one of these patterns have probes"),
        Key("exclude", List(&Text), "No signal that matches one of these patterns has a probe"),
    ],
};

pub(super) const CONSTRAINT: Keys = Keys {
    title: "[[constraint]]",
    required: &[],
    keys: &[
        Key("field", Text, "The label that it constrains"),
        Key("each", Positive, "The range holds for each piece of this many bits"),
        Key("holds", List(&Text), "Comparisons between labels"),
        Key("range", Pair(&Scalar), "The lowest and highest value"),
        Key("alphabet", Either(&[Text, List(&Number)]), "The bytes that it may hold"),
        Key("length", Pair(&Number), "The fewest and most bytes of its text"),
        Key("grammar", Map(&List(&Text)), "The rules that its text follows, from `start`"),
    ],
};
