//! Carries an [`Error`] through `Read`, `Write` and the libraries that are built on them, with all its fields.

use std::io;

use crate::data::error::Error;

/// Wraps an error for a trait that can only return an `io::Error`. [`from_io`] takes it out again.
pub fn into_io(error: Error) -> io::Error {
    io::Error::other(error)
}

/// The error that [`into_io`] has wrapped, at any depth. Any other `io::Error` becomes a permanent storage error.
pub fn from_io(error: io::Error) -> Error {
    match wrapped(&error) {
        Some(original) => original.clone(),
        None => Error::storage(&error).with_source(error),
    }
}

fn wrapped(mut error: &io::Error) -> Option<&Error> {
    loop {
        let inner = error.get_ref()?;
        if let Some(original) = inner.downcast_ref::<Error>() {
            return Some(original);
        }
        error = inner.downcast_ref()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_fields_inside_nested_io_errors() {
        let nested = io::Error::other(into_io(Error::storage("no answer").transient().hint("Set {where}")));
        let error = from_io(nested);
        assert!(error.is_transient);
        assert_eq!(error.to_string(), "no answer. Set `where`");
    }

    #[test]
    fn the_text_of_an_error_does_not_make_it_transient() {
        let error = from_io(io::Error::other("Check that HDFS is up at this address"));
        assert!(!error.is_transient);
        assert!(std::error::Error::source(&error).is_some());
    }
}
