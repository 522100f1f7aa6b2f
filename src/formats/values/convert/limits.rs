//! Finds the values that a database would round, cut, pad or reinterpret, before it gets them.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::{intervals, json, literals};
use crate::data::error::{Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, FRACTION_DIGITS};
use crate::data::target::{Limit, TimeKind};
use crate::formats::values::calendar::DAY;
use crate::formats::values::numbers::is_spelling_of;
use crate::formats::values::times::{parse_clock, parse_moment};
use crate::formats::values::{CodecContext, Number, Spelling, Zone, parse_decimal, render};

const CUT_SPACES: Loss = Loss::new(
    LossKind::Spaces,
    "the value is longer than the column, and the database cuts the spaces at its end. Make the column longer",
);
const SPACES_AS_PADDING: Loss = Loss::new(
    LossKind::Spaces,
    "the value ends in spaces, which a CHAR column cannot tell from its padding. Use a VARCHAR column",
);
const ADDED_ZEROS: Loss = Loss::new(
    LossKind::Spaces,
    "the value is shorter than the column, and the database fills it up with zero bytes. Use a VARBINARY column",
);
const EMPTY_AS_NULL: Loss =
    Loss::new(LossKind::Null, "this database stores an empty value as NULL. Replace it in the source");
const CUT_INTERVAL: Loss = Loss::new(
    LossKind::TimePrecision,
    "the column keeps only the larger units of an interval. Use a plain interval column",
);
const IGNORED_OFFSET: Loss = Loss::new(
    LossKind::TimeZone,
    "the column has no time zone, so the value's offset is dropped. Use a column with a time zone",
);

/// What becomes of one value: nothing, a loss, or a refusal for this reason.
type Verdict = Result<Option<Loss>, String>;

fn loss_if(is_lost: bool, loss: Loss) -> Option<Loss> {
    if is_lost { Some(loss) } else { None }
}

pub fn check(array: &ArrayRef, column: &Column, limit: &Limit, codec_context: &CodecContext) -> Result<()> {
    let mut tally = codec_context.losses.tally(&column.name);
    if *limit == Limit::NotNull {
        let first_null = array.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid));
        return first_null.map_or(Ok(()), |row| Err(tally.refuse(row, Limit::NULL_REFUSAL)));
    }
    let values = match column.kind {
        ColumnType::Binary => array.as_binary().clone(),
        _ => render(array, column, Spelling::Exact, codec_context)?,
    };
    if let Limit::Characters(most) | Limit::SpacesPast(most) | Limit::Bytes(most) = limit {
        // This is all that most text columns need, and it looks at no value.
        let ends = values.value_offsets();
        let longest = ends.iter().zip(&ends[1..]).map(|(start, end)| end - start).fold(0, i32::max);
        if longest as usize <= *most {
            return Ok(());
        }
    }
    for (row, value) in values.iter().enumerate() {
        match value.map_or(Ok(None), |value| judge(value, limit, &codec_context.zone)) {
            Ok(None) => {}
            Ok(Some(loss)) => tally.note(row, loss)?,
            Err(reason) => return Err(tally.refuse(row, reason)),
        }
    }
    Ok(())
}

fn judge(value: &[u8], limit: &Limit, zone: &Zone) -> Verdict {
    match limit {
        Limit::NotNull => Ok(None),
        Limit::NotEmpty => Ok(loss_if(value.is_empty(), EMPTY_AS_NULL)),
        Limit::Characters(most) => length(value, characters(value), *most, "characters"),
        Limit::SpacesPast(most) => length(value, characters(value), *most, "characters").or(Ok(None)),
        Limit::Bytes(most) => length(value, value.len(), *most, "bytes"),
        // A value that fills the column comes from one of its kind, or from a file of fixed widths.
        Limit::PaddedText(width) => Ok(loss_if(value.ends_with(b" ") && characters(value) < *width, SPACES_AS_PADDING)),
        Limit::PaddedBytes(width) => Ok(loss_if(value.len() < *width, ADDED_ZEROS)),
        Limit::Places(most) => {
            let last = Number::scan(value.trim_ascii()).and_then(|number| number.last_place());
            Ok(loss_if(last.is_some_and(|last| last > *most), Loss::ROUNDED_DECIMAL))
        }
        Limit::Whole(ranges) => {
            let is_plain = value.iter().all(u8::is_ascii_digit) && (value == b"0" || !value.starts_with(b"0"));
            match parse_decimal(value, 0) {
                Some((number, _)) if is_plain && ranges.iter().any(|range| range.contains(&number)) => Ok(None),
                _ => Err(format!("{} would become another number. Give the column a wider type", quoted(value))),
            }
        }
        Limit::Finite if value.iter().any(u8::is_ascii_digit) => Ok(None),
        Limit::Finite => Err(format!("{} is not a number that the column can hold", quoted(value))),
        Limit::Float32 => Ok(rounded_float::<f32>(value)),
        Limit::Float64 => Ok(rounded_float::<f64>(value)),
        Limit::Label(labels) => label(value, labels).map(|()| None),
        Limit::Labels(labels) => set_of_labels(value, labels),
        Limit::Time { kind, digits } => time(value.trim_ascii(), *kind, *digits, zone),
        Limit::Interval(unit) => match intervals::is_multiple(value, *unit) {
            Some(is_kept) => Ok(loss_if(!is_kept, CUT_INTERVAL)),
            None => Err(format!("{} is not an interval with one meaning. Write it as 1 day 02:03:04", quoted(value))),
        },
        Limit::UniqueKeys => match json::repeated_key(value) {
            Some(reason) => Err(format!("{reason}, and the column keeps only one. Use a text column")),
            None => Ok(None),
        },
        Limit::JsonNumbers => {
            let is_integer = |text: &str| text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
            let mut floats =
                json::numbers(value).into_iter().filter(|text| !str::from_utf8(text).is_ok_and(is_integer));
            Ok(floats.find_map(rounded_float::<f64>))
        }
        Limit::Elements(limits) => judge_parts(literals::elements(value).iter().map(|part| (part, limits)), zone),
        Limit::Bounds(limits) => judge_parts(literals::bounds(value).iter().map(|part| (part, limits)), zone),
        Limit::Fields(limits) => {
            let fields = literals::fields(value);
            judge_parts(fields.iter().zip(limits).filter_map(|(field, limits)| Some((field.as_ref()?, limits))), zone)
        }
    }
}

fn judge_parts<'a>(parts: impl Iterator<Item = (&'a Vec<u8>, &'a Vec<Limit>)>, zone: &Zone) -> Verdict {
    let mut first_loss = None;
    for (part, limits) in parts {
        for limit in limits {
            first_loss = first_loss.or(judge(part, limit, zone)?);
        }
    }
    Ok(first_loss)
}

fn characters(text: &[u8]) -> usize {
    text.iter().filter(|byte| **byte & 0xc0 != 0x80).count()
}

fn length(text: &[u8], length: usize, most: usize, unit: &str) -> Verdict {
    if length <= most {
        return Ok(None);
    }
    if text.iter().rev().take(length - most).all(|byte| *byte == b' ') {
        return Ok(Some(CUT_SPACES));
    }
    Err(format!("{} is too long: it has {length} {unit}, and the column holds {most}. Make it longer", quoted(text)))
}

fn rounded_float<F: std::str::FromStr + zmij::Float + Into<f64>>(text: &[u8]) -> Option<Loss> {
    let text = text.trim_ascii();
    let float: F = str::from_utf8(text).ok()?.parse().ok()?;
    loss_if(!is_spelling_of(text, float), Loss::ROUNDED_FLOAT)
}

fn label(value: &[u8], labels: &[String]) -> Result<(), String> {
    if labels.iter().any(|label| label.as_bytes() == value) {
        return Ok(());
    }
    // MySQL's catalogue has a question mark for each character of four bytes.
    let listed = String::from_utf8_lossy(value).replace(|letter: char| letter.len_utf8() == 4, "?");
    if labels.contains(&listed) {
        return Ok(());
    }
    Err(format!("{} is none of the column's labels, letter for letter: {}", quoted(value), quoted(labels.join(", "))))
}

fn set_of_labels(value: &[u8], labels: &[String]) -> Verdict {
    if value.is_empty() {
        return Ok(None);
    }
    let mut seen = HashSet::new();
    for member in value.split(|byte| *byte == b',') {
        label(member, labels)?;
        if !seen.insert(member) {
            return Err(format!("{} names a label twice, and a set keeps it once", quoted(value)));
        }
    }
    Ok(None)
}

/// Only ISO's forms pass. The database would also take `today`, and read `01/02/03` by its own settings.
fn time(text: &[u8], kind: TimeKind, digits: u8, zone: &Zone) -> Verdict {
    let is_dated = !matches!(kind, TimeKind::Time | TimeKind::TimeWithZone);
    if is_dated && [&b"infinity"[..], b"+infinity", b"-infinity"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let found = if is_dated {
        parse_moment(text).map(|moment| (moment.days, moment.clock))
    } else {
        parse_clock(text).map(|clock| (0, clock))
    };
    let Some((days, clock)) = found else {
        let form = if is_dated { "2020-12-31 23:59:59" } else { "23:59:59" };
        return Err(format!("{} is not a valid date or time. Write it as {form}", quoted(text)));
    };
    let unit = 10_i64.pow(FRACTION_DIGITS.saturating_sub(digits).into());
    Ok(match kind {
        TimeKind::Date if clock.micros != 0 => Some(Loss::TIME_OF_DAY),
        _ if clock.is_cut => Some(Loss::NANOSECONDS),
        _ if clock.micros % unit != 0 => Some(Loss::TARGET_FRACTION),
        TimeKind::Time | TimeKind::Timestamp if clock.offset.is_some() => Some(IGNORED_OFFSET),
        TimeKind::TimestampWithZone if clock.offset.is_none() => {
            zone.instant(days.saturating_mul(DAY).saturating_add(clock.micros)).1
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::target::IntervalUnit;

    #[test]
    fn a_number_in_json_must_fit_an_integer_or_a_float() {
        let zone = Zone::named("UTC").unwrap();
        let verdict = |json: &str| judge(json.as_bytes(), &Limit::JsonNumbers, &zone);
        assert_eq!(verdict(r#"[18446744073709551615, -1.10e3, true, "\" 0.1234567890123456789"]"#), Ok(None));
        assert_eq!(verdict(r#"{"a": [0.1234567890123456789]}"#), Ok(Some(Loss::ROUNDED_FLOAT)));
        assert_eq!(verdict("18446744073709551617"), Ok(Some(Loss::ROUNDED_FLOAT)));
    }

    #[test]
    fn survives_fuzzing() {
        let zone = Zone::named("America/Denver").unwrap();
        let instant = Limit::Time { kind: TimeKind::TimestampWithZone, digits: 3 };
        let row = Limit::Fields(vec![vec![Limit::Places(1), Limit::Float32], vec![Limit::Characters(2)]]);
        for (sample, limit) in [
            (r#"[0:1]={"2020-01-02 03:04:05.5",NULL}"#, Limit::Elements(vec![instant])),
            (r#"{"(1.5,\"a\"\"\")"}"#, Limit::Elements(vec![row])),
            ("@ 1.5 years -2 days 03:04:05.5 ago", Limit::Interval(IntervalUnit::Microseconds(1))),
            ("P1Y2M3DT4H5M6.5S", Limit::Interval(IntervalUnit::Microseconds(1))),
            (r#"{"a": [1, {"b": null}]}"#, Limit::UniqueKeys),
        ] {
            crate::fuzz::bytes(&[sample.as_bytes()], |value| judge(value, &limit, &zone) == Ok(None));
        }
    }
}
