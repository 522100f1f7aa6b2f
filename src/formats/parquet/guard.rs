//! The `parquet` crate panics at some damaged input. This turns such a panic into an error, and keeps it off the log.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::errors::ParquetError;

use crate::formats::codecs::damaged;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// `decode` may only call the crate, or a bug in Ladle would be blamed on the file.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T, ParquetError>) -> io::Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(false);
    match outcome {
        Ok(Ok(decoded)) => Ok(decoded),
        Ok(Err(ParquetError::NYI(what))) => {
            Err(io::Error::other(format!("it uses a feature that Ladle does not support: {what}")))
        }
        Ok(Err(error)) => Err(damaged(error)),
        Err(_) => Err(damaged("its metadata and its data do not agree")),
    }
}
