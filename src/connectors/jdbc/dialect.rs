//! Which database is behind a driver, and the small facts in which their SQL differs.

use crate::connectors::shared::sql::{double_quoted, errors, mysql, postgres};
use crate::data::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Only what JDBC and the SQL standard promise.
    Standard,
    Oracle,
    SqlServer,
    Db2,
    Teradata,
    Postgres,
    MySql,
    H2,
    Hsqldb,
    Derby,
    Sqlite,
}

use Dialect::*;

/// Each dialect by the name that a user types, or by a part of the database product's name.
pub const NAMES: [(&str, Dialect); 12] = [
    ("standard", Standard),
    ("oracle", Oracle),
    ("sqlserver", SqlServer),
    ("db2", Db2),
    ("teradata", Teradata),
    ("postgresql", Postgres),
    ("mysql", MySql),
    ("mariadb", MySql),
    ("h2", H2),
    ("hsql", Hsqldb),
    ("derby", Derby),
    ("sqlite", Sqlite),
];

/// By the kind of URL: the class to try where no jar announces itself, and the jar that has it.
const DRIVERS: [(&str, &str, &str); 8] = [
    ("oracle", "oracle.jdbc.OracleDriver", "ojdbc8.jar"),
    ("sqlserver", "com.microsoft.sqlserver.jdbc.SQLServerDriver", "mssql-jdbc.jar"),
    ("jtds", "net.sourceforge.jtds.jdbc.Driver", "jtds.jar"),
    ("db2", "com.ibm.db2.jcc.DB2Driver", "db2jcc4.jar"),
    ("teradata", "com.teradata.jdbc.TeraDriver", "terajdbc4.jar"),
    ("netezza", "org.netezza.Driver", "nzjdbc.jar"),
    ("hsqldb", "org.hsqldb.jdbcDriver", "hsqldb.jar"),
    ("cubrid", "cubrid.jdbc.driver.CUBRIDDriver", "cubrid_jdbc.jar"),
];

/// The class and the jar of the usual driver for a kind of URL.
pub fn usual_driver(kind: &str) -> Option<(&'static str, &'static str)> {
    DRIVERS.iter().find(|row| row.0 == kind).map(|row| (row.1, row.2))
}

impl Dialect {
    pub fn of_product(product: &str) -> Self {
        let product = product.to_ascii_lowercase().replace(' ', "");
        NAMES.iter().find(|(name, _)| product.contains(name)).map_or(Standard, |(_, dialect)| *dialect)
    }

    /// `quote` is the driver's, and blank where it has none.
    pub fn quote_name(self, name: &str, quote: &str) -> String {
        match (self, quote.trim()) {
            (SqlServer, _) => format!("[{}]", name.replace(']', "]]")),
            (_, "") if name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') => name.to_owned(),
            (_, "") => double_quoted(name),
            (_, quote) => format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2))),
        }
    }

    /// A query for the time, as a wall clock or as an instant.
    pub fn clock(self, as_instant: bool) -> &'static str {
        match (self, as_instant) {
            // A column is filled by the server's clock or by the session's, and a bound that is early loses no row.
            (Oracle, false) => "SELECT LEAST(CAST(SYSDATE AS TIMESTAMP), LOCALTIMESTAMP) FROM dual",
            (Oracle, true) => "SELECT CURRENT_TIMESTAMP FROM dual",
            (SqlServer, true) => "SELECT SYSDATETIMEOFFSET()",
            (Db2 | Derby, _) => "SELECT CURRENT_TIMESTAMP FROM SYSIBM.SYSDUMMY1",
            (Teradata, false) => "SELECT CAST(CURRENT_TIMESTAMP AS TIMESTAMP(6))",
            (Hsqldb, false) => "VALUES LOCALTIMESTAMP",
            (Hsqldb, true) => "VALUES CURRENT_TIMESTAMP",
            (Postgres | H2, false) => "SELECT LOCALTIMESTAMP",
            _ => "SELECT CURRENT_TIMESTAMP",
        }
    }

    /// Whether `list-databases` means JDBC's catalogs, and not its schemas.
    pub fn has_databases(self) -> bool {
        matches!(self, SqlServer | Postgres | MySql)
    }

    /// Sets whether an error is transient or about a value, from its SQLSTATE and the vendor's code.
    pub fn classify(self, error: Error, state: &str, code: i64) -> Error {
        match (self, code) {
            // Too long a value, NULL where none may be, and a broken constraint, under a state that says none of it.
            (Oracle, 12899 | 1407 | 1461) | (SqlServer, 2628 | 8152 | 515 | 547) => {
                errors::classify(error, b"22000", 0)
            }
            // A flashback cannot see past DDL, whose time Oracle knows only to some seconds. A later snapshot can.
            (Oracle, 1466) => errors::classify(error, state.as_bytes(), 0).transient(),
            (MySql, _) => mysql::errors::classify(error, state.as_bytes(), code.try_into().unwrap_or(0)),
            // The dialect is not known during the login, and no other database uses PostgreSQL's own states.
            _ => postgres::errors::classify(error, state.as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_known_by_the_names_that_their_drivers_give() {
        let products =
            ["Oracle", "Microsoft SQL Server", "DB2/LINUXX8664", "Teradata", "HSQL Database Engine", "Vertica"];
        assert_eq!(products.map(Dialect::of_product), [Oracle, SqlServer, Db2, Teradata, Hsqldb, Standard]);
    }

    #[test]
    fn a_name_cannot_leave_its_quotes() {
        assert_eq!(SqlServer.quote_name("a]b", "\""), "[a]]b]");
        assert_eq!(MySql.quote_name("a`b", "`"), "`a``b`");
        assert_eq!([Standard.quote_name("a_1", " "), Standard.quote_name("a\" b", " ")], ["a_1", "\"a\"\" b\""]);
    }
}
