//! The JSON Schema of a policy, for editors.

use clap::Args;
use serde_json::{Map, Value, json};

use super::Options;
use super::keys::{Key, KeyShape, Keys, NETLIST, TOP};
use super::load::VERSION;
use super::options::OPTION_KEYS;

pub(crate) fn json_schema() -> Value {
    let mut definitions = Definitions::default();
    let mut schema = definitions.table(&TOP);
    let command = Options::augment_args(clap::Command::new("aleak"));
    for key in OPTION_KEYS {
        schema["properties"][key] = option(&command, key);
    }
    // `netlist` is an option and also a table.
    let netlist = [schema["properties"]["netlist"].take(), definitions.shape(&KeyShape::Table(&NETLIST))];
    schema["properties"]["netlist"] = json!({ "anyOf": netlist });
    schema["properties"]["version"]["const"] = VERSION.into();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A policy for aleak".into();
    schema["definitions"] = definitions.0.into();
    schema
}

/// An option is described as on the command line, where it has a flag.
fn option(command: &clap::Command, key: &str) -> Value {
    let argument = command.get_arguments().find(|argument| argument.get_id() == key);
    let values = argument.map(clap::Arg::get_possible_values).unwrap_or_default();
    let mut schema = match values.iter().map(|value| value.get_name()).collect::<Vec<_>>()[..] {
        [] => json!({ "type": ["string", "number"] }),
        ["true", "false"] => json!({ "type": "boolean" }),
        ref words => json!({ "enum": words }),
    };
    if let Some(help) = argument.and_then(clap::Arg::get_help) {
        schema["description"] = help.to_string().into();
    }
    schema
}

/// The schema of each table, by a name from its title.
#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    fn table(&mut self, table: &Keys) -> Value {
        let property = |Key(name, shape, about): &Key| {
            let mut schema = self.shape(shape);
            schema["description"] = (*about).into();
            ((*name).to_owned(), schema)
        };
        let properties: Map<_, _> = table.keys.iter().map(property).collect();
        json!({ "type": "object", "properties": properties, "required": table.required, "additionalProperties": false })
    }

    fn shape(&mut self, shape: &KeyShape) -> Value {
        match shape {
            KeyShape::Text => json!({ "type": "string" }),
            KeyShape::Flag => json!({ "type": "boolean" }),
            KeyShape::Number => json!({ "type": "integer" }),
            KeyShape::Positive => json!({ "type": "integer", "minimum": 1 }),
            KeyShape::Scalar => json!({ "type": ["string", "number", "boolean"] }),
            KeyShape::Words(words) => json!({ "enum": words }),
            KeyShape::Pair(item) => {
                json!({ "type": "array", "items": self.shape(item), "minItems": 2, "maxItems": 2 })
            }
            KeyShape::List(item) => {
                json!({ "anyOf": [{ "type": "array", "items": self.shape(item) }, self.shape(item)] })
            }
            KeyShape::Map(item) => json!({ "type": "object", "additionalProperties": self.shape(item) }),
            KeyShape::Either(shapes) => {
                json!({ "anyOf": Vec::from_iter(shapes.iter().map(|shape| self.shape(shape))) })
            }
            KeyShape::Table(table) => {
                let name = table.title.replace(['[', ']', '`'], "").replace(' ', "-");
                // The name is taken first, since a table may hold itself.
                if !self.0.contains_key(&name) {
                    self.0.insert(name.clone(), Value::Null);
                    self.0[&name] = self.table(table);
                }
                json!({ "$ref": format!("#/definitions/{name}") })
            }
        }
    }
}
