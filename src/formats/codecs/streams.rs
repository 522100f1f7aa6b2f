//! Decoders whose crates stop at the end of the first stream, and would leave the rest of a file unread.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::ZlibDecoder;

/// Hadoop reads one stream after another, as an append or `cat` leaves them.
pub struct ZlibStreams<R>(Option<ZlibDecoder<BufReader<R>>>);

impl<R: Read> ZlibStreams<R> {
    pub fn new(input: R) -> Self {
        Self(Some(ZlibDecoder::new(BufReader::new(input))))
    }
}

impl<R: Read> Read for ZlibStreams<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(into)?;
            if count > 0 || into.is_empty() || decoder.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Brotli has one stream, so more bytes after it are an error.
pub struct BrotliStream<R: Read>(Box<brotli::Decompressor<R>>);

impl<R: Read> BrotliStream<R> {
    pub fn new(input: R) -> Self {
        Self(brotli::Decompressor::new(input, 32 << 10).into())
    }
}

impl<R: Read> Read for BrotliStream<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(into)?;
        // The crate reports the bytes that are left in its buffer only when it is asked once more.
        if count == 0 && !into.is_empty() && (self.0.read(into)? > 0 || self.0.get_mut().read(into)? > 0) {
            return Err(super::damaged("more bytes follow the end of its stream"));
        }
        Ok(count)
    }
}
