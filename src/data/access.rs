//! Sqoop 2's model of rights: a principal holds privileges, each an action on a resource.

/// Declares an enum whose variants have the names that Sqoop gives them, on the wire and in the repository.
macro_rules! named_enum {
    ($name:ident { $($variant:ident = $text:literal),+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        /// In any letter case. The error lists the names.
        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let all = [$(Self::$variant),+];
                let found = all.into_iter().find(|known| known.name().eq_ignore_ascii_case(text.trim()));
                found.ok_or_else(|| format!("one of {}", all.map(Self::name).join(", ")))
            }
        }
    };
}

named_enum!(PrincipalKind { User = "USER", Group = "GROUP", Role = "ROLE" });
named_enum!(ResourceKind { Server = "SERVER", Connector = "CONNECTOR", Link = "LINK", Job = "JOB" });
named_enum!(Action { All = "ALL", Read = "READ", Write = "WRITE" });

/// The role that every named user has. It is never listed, created or dropped.
pub const PUBLIC_ROLE: &str = "public";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Principal {
    pub kind: PrincipalKind,
    pub name: String,
}

impl Principal {
    pub fn new(kind: PrincipalKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.name)
    }
}

/// It goes by id, so a privilege follows a rename, and never passes to a later namesake.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub kind: ResourceKind,
    /// `None` is all of the kind.
    pub id: Option<i64>,
}

impl Resource {
    pub const SERVER: Self = Self { kind: ResourceKind::Server, id: None };

    pub fn one(kind: ResourceKind, id: i64) -> Self {
        Self { kind, id: Some(id) }
    }

    fn contains(self, other: Self) -> bool {
        self.kind == ResourceKind::Server || (self.kind == other.kind && (self.id.is_none() || self.id == other.id))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Privilege {
    pub resource: Resource,
    pub action: Action,
    /// Whether the holder may pass it on.
    pub may_grant: bool,
}

impl Privilege {
    pub fn allows(&self, action: Action, resource: Resource) -> bool {
        (self.action == Action::All || self.action == action) && self.resource.contains(resource)
    }
}

/// A privilege as callers see it, with its resource by name.
#[derive(Debug, Clone)]
pub struct NamedPrivilege {
    pub kind: ResourceKind,
    pub name: String,
    pub action: Action,
    pub may_grant: bool,
}
