//! The column types that `check-database` tries on a server, with the values for each and the table that holds them.

mod lists;
mod sameness;
mod scratch_table;

pub use self::sameness::Sameness;
pub use self::scratch_table::{ID, ScratchTable, VALUE};

/// One column type. Its values are spelled as in Ladle's CSV.
#[derive(Clone, Copy)]
pub struct TypeCase {
    /// The type as CREATE TABLE names it.
    pub declared: &'static str,
    pub sameness: Sameness,
    /// SQL for a value. `{}` stands for the value itself, `{text}` for it as a string, and `{hex}` for its bytes.
    literal: &'static str,
    /// Values that the type holds. No two of them are equal in any collation.
    pub values: &'static [&'static str],
    /// Values that it may not hold. Ladle must either deliver or refuse each.
    pub doubtful: &'static [&'static str],
    /// Whether the database can compare two values, so that an upsert can have the column as its key.
    pub can_be_a_key: bool,
    /// Whether it holds text that is too long for a literal.
    pub holds_long_text: bool,
}

/// The types of a database, by the kind of its URL or the name of its dialect.
pub fn types_of(database: &str) -> &'static [TypeCase] {
    match database {
        "postgresql" => lists::POSTGRES,
        "mysql" | "mariadb" => lists::MYSQL,
        "sqlite" => lists::SQLITE,
        "sqlserver" => lists::SQL_SERVER,
        "oracle" => lists::ORACLE,
        "db2" => lists::DB2,
        "teradata" => lists::TERADATA,
        _ => lists::STANDARD,
    }
}
