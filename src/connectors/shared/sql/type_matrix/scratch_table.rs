//! A table with one column of the type that is being tried, and the statements that bypass Ladle's own conversions.

use uuid::Uuid;

use super::{TypeCase, types_of};
use crate::connectors::shared::login::{DatabaseSpec, for_bridge, kind_of_url};
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::{Table, changes};
use crate::connectors::{Console, RunContext, console};
use crate::data::error::Result;

/// The names of the table's two columns.
pub const ID: &str = "id";
pub const VALUE: &str = "v";

pub struct ScratchTable {
    pub name: TableName,
    /// The login for the runs that read and load the table.
    pub database: DatabaseSpec,
    /// The kind of the URL, or the dialect of a JDBC driver.
    pub dialect: String,
    sql: String,
    console: Box<dyn Console>,
    /// Nothing stops it, so that the table can be dropped after Ctrl-C.
    context: RunContext,
    time_zone: String,
    may_exist: bool,
}

impl ScratchTable {
    /// Chooses a name that no other table has. It creates nothing yet.
    pub fn connect(
        database: &DatabaseSpec,
        schema: Option<&str>,
        context: &RunContext,
        time_zone: &str,
    ) -> Result<Self> {
        let context = context.with_new_control();
        let console = console(database, &context, time_zone)?;
        let dialect = console.dialect_name().map(str::to_owned).or_else(|| kind_of_url(&database.url));
        let dialect = dialect.unwrap_or_default();
        let mut database = database.clone();
        if dialect == "oracle" {
            // A flashback cannot read a table that is only seconds old, and each import would wait for that.
            database.properties.insert(for_bridge::RELAXED_ISOLATION.to_owned(), "true".to_owned());
        }
        // Oracle before 12.2 has names of at most 30 characters.
        let name = format!("ladle_check_{}", &Uuid::new_v4().simple().to_string()[..12]);
        Ok(Self {
            sql: Table::new(console.as_ref(), schema.unwrap_or_default(), &name).sql,
            name: TableName { schema: schema.map(str::to_owned), name },
            database,
            dialect,
            console,
            context,
            time_zone: time_zone.to_owned(),
            may_exist: false,
        })
    }

    pub fn types(&self) -> &'static [TypeCase] {
        types_of(&self.dialect)
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.console.evaluate(sql, &mut |_| Ok(()))
    }

    /// Fails if this user cannot create a table at all, which would make every type look unknown.
    pub fn expect_rights(&mut self) -> Result<()> {
        let created = self.create("INTEGER").map_err(|error| {
            error
                .within("cannot create a scratch table")
                .and("Name a database or a schema in which this login may create and drop tables")
        });
        self.remove().and(created)
    }

    pub fn create(&mut self, declared: &str) -> Result<()> {
        let [id, value] = [ID, VALUE].map(|name| self.console.quote_name(name));
        let created =
            self.execute(&format!("CREATE TABLE {} ({id} INTEGER NOT NULL PRIMARY KEY, {value} {declared})", self.sql));
        // The reply may be lost after the server has done it.
        self.may_exist = created.as_ref().err().is_none_or(|error| error.is_transient);
        created
    }

    /// The server reads the value from a literal, so it owes nothing to Ladle's export.
    pub fn insert(&mut self, id: usize, case: &TypeCase, value: Option<&str>) -> Result<()> {
        let literal = match value {
            None => "NULL".to_owned(),
            Some(value) if case.literal.contains("{text}") => {
                case.literal.replace("{text}", &self.console.quote_text(value))
            }
            Some(value) => case.literal.replace("{}", value).replace("{hex}", value.trim_start_matches("\\x")),
        };
        self.execute(&format!("INSERT INTO {} VALUES ({id}, {literal})", self.sql))
    }

    /// The condition that chooses one row.
    pub fn only(&self, id: usize) -> String {
        format!("{} = {id}", self.console.quote_name(ID))
    }

    /// A row's time as the server itself spells it.
    pub fn time_as_text(&mut self, id: usize) -> Result<Option<String>> {
        let value = self.console.quote_name(VALUE);
        let sql = format!("SELECT CAST({value} AS CHAR(40)) FROM {} WHERE {}", self.sql, self.only(id));
        Ok(self.console.first_row(&sql)?.pop().flatten().map(|text| text.trim_end().to_owned()))
    }

    pub fn count(&mut self) -> Result<u64> {
        changes::count(self.console.as_mut(), &self.sql)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.execute(&format!("DELETE FROM {}", self.sql))
    }

    /// Drops the table if it is there, over a new connection if the first has broken.
    pub fn remove(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.may_exist) {
            return Ok(());
        }
        let sql = format!("DROP TABLE {}", self.sql);
        // Oracle would keep it in the recycle bin.
        if self.dialect == "oracle" && self.execute(&format!("{sql} PURGE")).is_ok() {
            return Ok(());
        }
        let dropped = self.execute(&sql).or_else(|_| {
            self.console = console(&self.database, &self.context, &self.time_zone)?;
            self.execute(&sql)
        });
        dropped.map_err(|error| error.within("cannot drop the scratch table").and(format_args!("Run {sql}")))
    }
}
