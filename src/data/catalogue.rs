//! What connectors and the driver ask of a user: their configs and inputs.

/// A connector or the driver.
#[derive(Debug)]
pub struct Configurable {
    pub id: i64,
    pub kind: ConfigurableKind,
    pub name: &'static str,
    /// The Java class by which Sqoop's clients know it.
    pub class: &'static str,
    /// Rises when an input is taken away or changes its meaning. Adding an input needs no new version.
    pub version: i32,
    pub configs: &'static [Config],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigurableKind {
    Connector,
    Driver,
}

/// The part of a link or a job that a config describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Link,
    From,
    To,
    Driver,
}

/// A group of inputs.
#[derive(Debug)]
pub struct Config {
    pub id: i64,
    pub section: Section,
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

impl Configurable {
    pub fn configs_of(&self, section: Section) -> impl Iterator<Item = &'static Config> + Clone + use<> {
        self.configs.iter().filter(move |config| config.section == section)
    }

    pub fn inputs_of(&self, section: Section) -> impl Iterator<Item = &'static Input> + Clone + use<> {
        self.configs_of(section).flat_map(|config| config.inputs)
    }
}

impl Input {
    pub fn is_sensitive(&self) -> bool {
        matches!(self.kind, InputKind::Password { .. })
    }
}
