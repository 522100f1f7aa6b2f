//! Why the server turned a request down, under the error code that Sqoop uses for the same case.

use std::fmt::{self, Display};

use super::error::{Error, ErrorKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub code: Code,
    /// The cause and the way out. It never holds a secret.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    WrongMethod,
    BadRequest,
    MissingKey,
    TooLarge,
    BadArgument,
    UnknownName,
    NotAMap,
    NotJson,
    NotAChoice,
    LinkNotSaved,
    LinkNotFound,
    JobNotSaved,
    JobNotFound,
    LinkHasId,
    NoLinkToChange,
    JobHasId,
    NoJobToChange,
    LinkInUse,
    JobInUse,
    AlreadyRunning,
    NotRunning,
    JobDisabled,
    LinkDisabled,
    NoConnection,
    StatementFailed,
    FilesFailed,
    FolderNotEmpty,
    StageNotEmpty,
    AccessDenied,
    BadToken,
    Busy,
    Unexpected,
}

impl Code {
    /// Sqoop's name for the code, and a few words for it.
    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::WrongMethod => ("SERVER_0002", "Wrong HTTP method"),
            Self::BadRequest | Self::MissingKey | Self::TooLarge => ("SERVER_0003", "The request cannot be read"),
            Self::BadArgument => ("SERVER_0004", "The request cannot work as given"),
            Self::UnknownName => ("SERVER_0005", "Nothing has this name"),
            Self::NotAMap => ("SERIALIZATION_001", "A map was expected"),
            Self::NotJson => ("SERIALIZATION_002", "The body is not JSON"),
            Self::NotAChoice => ("MODEL_008", "The value is not among the choices"),
            Self::LinkNotSaved => ("COMMON_0016", "The link was not saved"),
            Self::LinkNotFound => ("COMMON_0021", "No such link"),
            Self::JobNotSaved => ("COMMON_0023", "The job was not saved"),
            Self::JobNotFound => ("COMMON_0027", "No such job"),
            Self::LinkHasId => ("JDBCREPO_0015", "A new link has no id"),
            Self::NoLinkToChange => ("JDBCREPO_0017", "No such link"),
            Self::JobHasId => ("JDBCREPO_0018", "A new job has no id"),
            Self::NoJobToChange => ("JDBCREPO_0020", "No such job"),
            Self::LinkInUse => ("JDBCREPO_0021", "The link is in use"),
            Self::JobInUse => ("JDBCREPO_0022", "The job is in use"),
            Self::AlreadyRunning => ("DRIVER_0002", "The job's last run is not over"),
            Self::NotRunning => ("DRIVER_0003", "The job is not running"),
            Self::JobDisabled => ("DRIVER_0009", "The job is disabled"),
            Self::LinkDisabled => ("DRIVER_0010", "A link of the job is disabled"),
            Self::NoConnection => ("GENERIC_JDBC_CONNECTOR_0001", "No connection to the database"),
            Self::StatementFailed => ("GENERIC_JDBC_CONNECTOR_0002", "The database refused a statement"),
            Self::FilesFailed => ("GENERIC_HDFS_CONNECTOR_0000", "The files cannot be used"),
            Self::FolderNotEmpty => ("GENERIC_HDFS_CONNECTOR_0007", "The folder is not empty"),
            Self::StageNotEmpty => ("GENERIC_JDBC_CONNECTOR_0017", "The stage table is not empty"),
            Self::AccessDenied => ("AUTH_0014", "Access denied"),
            Self::BadToken => ("AUTH_0014", "The delegation token is not valid"),
            Self::Busy => ("CORE_0000", "The server is too busy"),
            Self::Unexpected => ("CORE_0000", "The server could not do it"),
        }
    }

    pub fn name(self) -> &'static str {
        self.describe().0
    }

    pub fn summary(self) -> &'static str {
        self.describe().1
    }

    pub fn because(self, detail: impl Display) -> Fault {
        Fault { code: self, detail: detail.to_string() }
    }
}

impl Fault {
    /// For a case that Sqoop files under another code on some routes.
    pub fn recoded(self, from: Code, to: Code) -> Self {
        Self { code: if self.code == from { to } else { self.code }, ..self }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::Invalid | ErrorKind::Value | ErrorKind::Loss => Code::BadArgument,
            ErrorKind::Connection => Code::NoConnection,
            ErrorKind::Database => Code::StatementFailed,
            ErrorKind::Storage => Code::FilesFailed,
            ErrorKind::FolderNotEmpty => Code::FolderNotEmpty,
            ErrorKind::StageNotEmpty => Code::StageNotEmpty,
            ErrorKind::InDoubt => Code::AlreadyRunning,
            ErrorKind::Stopped | ErrorKind::Internal => Code::Unexpected,
        };
        code.because(error)
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Fault {}
