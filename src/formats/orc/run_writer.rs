//! ORC's first run-length encoding, for writing, and the positions at which a reader can enter a stream.
//!
//! Readers fail to seek to the very end of a stream. So a row group that begins there is given an earlier position.

use orc_rust::proto::stream::Kind;

use crate::formats::values::fields::push_varint;

const LONGEST_RUN: usize = 130;
const LONGEST_LIST: usize = 128;

pub struct Stream {
    pub kind: Kind,
    pub bytes: Vec<u8>,
    /// One for each row group.
    pub starts: Vec<Position>,
}

pub struct Position {
    pub offset: usize,
    /// The values to pass over in a stream of runs, and then the bits in a stream of those.
    pub skips: Vec<u64>,
}

impl Stream {
    /// For values that are not in runs. A row group that begins at the end reads none of them.
    pub fn of_plain(bytes: Vec<u8>, starts: impl Iterator<Item = usize>) -> Self {
        let last = bytes.len().saturating_sub(1);
        let starts = starts.map(|start| Position { offset: start.min(last), skips: Vec::new() }).collect();
        Self { kind: Kind::Data, bytes, starts }
    }
}

pub fn zigzag(number: i128) -> u128 {
    ((number << 1) ^ (number >> 127)).cast_unsigned()
}

/// No run goes on from one call to the next.
#[derive(Default)]
pub struct RunWriter {
    bytes: Vec<u8>,
    last_run_offset: usize,
    last_run_values: usize,
}

impl RunWriter {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn push_integers(&mut self, numbers: &[i64], is_signed: bool) {
        let step = |one: i64, next: i64| next.checked_sub(one)?.try_into().ok();
        self.push_runs(numbers, step, |out, step, number| {
            if let Some(step) = step {
                out.push(step.cast_unsigned());
            }
            push_varint(out, if is_signed { zigzag(number.into()) } else { number as u128 });
        });
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.push_runs(bytes, |one, next| if one == next { Some(0) } else { None }, |out, _, byte| out.push(byte));
    }

    /// Runs of three or more with one small step between them, and lists of the rest.
    fn push_runs<T: Copy>(
        &mut self,
        mut values: &[T],
        step: impl Fn(T, T) -> Option<i8>,
        push: impl Fn(&mut Vec<u8>, Option<i8>, T),
    ) {
        let out = &mut self.bytes;
        let step_of = |three: &[T]| step(three[0], three[1]).filter(|first| step(three[1], three[2]) == Some(*first));
        while !values.is_empty() {
            self.last_run_offset = out.len();
            let length = if let Some(size) = values.get(..3).and_then(step_of) {
                let steps =
                    values.windows(2).take(LONGEST_RUN - 1).take_while(|pair| step(pair[0], pair[1]) == Some(size));
                let length = steps.count() + 1;
                out.push((length - 3) as u8);
                push(out, Some(size), values[0]);
                length
            } else {
                let next_run = values.windows(3).take(LONGEST_LIST).position(|three| step_of(three).is_some());
                let length = next_run.unwrap_or(values.len().min(LONGEST_LIST));
                out.push((length as u8).wrapping_neg());
                for value in &values[..length] {
                    push(out, None, *value);
                }
                length
            };
            self.last_run_values = length;
            values = &values[length..];
        }
    }

    /// Each of `starts` is the size at some time between two calls.
    pub fn finish(self, kind: Kind, starts: impl Iterator<Item = usize>) -> Stream {
        let position = |offset| {
            if offset < self.bytes.len() {
                Position { offset, skips: vec![0] }
            } else {
                Position { offset: self.last_run_offset, skips: vec![self.last_run_values as u64] }
            }
        };
        Stream { kind, starts: starts.map(position).collect(), bytes: self.bytes }
    }
}

#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pub count: usize,
}

impl BitWriter {
    pub fn push(&mut self, bit: bool) {
        if self.count.is_multiple_of(8) {
            self.bytes.push(0);
        }
        self.bytes[self.count / 8] |= u8::from(bit) << (7 - self.count % 8);
        self.count += 1;
    }

    /// A run begins at the byte that holds the first bit of each row group.
    pub fn finish(self, kind: Kind, first_bits: impl Iterator<Item = usize> + Clone) -> Stream {
        let mut runs = RunWriter::default();
        let mut offsets = Vec::new();
        let mut done = 0;
        for bit in first_bits.clone() {
            runs.push_bytes(&self.bytes[done..bit / 8]);
            done = bit / 8;
            offsets.push(runs.size());
        }
        runs.push_bytes(&self.bytes[done..]);
        let mut stream = runs.finish(kind, offsets.into_iter());
        for (start, bit) in stream.starts.iter_mut().zip(first_bits) {
            start.skips.push(bit as u64 % 8);
        }
        stream
    }
}
