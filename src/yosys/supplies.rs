//! The names that cell libraries and place-and-route tools give to power and ground pins.

const POWER: [&str; 12] =
    ["VDD", "VDDE", "DVDD", "VCC", "VPWR", "VPWRIN", "KAPWR", "LOWLVPWR", "VPB", "VNW", "VBP", "VPP"];
const GROUND: [&str; 9] = ["VSS", "VSSE", "DVSS", "GND", "VGND", "VNB", "VPW", "VBN", "VBB"];

/// The level of a supply pin in a chip that is switched on. `None` for any other name.
pub(crate) fn supply_level(name: &str) -> Option<bool> {
    let is_in = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    is_in(&POWER).then_some(true).or(is_in(&GROUND).then_some(false))
}

pub(crate) fn is_supply(name: &str) -> bool {
    supply_level(name).is_some()
}
