//! What a table does with the rows that it is given, as far as a load must reckon with it.

use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::{Error, Result};

#[derive(Default, Clone)]
pub struct Behaviour {
    /// COPY cannot fill a view, passes by rules, and refuses row security.
    pub needs_insert: bool,
    /// A foreign key, a deferred constraint or an AFTER trigger refuses a row once COPY no longer knows its line.
    pub refuses_late: bool,
    /// Whether a trigger, a rule or a policy could pass a row over.
    pub may_skip_rows: bool,
    pub has_rules: bool,
    pub has_row_security: bool,
    /// Whether other tables inherit from this one. The table's triggers or rules may send rows on to them.
    pub has_children: bool,
}

impl Behaviour {
    pub fn of(session: &mut dyn Session, table: &Table) -> Result<Self> {
        // The bits of a trigger's type are 1 for each row, 2 for BEFORE and 4 for INSERT.
        let row = session.first_row(&format!(
            "SELECT relhasrules, row_security_active(oid), relkind = 'r' AND relhassubclass,
               EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 5)
                 OR EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'f'),
               relkind = 'f' OR relhassubclass
                 OR EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND tgtype & 3 = 3)
             FROM pg_catalog.pg_class c WHERE oid = {}::regclass",
            session.quote_text(&table.sql)
        ))?;
        let [has_rules, has_row_security, has_children, refuses_late, may_have_triggers] =
            std::array::from_fn(|index| text(&row, index) == "t");
        let needs_insert = has_rules || has_row_security;
        Ok(Self {
            needs_insert,
            refuses_late,
            may_skip_rows: needs_insert || may_have_triggers,
            has_rules,
            has_row_security,
            has_children,
        })
    }

    /// The rows that this transaction has added to the table's children. They are rows of the table too.
    pub fn rows_added_to_children(&self, session: &mut dyn Session, table: &Table) -> Result<u64> {
        if !self.has_children {
            return Ok(0);
        }
        let row = session.first_row(&format!(
            "WITH RECURSIVE children(id) AS (
               SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = {}::regclass
               UNION SELECT inhrelid FROM pg_catalog.pg_inherits, children WHERE inhparent = id)
             SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(id)), 0) FROM children",
            session.quote_text(&table.sql)
        ))?;
        text(&row, 0).parse().map_err(Error::internal)
    }
}
