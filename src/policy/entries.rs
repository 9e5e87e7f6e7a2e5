//! Reads labels and outputs.

use super::keys::{self, Keys};
use super::limits::{MOST_PIECES, MOST_SHARES};
use super::options::OPTION_KEYS;
use super::value::integer;
use super::{
    Base, CodePoint, Cycles, Label, LabelRole, Literal, Moment, Output, Place, Share, Sharing, TomlField,
    TomlTable,
};
use crate::base::error::Result;

/// Checks the keys of a table below the top, where an option is a common slip.
pub(super) fn allow_inner(table: &TomlTable<'_>, keys: &Keys) -> Result<()> {
    let title = keys.title;
    let reason = format!("this belongs at the top of the policy, above the first table, not in {title}");
    table.refuse(&OPTION_KEYS, &reason)?;
    table.refuse(&["probes", "version"], &reason)?;
    table.allow_keys(keys)
}

pub(super) fn read_cycles(field: &TomlField<'_>) -> Result<Cycles> {
    let [first, last] = field.items()[..] else {
        return Err(field.mismatch("[first, last], where last may be \"end\""));
    };
    let cycles = Cycles { first: first.cycle()?, last: read_last_cycle(&last)? };
    match cycles.last {
        Some(last) if last < cycles.first => {
            Err(field.error(format!("the last cycle, {last}, is before the first, {}", cycles.first)))
        }
        _ => Ok(cycles),
    }
}

fn read_last_cycle(field: &TomlField<'_>) -> Result<Option<u64>> {
    match field.as_str() {
        Some(word) if word.trim().eq_ignore_ascii_case("end") => Ok(None),
        Some(word) if integer(word).is_none() => Err(field.mismatch("a cycle or \"end\"")),
        _ => field.cycle().map(Some),
    }
}

/// Reads entries for one kind of input.
#[derive(Clone, Copy)]
pub(super) struct EntryReader {
    pub firmware: bool,
}

impl EntryReader {
    pub fn label(self, role: LabelRole, table: &TomlTable<'_>) -> Result<Label> {
        let keys = match role {
            LabelRole::Secret => &keys::SECRET,
            LabelRole::Mask => &keys::MASK,
            LabelRole::Public => &keys::PUBLIC,
            LabelRole::Fixed => &keys::FIXED,
        };
        let title = keys.title;
        match role {
            LabelRole::Secret => {
                table.refuse(&["at"], "a secret has `shares`; one place is an unshared secret")?
            }
            LabelRole::Fixed => table.refuse(&["fresh"], "a fixed value cannot be fresh")?,
            LabelRole::Mask | LabelRole::Public => {}
        }
        allow_inner(table, keys)?;
        let cycles = self.timing(table)?;
        let shares = match table.get("shares") {
            Some(shares) => {
                table.refuse(&["at"], "give `at` or `shares`, not both")?;
                self.shares(&shares, cycles)?
            }
            None => {
                let at = table.require(if role == LabelRole::Secret { "shares" } else { "at" }, title)?;
                table.refuse(&["sharing", "modulus"], "this goes only with `shares`")?;
                vec![self.share(&at, cycles)?]
            }
        };
        let name = match table.get("name") {
            None if role != LabelRole::Secret => default_name(&shares[0]),
            _ => table.require("name", title)?.string()?,
        };
        let value = match table.get("value") {
            Some(number) => {
                table.refuse(&["bytes"], "give `value` or `bytes`, not both")?;
                Some(Literal::from_number(&number)?)
            }
            None => table.optional("bytes", Literal::from_hex)?,
        };
        let (fresh, serial) = (table.flag("fresh")?, table.flag("serial")?);
        let sharing = read_sharing(table)?;
        Ok(Label {
            origin: table.origin.clone(),
            role,
            name,
            shares,
            sharing,
            value,
            fresh,
            serial,
            is_ungiven: false,
        })
    }

    pub fn output(self, table: &TomlTable<'_>) -> Result<Output> {
        const TITLE: &str = keys::OUTPUT.title;
        allow_inner(table, &keys::OUTPUT)?;
        let shares = self.shares(&table.require("shares", TITLE)?, self.timing(table)?)?;
        let serial = table.flag("serial")?;
        for share in &shares {
            match share.cycles {
                None if serial => return Err(share.origin.error("a serial output needs `cycles`")),
                Some(Cycles { first, last }) if !serial && last != Some(first) => {
                    let cause =
                        "an output over several `cycles` needs `serial = true`; else give one `cycle`";
                    return Err(share.origin.error(cause));
                }
                _ => {}
            }
        }
        let declassify = table.optional("declassify", |field| match self.firmware {
            true => CodePoint::read(field).map(Moment::Code),
            false => field.cycle().map(Moment::Cycle),
        })?;
        Ok(Output {
            origin: table.origin.clone(),
            name: table.require("name", TITLE)?.string()?,
            shares,
            sharing: read_sharing(table)?,
            expect: table.optional("expect", Literal::from_hex)?,
            serial,
            declassify,
            uniform: table.flag("uniform")?,
        })
    }

    fn timing(self, table: &TomlTable<'_>) -> Result<Option<Cycles>> {
        if self.firmware {
            table
                .refuse(&["cycles", "cycle", "serial"], "this is for netlists, and the input is firmware")?;
        }
        let Some(cycle) = table.get("cycle") else { return table.optional("cycles", read_cycles) };
        table.refuse(&["cycles"], "give `cycle` or `cycles`, not both")?;
        Ok(read_last_cycle(&cycle)?.map(|cycle| Cycles { first: cycle, last: Some(cycle) }))
    }

    fn shares(self, field: &TomlField<'_>, cycles: Option<Cycles>) -> Result<Vec<Share>> {
        if field.items().is_empty() {
            return Err(field.mismatch("at least one share"));
        }
        if field.items().len() > MOST_SHARES {
            return Err(field.mismatch(&format!("at most {MOST_SHARES} shares")));
        }
        field.items().iter().map(|share| self.share(share, cycles)).collect()
    }

    fn share(self, field: &TomlField<'_>, cycles: Option<Cycles>) -> Result<Share> {
        let origin = field.origin();
        if !field.is_table() {
            return Ok(Share { origin, places: self.places(field)?, rotate: 0, lane: None, cycles });
        }
        let table = field.table()?;
        table.allow_keys(&keys::SHARE_TABLE)?;
        Ok(Share {
            origin,
            places: self.pieces(&table)?,
            rotate: table.optional("rotate", TomlField::number)?.unwrap_or(0),
            lane: table.optional("lane", TomlField::positive::<u32>)?.map(|lane| lane as usize),
            cycles: self.timing(&table)?.or(cycles),
        })
    }

    fn places(self, field: &TomlField<'_>) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for item in field.items() {
            if item.is_table() {
                let table = item.table()?;
                table.allow_keys(&keys::PART)?;
                places.extend(self.pieces(&table)?);
            } else if item.is_list() {
                return Err(item.mismatch("a place"));
            } else {
                places.push(if self.firmware {
                    Place::in_firmware(&item)?
                } else {
                    Place::in_netlist(&item)?
                });
            }
            if places.len() > MOST_PIECES as usize {
                return Err(field.error(format!("a share may have at most {MOST_PIECES} pieces")));
            }
        }
        if places.is_empty() {
            return Err(field.mismatch("at least one place"));
        }
        Ok(places)
    }

    /// `at`, repeated `count` times `stride` bytes apart.
    fn pieces(self, table: &TomlTable<'_>) -> Result<Vec<Place>> {
        if !self.firmware {
            table
                .refuse(&["count", "stride"], "this counts bytes of memory; in a netlist, list the places")?;
        }
        let first = self.places(&table.require("at", "this table")?)?;
        let Some(count_field) = table.get("count") else {
            table.refuse(&["stride"], "this goes only with `count`")?;
            return Ok(first);
        };
        let count: u32 = count_field.positive()?;
        if u64::from(count) * first.len() as u64 > u64::from(MOST_PIECES) {
            return Err(count_field.error(format!("a share may have at most {MOST_PIECES} pieces")));
        }
        if count == 1 {
            return Ok(first);
        }
        let stride: u32 = table.require("stride", "`count`")?.positive()?;
        let moved = |place: &Place, index: u32| {
            if place.range.is_none() || matches!(place.base, Base::Register(_)) {
                return Err(place.error("`count` needs memory with a bit range, such as state+4[31:0]"));
            }
            let offset = index.checked_mul(stride).and_then(|step| step.checked_add(place.offset));
            let offset = offset.ok_or_else(|| place.error("its pieces run past the end of memory"))?;
            Ok(Place { offset, ..place.clone() })
        };
        (0..count).flat_map(|index| first.iter().map(move |place| moved(place, index))).collect()
    }
}

fn default_name(share: &Share) -> String {
    match &share.places[..] {
        [only] => only.text.clone(),
        several => format!("{{{}..}}", several[0]),
    }
}

fn read_sharing(table: &TomlTable<'_>) -> Result<Sharing> {
    let kind = table.optional("sharing", |f| f.parsed(|text| super::choose(text, keys::SHARINGS)))?;
    let bits = table.optional("modulus", modulus_bits)?;
    if kind == Some(1) {
        return Ok(Sharing::Arithmetic { bits });
    }
    table.refuse(&["modulus"], "this goes only with `sharing = \"arithmetic\"`")?;
    Ok(Sharing::Boolean)
}

/// The k of a modulus 2^k.
fn modulus_bits(field: &TomlField<'_>) -> Result<u32> {
    let text = field.scalar()?.replace(' ', "");
    if let Some(Ok(bits @ 1..)) = text.strip_prefix("2^").or(text.strip_prefix("2**")).map(str::parse) {
        return Ok(bits);
    }
    let modulus = integer(&text).and_then(|number| u128::try_from(number).ok()).filter(|&number| number > 1);
    let modulus = modulus.ok_or_else(|| field.mismatch("a power of two, such as 256 or \"2^32\""))?;
    if modulus.is_power_of_two() {
        return Ok(modulus.ilog2());
    }
    let prime = modulus < 1 << 40 && (2..=modulus.isqrt()).all(|divisor| modulus % divisor != 0);
    let what = if prime { "a prime modulus" } else { "a modulus that is not a power of two" };
    Err(field.error(format!("{modulus} is {what}, which is not supported; arithmetic sharing is modulo 2^k")))
}
