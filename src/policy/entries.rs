//! Converts the tables of labels and outputs, and checks their keys against each other.

use super::document::Document;
use super::format::{LabelTable, OutputTable, PartTable, PlaceList, ShareEntry};
use super::limits::{MOST_PIECES, MOST_SHARES};
use super::model::{Cycles, Handshake, Label, LabelRole, Moment, Output, PolarPlace, Share};
use super::place::{Base, CodePoint, Place};
use super::scalars::{CycleCount, CycleOrEnd, CycleRange, Positive, Scalar, Text};
use super::shapes::{At, List, TableOf, TableOr, TextSpan, each};
use super::sharing::SharingKeys;
use super::value::Literal;
use crate::base::error::Result;

/// Converts the entries of one document for one kind of input.
#[derive(Clone, Copy)]
pub(super) struct EntryReader<'d> {
    pub document: &'d Document,
    pub firmware: bool,
}

impl EntryReader<'_> {
    pub fn label(
        self,
        role: LabelRole,
        At { span, value: TableOf(table) }: At<TableOf<LabelTable>>,
    ) -> Result<Label> {
        let (document, origin) = (self.document, self.document.origin(span));
        let missing = |key| origin.error(format!("{} needs `{key}`", role.title()));
        match role {
            LabelRole::Secret => {
                document.refuse(&table.at, "a secret has `shares`; one place is an unshared secret")?
            }
            LabelRole::Mask | LabelRole::Fixed => {
                document.refuse(&table.shares, &format!("a {} has no shares; give `at`", role.title()))?
            }
            LabelRole::Public => {}
        }
        if role == LabelRole::Fixed {
            document.refuse(&table.fresh, "a fixed value cannot be fresh")?;
            document.refuse(&table.modulus, "a fixed value has no range")?;
        }
        self.netlists_only(&table.serial)?;
        let cycles = self.timing(None, table.cycles)?;
        let shares = match (table.shares, table.at) {
            (Some(_), Some(at)) => return Err(document.error(at.span, "give `at` or `shares`, not both")),
            (Some(shares), None) => {
                document.refuse(
                    &table.also,
                    "give this for each share, as in { at = \"a0\", also = \"!a0_n\" }",
                )?;
                self.shares(shares, cycles)?
            }
            (None, Some(at)) => {
                document.refuse(&table.sharing, "this goes only with `shares`")?;
                let mut share = self.share(at, cycles)?;
                share.copies.extend(self.polar_places(table.also)?);
                vec![share]
            }
            (None, None) => return Err(missing(if role == LabelRole::Secret { "shares" } else { "at" })),
        };
        let name = match table.name {
            Some(name) => name.0,
            None if role == LabelRole::Secret => return Err(missing("name")),
            None => default_name(&shares[0]),
        };
        let value = match (table.value, table.bytes) {
            (Some(_), Some(bytes)) => {
                return Err(document.error(bytes.span, "give `value` or `bytes`, not both"));
            }
            (Some(number), None) => Some(Literal::from_number(document, &number)?),
            (None, Some(bytes)) => Some(Literal::from_hex(document, &bytes)?),
            (None, None) => None,
        };
        Ok(Label {
            origin,
            role,
            name,
            handshake: self.handshake(table.when, table.valid, table.transfers, &shares)?,
            sharing: SharingKeys {
                kind: table.sharing,
                modulus: table.modulus,
                width: table.width,
                signed: table.signed,
            }
            .read(document, shares.len())?,
            shares,
            value,
            fresh: is_set(&table.fresh),
            serial: is_set(&table.serial),
            is_ungiven: false,
        })
    }

    pub fn output(self, At { span, value: TableOf(table) }: At<TableOf<OutputTable>>) -> Result<Output> {
        let document = self.document;
        self.netlists_only(&table.serial)?;
        let shares = self.shares(table.shares, self.timing(table.cycle, table.cycles)?)?;
        let serial = is_set(&table.serial);
        let handshake = self.handshake(table.when, None, table.transfers, &shares)?;
        for share in &shares {
            match share.cycles {
                _ if !share.copies.is_empty() => return Err(share.origin.error("`also` is for inputs")),
                _ if handshake.is_some() => {}
                None if serial => return Err(share.origin.error("a serial output needs `cycles`")),
                Some(Cycles { first, last }) if !serial && last != Some(first) => {
                    let cause =
                        "an output over several `cycles` needs `serial = true`; else give one `cycle`";
                    return Err(share.origin.error(cause));
                }
                _ => {}
            }
        }
        let declassify = table.declassify.map(|moment| match self.firmware {
            true => CodePoint::read(document, &moment).map(Moment::Code),
            false => document.check(&moment, Scalar::cycle).map(Moment::Cycle),
        });
        let expect = table.expect.map(|value| match document.is_integer(&value) {
            true => Literal::from_number(document, &value),
            false => Literal::from_hex(document, &value),
        });
        Ok(Output {
            origin: document.origin(span),
            name: table.name.0,
            sharing: SharingKeys {
                kind: table.sharing,
                modulus: table.modulus,
                width: table.width,
                signed: table.signed,
            }
            .read(document, shares.len())?,
            shares,
            expect: expect.transpose()?,
            serial,
            handshake,
            declassify: declassify.transpose()?,
            uniform: table.uniform.unwrap_or(false),
        })
    }

    fn netlists_only<T>(self, key: &Option<At<T>>) -> Result<()> {
        match self.firmware {
            true => self.document.refuse(key, "this is for netlists, and the input is firmware"),
            false => Ok(()),
        }
    }

    fn handshake(
        self,
        when: Option<List<Text>>,
        valid: Option<At<Text>>,
        transfers: Option<At<CycleCount>>,
        shares: &[Share],
    ) -> Result<Option<Handshake>> {
        let when = self.polar_places(when)?;
        if when.is_empty() {
            self.document.refuse(&valid, "this goes only with `when`")?;
            return self.document.refuse(&transfers, "this goes only with `when`").map(|()| None);
        }
        if shares.iter().any(|share| share.cycles.is_some_and(|cycles| cycles.last.is_some())) {
            self.document
                .refuse(&transfers, "`cycles` already counts the transfers; write its last as \"end\"")?;
        }
        let valid = valid.map(|text| self.polar_place(text)).transpose()?;
        Ok(Some(Handshake { when, valid, transfers: transfers.map(|count| count.0) }))
    }

    fn polar_places(self, list: Option<List<Text>>) -> Result<Vec<PolarPlace>> {
        self.netlists_only(&list)?;
        each(list, |text| self.polar_place(text))
    }

    fn polar_place(self, At { span, value: Text(text) }: At<Text>) -> Result<PolarPlace> {
        let inverse = text.strip_prefix(['!', '~']).map(str::trim_start);
        let place = Place::in_netlist(self.document, span, inverse.unwrap_or(&text).to_owned())?;
        Ok(PolarPlace { place, is_inverted: inverse.is_some() })
    }

    fn timing(self, cycle: Option<At<CycleOrEnd>>, cycles: Option<At<CycleRange>>) -> Result<Option<Cycles>> {
        self.netlists_only(&cycles)?;
        self.netlists_only(&cycle)?;
        let Some(cycle) = cycle else { return Ok(cycles.map(|range| range.value.0.into())) };
        self.document.refuse(&cycles, "give `cycle` or `cycles`, not both")?;
        Ok(cycle.0.map(|cycle| Cycles { first: cycle, last: Some(cycle) }))
    }

    fn shares(self, list: List<ShareEntry>, cycles: Option<Cycles>) -> Result<Vec<Share>> {
        let (span, shares) = (list.span, list.into_items());
        match shares.len() {
            0 => Err(self.document.error(span, "expected at least one share")),
            1..=MOST_SHARES => shares.into_iter().map(|share| self.share(share, cycles)).collect(),
            _ => Err(self.document.error(span, format!("expected at most {MOST_SHARES} shares"))),
        }
    }

    fn share(self, At { span, value }: At<ShareEntry>, cycles: Option<Cycles>) -> Result<Share> {
        let origin = self.document.origin(span);
        Ok(match value {
            TableOr::Short(value) => Share {
                origin,
                places: self.places(At { span, value })?,
                rotate: 0,
                lane: None,
                cycles,
                copies: Vec::new(),
            },
            TableOr::Table(table) => Share {
                origin,
                places: self
                    .pieces(span, PartTable { at: table.at, count: table.count, stride: table.stride })?,
                rotate: table.rotate.map_or(0, |bits| bits.0),
                lane: table.lane.map(|bits| bits.0 as usize),
                cycles: self.timing(table.cycle, table.cycles)?.or(cycles),
                copies: self.polar_places(table.also)?,
            },
        })
    }

    fn places(self, list: At<PlaceList>) -> Result<Vec<Place>> {
        let (document, whole, mut places) = (self.document, list.span, Vec::new());
        for At { span, value } in list.into_items() {
            match value {
                TableOr::Table(part) => places.extend(self.pieces(span, *part)?),
                TableOr::Short(Scalar::Other(_)) => return Err(document.error(span, "expected a place")),
                TableOr::Short(value) if self.firmware => {
                    places.push(Place::in_firmware(document, &At { span, value })?)
                }
                TableOr::Short(value) => {
                    let text = document.check(&At { span, value }, Scalar::text)?;
                    places.push(Place::in_netlist(document, span, text)?)
                }
            }
            if places.len() > MOST_PIECES as usize {
                return Err(document.error(whole, format!("a share may have at most {MOST_PIECES} pieces")));
            }
        }
        if places.is_empty() {
            return Err(document.error(whole, "expected at least one place"));
        }
        Ok(places)
    }

    /// `at`, repeated `count` times `stride` bytes apart.
    fn pieces(self, span: TextSpan, PartTable { at, count, stride }: PartTable) -> Result<Vec<Place>> {
        let document = self.document;
        for key in [&count, &stride].into_iter().filter(|_| !self.firmware) {
            document.refuse(key, "this counts bytes of memory; in a netlist, list the places")?;
        }
        let first = self.places(at)?;
        let Some(At { span: count_span, value: Positive(count) }) = count else {
            return document.refuse(&stride, "this goes only with `count`").map(|()| first);
        };
        if u64::from(count) * first.len() as u64 > u64::from(MOST_PIECES) {
            return Err(document.error(count_span, format!("a share may have at most {MOST_PIECES} pieces")));
        }
        if count == 1 {
            return Ok(first);
        }
        let stride = stride.ok_or_else(|| document.origin(span).error("`count` needs `stride`"))?.0;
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

fn is_set(flag: &Option<At<bool>>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value)
}

fn default_name(share: &Share) -> String {
    match &share.places[..] {
        [only] => only.text.clone(),
        several => format!("{{{}..}}", several[0]),
    }
}
