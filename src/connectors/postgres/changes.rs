//! Updates and upserts from a temporary table, in a few statements over all its rows.

use super::behaviour::Behaviour;
use super::client::Client;
use super::insertion::Insertion;
use super::types::{Field, MONEY};
use crate::connectors::shared::sql::changes::{Keyed, count};
use crate::connectors::shared::sql::culprits::FOREIGN_KEY_VIOLATION;
use crate::connectors::shared::sql::selection::ALL_ROWS;
use crate::connectors::shared::sql::sent_rows::ROW_NUMBER;
use crate::connectors::shared::sql::{Session, Table, double_quoted, text};
use crate::data::error::{Cause, Error, Result};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::presence::Presence;

const BEFORE_UPDATES: &str = "SAVEPOINT ladle_updates";
const KEPT_IDENTITY: Loss =
    Loss::new(LossKind::DroppedColumn, "the column is GENERATED ALWAYS, so an updated row keeps its own value")
        .hint("Leave it out with {target.columns}");
const HIDDEN_KEYS: Loss = Loss::new(
    LossKind::UnreadRows,
    "row security may hide a row that has the key, and the upsert would add it again. Give the key a unique index",
);

pub struct Changes {
    pub keyed: Keyed,
    /// For each column, what the row `t` is to get from `s`.
    new_values: Vec<String>,
    /// For each column, the quoted name of its flag.
    flags: Vec<Option<String>>,
    /// The columns that an insert can fill and an update cannot, by position and by name.
    identities: Vec<(usize, String)>,
    /// Whether a row with the key could exist unseen, and nothing would refuse a second.
    may_hide_keys: bool,
    table: Table,
    behaviour: Behaviour,
}

/// The rows `s` whose keys have NULL in the same columns. PostgreSQL cannot hash or index a comparison in which NULL
/// equals NULL, so each such group gets statements of its own.
struct Group {
    /// The condition that a row `s` belongs to the group.
    condition: String,
    /// The condition that the row `t` has the key of `s`.
    matches: String,
}

pub struct Survey {
    /// A relation of all rows.
    all: String,
    /// A relation of the last row of each key.
    pub latest: String,
    groups: Vec<Group>,
}

impl Changes {
    pub fn new(
        client: &mut Client,
        mut keyed: Keyed,
        columns: &[Field],
        presence: &Presence,
        table: &Table,
        behaviour: &Behaviour,
    ) -> Result<Self> {
        let id = format!("{}::regclass", client.quote_text(&table.sql));
        let always = client.rows(&format!(
            "SELECT attname FROM pg_catalog.pg_attribute a WHERE attrelid = {id} AND row_to_json(a) ->> 'attidentity' = 'a'"
        ))?;
        let is_always = |index: &mut usize| always.iter().any(|row| text(row, 0) == columns[*index].name);
        let identities =
            keyed.others.extract_if(.., is_always).map(|index| (index, columns[index].name.clone())).collect();
        let key = keyed.each(&keyed.key, ", ", |_, index| client.quote_text(&columns[index].name));
        let unique_indexes = format!(
            "pg_catalog.pg_index WHERE indrelid = {id} AND indisunique AND indpred IS NULL AND indkey::int2[] <@ ARRAY(
               SELECT attnum FROM pg_catalog.pg_attribute WHERE attrelid = indrelid AND attname IN ({key}))"
        );
        let may_hide_keys =
            behaviour.has_row_security && keyed.inserts_the_rest && !client.has_rows(&unique_indexes)?;
        let flag_of = |index| presence.flag(index).map(|flag| double_quoted(&columns[flag].name));
        let flags: Vec<_> = (0..keyed.names.len()).map(flag_of).collect();
        let new_value = |(index, name): (usize, &String)| {
            let given = if columns[index].type_id == MONEY { format!("s.{name}::money") } else { format!("s.{name}") };
            match &flags[index] {
                Some(flag) => format!("CASE WHEN s.{flag} THEN {given} ELSE t.{name} END"),
                None => given,
            }
        };
        let new_values = keyed.names.iter().enumerate().map(new_value).collect();
        Ok(Self {
            keyed,
            new_values,
            flags,
            identities,
            may_hide_keys,
            table: table.clone(),
            behaviour: behaviour.clone(),
        })
    }

    pub fn key(&self) -> String {
        self.keyed.each(&self.keyed.key, ", ", |name, _| name.to_owned())
    }

    pub fn survey(&self, client: &mut Client, rows: &str) -> Result<Survey> {
        let Keyed { key: key_columns, names, .. } = &self.keyed;
        let key = self.key();
        let nulls = self.keyed.each(key_columns, ", ", |name, _| format!("{name} IS NULL"));
        let found = client.rows(&format!(
            r#"SELECT bool_or("ladle repeats"), {nulls}
               FROM (SELECT {key}, count(*) > 1 AS "ladle repeats" FROM {rows} AS s GROUP BY {key}) AS s GROUP BY {nulls}"#
        ))?;
        let mut groups = Vec::new();
        for row in &found {
            let mut condition = Vec::new();
            let mut matches = Vec::new();
            for (place, name) in key_columns.iter().map(|index| &names[*index]).enumerate() {
                if text(row, place + 1) == "t" {
                    condition.push(format!("s.{name} IS NULL"));
                    matches.push(format!("t.{name} IS NULL"));
                } else {
                    condition.push(format!("NOT (s.{name} IS NULL)"));
                    matches.push(format!("t.{name} = s.{name}"));
                }
            }
            groups.push(Group { condition: condition.join(" AND "), matches: matches.join(" AND ") });
        }
        let mut latest = rows.to_owned();
        if found.iter().any(|row| text(row, 0) == "t") {
            let number = double_quoted(ROW_NUMBER);
            let values = self.last_values(&key, &number);
            latest = format!("(SELECT DISTINCT ON ({key}) {values} FROM {rows} AS s ORDER BY {key}, {number} DESC)");
        }
        Ok(Survey { all: rows.to_owned(), latest, groups })
    }

    /// The columns of a key's last row. One that it leaves out comes from the last row that gives it.
    fn last_values(&self, key: &str, number: &str) -> String {
        let last = |(name, flag): (&String, &Option<String>)| match flag {
            Some(flag) => format!(
                "first_value({name}) OVER (PARTITION BY {key} ORDER BY {flag} DESC, {number} DESC) AS {name},
                 bool_or({flag}) OVER (PARTITION BY {key}) AS {flag}"
            ),
            None => name.clone(),
        };
        let values: Vec<_> = self.keyed.names.iter().zip(&self.flags).map(last).collect();
        format!("{number}, {}", values.join(", "))
    }

    /// What follows FROM to give the rows of a group whose key the table lacks.
    fn unmatched(&self, rows: &str, Group { condition, matches }: &Group) -> String {
        format!("{rows} AS s WHERE {condition} AND NOT EXISTS (SELECT FROM {} AS t WHERE {matches})", self.table.sql)
    }

    /// The same for each of the table's rows `t` that is to change, beside its new values `s`.
    fn pairs(&self, survey: &Survey, Group { condition, matches }: &Group) -> String {
        format!("{} AS t, {} AS s WHERE {condition} AND {matches}", self.table.sql, survey.latest)
    }

    /// Notes the losses that show without a change, and counts the rows that an update will not match.
    pub fn foresee(&self, client: &mut Client, survey: &Survey, losses: &Losses) -> Result<u64> {
        let mut unmatched = 0;
        for group in &survey.groups {
            for (index, column) in &self.identities {
                let name = &self.keyed.names[*index];
                let new = &self.new_values[*index];
                if client.has_rows(&format!("{} AND t.{name} IS DISTINCT FROM {new}", self.pairs(survey, group)))? {
                    losses.note_column(column, KEPT_IDENTITY)?;
                }
            }
            if !self.keyed.inserts_the_rest {
                unmatched += count(client, &self.unmatched(&survey.all, group))?;
            } else if self.may_hide_keys && client.has_rows(&self.unmatched(&survey.all, group))? {
                losses.note_table(self.table.title(), HIDDEN_KEYS)?;
            }
        }
        Ok(unmatched)
    }

    /// For a scan: the rows that this user may see and may not update. A row lock goes by the policies of an update.
    pub fn count_forbidden(&self, client: &mut Client, survey: &Survey) -> Result<u64> {
        let mut forbidden = 0;
        for group in &survey.groups {
            let pairs = format!("{} AND {}", self.pairs(survey, group), self.differs());
            let allowed = count(client, &format!("(SELECT FROM {pairs} FOR KEY SHARE OF t) AS allowed"))?;
            forbidden += count(client, &pairs)?.saturating_sub(allowed);
        }
        Ok(forbidden)
    }

    /// The values of `t` that an update sets. They are one text, since not every type has an equality.
    fn present_values(&self) -> String {
        format!("ROW({})::text", self.keyed.each(&self.keyed.others, ", ", |name, _| format!("t.{name}")))
    }

    /// The condition that `t` lacks the values of `s`.
    fn differs(&self) -> String {
        let new_values = self.keyed.each(&self.keyed.others, ", ", |_, index| self.new_values[index].clone());
        format!("{} <> ROW({new_values})::text", self.present_values())
    }

    /// Applies the rows `s` that meet `wanted`, and counts those that are skipped.
    pub fn apply(&self, client: &mut Client, survey: &Survey, wanted: &str, insertion: &Insertion) -> Result<u64> {
        // Rows of one key add up, so the search for a bad one must be able to try each without the others.
        let mut narrowed = None;
        if wanted != ALL_ROWS && self.flags.iter().any(Option::is_some) {
            narrowed = Some(self.survey(client, &format!("(SELECT * FROM {} AS s WHERE {wanted})", survey.all))?);
        }
        let survey = narrowed.as_ref().unwrap_or(survey);
        let update_all = |client: &mut Client, wanted: &str| -> Result<u64> {
            survey.groups.iter().map(|group| self.update(client, survey, group, wanted)).sum()
        };
        let insert_all = |client: &mut Client| -> Result<u64> {
            survey.groups.iter().map(|group| self.insert(client, survey, group, wanted, insertion)).sum()
        };
        if !self.keyed.inserts_the_rest {
            return update_all(client, wanted);
        }
        client.rows(BEFORE_UPDATES)?;
        let skipped = match update_all(client, wanted) {
            // The parent may be among the new rows. Those have their values then, and are not updated as well.
            Err(Error { cause: Some(Cause::Server { state: FOREIGN_KEY_VIOLATION, .. }), .. }) => {
                client.rows(&format!("ROLLBACK TO {BEFORE_UPDATES}"))?;
                insert_all(client)? + update_all(client, &format!("{wanted} AND {}", self.differs()))?
            }
            updated => updated? + insert_all(client)?,
        };
        client.rows(&format!("RELEASE {BEFORE_UPDATES}")).map(|_| skipped)
    }

    /// Gives the number of new rows that the table has not got.
    fn insert(
        &self,
        client: &mut Client,
        survey: &Survey,
        group: &Group,
        wanted: &str,
        insertion: &Insertion,
    ) -> Result<u64> {
        let new = format!("{} AND {wanted}", self.unmatched(&survey.latest, group));
        let expected = if self.behaviour.may_skip_rows { count(client, &new)? } else { 0 };
        let inserted = insertion.run(client, &new, &format!("ORDER BY {}", double_quoted(ROW_NUMBER)))?;
        if inserted >= expected {
            return Ok(0);
        }
        // A trigger may have sent the others to a child, where they are rows of the table too.
        Ok(count(client, &new)?.min(expected - inserted))
    }

    /// Gives the number of rows that have not taken their values.
    fn update(&self, client: &mut Client, survey: &Survey, group: &Group, wanted: &str) -> Result<u64> {
        if self.keyed.others.is_empty() {
            return Ok(0);
        }
        let set =
            self.keyed.each(&self.keyed.others, ", ", |name, index| format!("{name} = {}", self.new_values[index]));
        let update = format!(
            "UPDATE {} AS t SET {set} FROM {} AS s WHERE {} AND {} AND {wanted}",
            self.table.sql, survey.latest, group.condition, group.matches
        );
        if !self.behaviour.may_skip_rows {
            return client.execute(&update).map(|_| 0);
        }
        // A trigger that passes over a row which has its values already loses nothing.
        let pairs = format!("{} AND {wanted}", self.pairs(survey, group));
        let differing = format!("{pairs} AND {}", self.differs());
        let expected = count(client, &pairs)?;
        let updated = if self.behaviour.has_rules {
            // WITH cannot hold a statement that a rule rewrites.
            client.execute(&update)?
        } else {
            // A trigger that returns the old row has it counted as updated, so such rows are left out.
            let row = format!("s.{}, {}", double_quoted(ROW_NUMBER), self.present_values());
            let changed = client.first_row(&format!(
                r#"WITH "ladle updated" AS ({update} RETURNING {row})
                   SELECT count(*) FROM (TABLE "ladle updated" EXCEPT ALL SELECT {row} FROM {differing}) AS changed"#
            ))?;
            text(&changed, 0).parse().map_err(Error::internal)?
        };
        if updated >= expected {
            return Ok(0);
        }
        Ok(count(client, &differing)?.min(expected - updated))
    }
}
