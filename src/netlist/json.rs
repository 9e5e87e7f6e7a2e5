//! The part of Yosys's JSON format that the importer reads, borrowed from the file and in its order.
//!
//! Modules, cells and nets are not those of `yosys-netlist-json`, which gives each cell several hash maps of owned
//! strings. That loses the order of the ports, and more than doubles the time to load a large netlist
//! (docs/architecture.md has the figures). A test holds this reader to that crate's.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use hashbrown::HashMap;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Unexpected, Visitor};
use yosys_netlist_json::{Memory, PortDirection};

use crate::base::error::{Error, Result, bail};

#[derive(Deserialize)]
#[serde(expecting = "an object with the key `modules`")]
pub(super) struct JsonDesign<'a> {
    #[serde(borrow)]
    pub modules: JsonEntries<'a, Module<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a module")]
pub(super) struct Module<'a> {
    #[serde(borrow)]
    pub attributes: ModuleAttributes<'a>,
    pub parameter_default_values: JsonEntries<'a, JsonValue<'a>>,
    pub ports: JsonEntries<'a, JsonPort>,
    pub cells: JsonEntries<'a, JsonCell<'a>>,
    pub memories: JsonEntries<'a, Memory>,
    pub netnames: JsonEntries<'a, NetName<'a>>,
    /// Nets are renumbered from 0 up to this.
    #[serde(skip)]
    pub net_count: u32,
}

#[derive(Deserialize, Default)]
pub(super) struct ModuleAttributes<'a> {
    #[serde(borrow)]
    top: Option<JsonValue<'a>>,
    blackbox: Option<JsonValue<'a>>,
    whitebox: Option<JsonValue<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a port")]
pub(super) struct JsonPort {
    pub direction: PortDirection,
    pub bits: Vec<JsonBit>,
    #[serde(default)]
    pub offset: i64,
    #[serde(default)]
    pub upto: u8,
}

#[derive(Deserialize)]
#[serde(expecting = "a cell")]
pub(super) struct JsonCell<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Cow<'a, str>,
    #[serde(default)]
    pub parameters: JsonEntries<'a, JsonValue<'a>>,
    #[serde(default)]
    pub attributes: Attributes<'a>,
    #[serde(default)]
    pub connections: JsonEntries<'a, Vec<JsonBit>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a net name")]
pub(super) struct NetName<'a> {
    pub bits: Vec<JsonBit>,
    #[serde(default)]
    pub offset: i64,
    #[serde(default)]
    pub upto: u8,
    #[serde(borrow, default)]
    pub attributes: Attributes<'a>,
}

#[derive(Deserialize, Default)]
pub(super) struct Attributes<'a> {
    #[serde(borrow)]
    src: Option<JsonValue<'a>>,
    pub init: Option<JsonValue<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonBit {
    Constant(bool),
    Unknown,
    Floating,
    Net(u32),
}

/// A parameter or attribute.
#[derive(PartialEq)]
pub(super) enum JsonValue<'a> {
    /// Bits, highest first, or else a string.
    Text(Cow<'a, str>),
    Number(i64),
}

/// A JSON object in the order of the file.
pub(super) struct JsonEntries<'a, T>(Vec<(Cow<'a, str>, T)>);

pub(super) fn parse(json: &[u8]) -> Result<JsonDesign<'_>> {
    let mut design: JsonDesign = serde_json::from_slice(json).map_err(|cause| {
        let problem = if cause.is_data() { "not a netlist from Yosys's `write_json`" } else { "broken JSON" };
        Error::new(format!("{problem}: {cause}"))
    })?;
    if design.modules.is_empty() {
        bail!("the netlist has no module");
    }
    for (_, module) in &mut design.modules.0 {
        module.renumber();
    }
    Ok(design)
}

impl Module<'_> {
    pub fn is_marked_top(&self) -> bool {
        self.attributes.top.as_ref().is_some_and(JsonValue::is_true)
    }

    /// Whether it only declares a library cell. A white box's body is a simulation model, not the design.
    pub fn is_box(&self) -> bool {
        [&self.attributes.blackbox, &self.attributes.whitebox].into_iter().flatten().any(JsonValue::is_true)
    }

    /// Whether it has only ports, and drives none of them.
    pub fn is_stub(&self) -> bool {
        let bits = |direction| {
            self.ports
                .iter()
                .filter(move |(_, port)| port.direction == direction)
                .flat_map(|(_, port)| &port.bits)
        };
        let is_driven = |bit: &JsonBit| {
            matches!(bit, JsonBit::Constant(_)) || bits(PortDirection::Input).any(|input| input == bit)
        };
        self.cells.is_empty() && !bits(PortDirection::Output).any(is_driven)
    }

    /// The file's numbers may be sparse, and tables are indexed by them.
    fn renumber(&mut self) {
        let mut numbers: HashMap<u32, u32> = HashMap::new();
        let ports = self.ports.0.iter_mut().map(|(_, port)| &mut port.bits);
        let pins =
            self.cells.0.iter_mut().flat_map(|(_, cell)| &mut cell.connections.0).map(|pin| &mut pin.1);
        let names = self.netnames.0.iter_mut().map(|(_, name)| &mut name.bits);
        for bit in ports.chain(pins).chain(names).flatten() {
            if let JsonBit::Net(number) = bit {
                let fresh = numbers.len() as u32;
                *number = *numbers.entry(*number).or_insert(fresh);
            }
        }
        self.net_count = numbers.len() as u32;
    }
}

impl Attributes<'_> {
    pub fn source(&self) -> &str {
        self.src.as_ref().map_or("", JsonValue::text)
    }
}

impl JsonValue<'_> {
    pub fn text(&self) -> &str {
        match self {
            JsonValue::Text(text) => text,
            JsonValue::Number(_) => "",
        }
    }

    pub fn is_bits(&self) -> bool {
        self.text().bytes().all(|digit| b"01xz-".contains(&digit))
    }

    pub fn is_true(&self) -> bool {
        match self {
            JsonValue::Text(bits) => bits.contains('1'),
            JsonValue::Number(number) => *number != 0,
        }
    }

    /// Bits beyond the value's width are 0, and `x` and `z` are `None`.
    pub fn bit(&self, index: usize) -> Option<bool> {
        match self {
            JsonValue::Text(bits) if index >= bits.len() => Some(false),
            JsonValue::Text(bits) => match bits.as_bytes()[bits.len() - 1 - index] {
                b'0' => Some(false),
                b'1' => Some(true),
                _ => None,
            },
            JsonValue::Number(number) => Some(index < 64 && number >> index & 1 == 1),
        }
    }

    /// The value as Yosys reads an integer parameter: 32 bits, signed.
    pub fn integer(&self) -> i32 {
        (0..32).fold(0, |number, index| number | i32::from(self.bit(index) == Some(true)) << index)
    }
}

impl<T> JsonEntries<'_, T> {
    pub fn get(&self, key: &str) -> Option<&T> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| &*entry.0)
    }
}

impl<'a, T> Deref for JsonEntries<'a, T> {
    type Target = [(Cow<'a, str>, T)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Default for JsonEntries<'_, T> {
    fn default() -> Self {
        JsonEntries(Vec::new())
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for JsonEntries<'a, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct JsonKey<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Object<'a, T>(PhantomData<JsonEntries<'a, T>>);
        impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for Object<'a, T> {
            type Value = JsonEntries<'a, T>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some((JsonKey(key), value)) = map.next_entry()? {
                    entries.push((key, value));
                }
                Ok(JsonEntries(entries))
            }
        }
        input.deserialize_map(Object(PhantomData))
    }
}

impl<'de> Deserialize<'de> for JsonBit {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        let value = JsonValue::deserialize(input)?;
        let bit = match &value {
            JsonValue::Number(number) => u32::try_from(*number).ok().map(JsonBit::Net),
            JsonValue::Text(text) => match &**text {
                "0" | "1" => Some(JsonBit::Constant(text == "1")),
                "x" => Some(JsonBit::Unknown),
                "z" => Some(JsonBit::Floating),
                _ => None,
            },
        };
        bit.ok_or_else(|| {
            let found = match &value {
                JsonValue::Number(number) => Unexpected::Signed(*number),
                JsonValue::Text(text) => Unexpected::Str(text),
            };
            de::Error::invalid_value(found, &r#"a net's number, or "0", "1", "x" or "z""#)
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for JsonValue<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        struct JsonScalar;
        impl<'de> Visitor<'de> for JsonScalar {
            type Value = JsonValue<'de>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("an integer or a string")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> std::result::Result<Self::Value, E> {
                Ok(JsonValue::Text(Cow::Borrowed(text)))
            }

            fn visit_str<E>(self, text: &str) -> std::result::Result<Self::Value, E> {
                Ok(JsonValue::Text(Cow::Owned(text.to_owned())))
            }

            fn visit_i64<E>(self, number: i64) -> std::result::Result<Self::Value, E> {
                Ok(JsonValue::Number(number))
            }

            fn visit_u64<E>(self, number: u64) -> std::result::Result<Self::Value, E> {
                Ok(JsonValue::Number(number as i64))
            }
        }
        input.deserialize_any(JsonScalar)
    }
}
