//! Handlers that a third party builds into a program of its own.

use std::collections::BTreeMap;

use super::{AuthenticationHandler, LoginError};
use crate::data::error::{Error, Result, quoted};
use crate::settings::HANDLER_KEY;

type Factory = Box<dyn Fn(&Options) -> Result<Box<dyn AuthenticationHandler>, LoginError>>;

/// The handlers that [`main_with`](crate::main_with) adds to Ladle's own.
#[derive(Default)]
pub struct CustomHandlers(BTreeMap<String, Factory>);

/// The settings whose keys start with `ladle.authentication.custom.`.
pub struct Options(BTreeMap<String, String>);

impl Options {
    /// The value of `ladle.authentication.custom.NAME`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

impl CustomHandlers {
    /// Adds a handler, which is made and used if `org.apache.sqoop.security.authentication.handler` is `name`.
    /// An error of `make` keeps the server from starting.
    #[must_use]
    pub fn with<H: AuthenticationHandler + 'static>(
        mut self,
        name: impl Into<String>,
        make: impl Fn(&Options) -> Result<H, LoginError> + 'static,
    ) -> Self {
        self.0.insert(name.into(), Box::new(move |options| Ok(Box::new(make(options)?))));
        self
    }

    pub(super) fn make(
        &self,
        name: &str,
        options: &BTreeMap<String, String>,
    ) -> Result<Box<dyn AuthenticationHandler>> {
        let make = self.0.get(name).ok_or_else(|| {
            let known: Vec<_> = self.0.keys().map(String::as_str).collect();
            let advice = match known[..] {
                [] => "Ladle loads no Java class: remove the key and choose a type, such as PROGRAM".to_owned(),
                _ => format!("It has {}", known.join(", ")),
            };
            Error::invalid(format!("{HANDLER_KEY} is {}, which this program lacks. {advice}", quoted(name)))
        })?;
        make(&Options(options.clone())).map_err(|cause| Error::invalid(format!("the handler {name}: {cause}")))
    }
}
