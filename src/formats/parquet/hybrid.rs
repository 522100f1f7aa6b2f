//! Parquet's mix of runs and packed bits, for the marks of NULLs and for the numbers of a dictionary's entries.

use arrow_buffer::BooleanBuffer;

use crate::formats::values::fields::{push_start, push_varint};

/// A shorter run is packed with its neighbours.
const RUN_GROUPS: usize = 4;

fn push_run(out: &mut Vec<u8>, length: usize, value: u16, width: usize) {
    push_varint(out, (length << 1) as u128);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

fn push_packed(out: &mut Vec<u8>, numbers: &[u16], width: usize) {
    if numbers.is_empty() {
        return;
    }
    push_varint(out, (numbers.len().div_ceil(8) << 1 | 1) as u128);
    let (groups, rest) = numbers.as_chunks::<8>();
    let last =
        if rest.is_empty() { None } else { Some(std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))) };
    let four = |numbers: &[u16]| numbers.iter().rfold(0, |bits, number| bits << width | u64::from(*number));
    for group in groups.iter().chain(&last) {
        let bits = u128::from(four(&group[..4])) | u128::from(four(&group[4..])) << (4 * width);
        push_start(out, &bits.to_le_bytes(), width);
    }
}

/// Each number is below `limit`.
pub fn push_numbers(out: &mut Vec<u8>, numbers: &[u16], limit: usize) {
    let width = limit.next_power_of_two().ilog2().max(1) as usize;
    out.push(width as u8);
    // Bits are packed in groups of eight, so only whole groups can make a run.
    let groups = numbers.as_chunks::<8>().0;
    let mut written = 0;
    let mut at = 0;
    while let Some([first, ..]) = groups.get(at) {
        let same = groups[at..].iter().take_while(|group| **group == [*first; 8]).count();
        if same >= RUN_GROUPS {
            push_packed(out, &numbers[written..at * 8], width);
            push_run(out, same * 8, *first, width);
            written = (at + same) * 8;
        }
        at += same.max(1);
    }
    push_packed(out, &numbers[written..], width);
}

/// Appends the bits that tell values from NULLs, with their length in front. Arrow packs them as Parquet does.
pub fn push_marks(out: &mut Vec<u8>, has_value: &BooleanBuffer) {
    let start = out.len();
    let rows = has_value.len();
    let values = has_value.count_set_bits();
    out.extend([0; 4]);
    if values == 0 || values == rows {
        push_run(out, rows, u16::from(values > 0), 1);
    } else {
        push_varint(out, (rows.div_ceil(8) << 1 | 1) as u128);
        out.extend_from_slice(&has_value.values()[..rows.div_ceil(8)]);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}
