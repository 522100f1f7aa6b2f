//! The web console, in a real browser.

mod editing;
mod pages;
mod signing_in;
mod working;

const ENFORCED: &str = "ladle.authorization.enabled=true\nladle.administrators.users=carol\n";
