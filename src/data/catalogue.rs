//! What a link asks of its user: named inputs, in groups.

/// The inputs of one kind of link.
#[derive(Debug)]
pub struct LinkForm {
    pub id: i64,
    /// The connector's name.
    pub name: &'static str,
    /// Rises when an input is taken away or changes its meaning. Adding an input needs no new version.
    pub version: i32,
    pub configs: &'static [Config],
}

/// A group of inputs.
#[derive(Debug)]
pub struct Config {
    pub id: i64,
    pub name: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    pub inputs: &'static [Input],
}

#[derive(Debug)]
pub struct Input {
    pub id: i64,
    /// The config's name, a dot, and the input's own.
    pub name: &'static str,
    pub kind: InputKind,
    pub label: &'static str,
    pub help: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    /// `size` is a hint for forms. Like Sqoop's server, Ladle takes longer values.
    Text {
        size: i16,
    },
    /// Text that is never shown again.
    Password {
        size: i16,
    },
    Integer,
    Boolean,
    Choice(&'static [&'static str]),
    Map,
    /// Kept as text, with commas between its items.
    List,
    /// Kept as an integer of epoch milliseconds.
    DateTime,
}

impl LinkForm {
    pub fn inputs(&self) -> impl Iterator<Item = &'static Input> + Clone + use<> {
        self.configs.iter().flat_map(|config| config.inputs)
    }
}

impl Input {
    pub fn is_sensitive(&self) -> bool {
        matches!(self.kind, InputKind::Password { .. })
    }
}
