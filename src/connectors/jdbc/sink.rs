//! Plans the load of a table by batches of prepared statements, in one transaction.

use tracing::{debug, warn};

use super::binding::Binding;
use super::connection::{Connection, Isolation};
use super::dialect::Dialect;
use super::loading::{Encoder, Loading, Work};
use super::types::Field;
use super::{repertoire, statements};
use crate::connectors::shared::sql::changes::{Growth, Keyed, PassedOver};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, StageTable};
use crate::connectors::shared::sql::load::{self, TableLoad};
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::selection::NO_ROWS;
use crate::connectors::shared::sql::target::{self, TargetColumn};
use crate::connectors::shared::sql::{Session, Table, mysql, postgres, stage_table, type_arguments};
use crate::connectors::{Description, Environment, Load, LoadStart, Sink};
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::schema::{Column, FRACTION_DIGITS, find_name};
use crate::data::target::Target;

pub struct JdbcSink {
    connection: Connection,
    table: Table,
    fields: Vec<Field>,
    target: Target,
    mode: LoadMode,
    stage: Option<StageTable>,
    environment: Environment,
}

fn target_column(field: &Field, dialect: Dialect) -> TargetColumn {
    let column = field.writing(dialect).0;
    TargetColumn { limits: field.limits(column.kind, dialect), ..TargetColumn::new(column) }
}

/// The catalogues of PostgreSQL and MySQL tell more than their drivers do.
fn describe(connection: &mut Connection, table: &Table) -> Result<(Vec<Field>, Vec<TargetColumn>)> {
    let dialect = connection.dialect;
    let select = |list: &str| format!("SELECT {list} FROM {} WHERE {NO_ROWS}", table.sql);
    if connection.is_really(Dialect::MySql) {
        let declarations = Declaration::of_table(connection, table)?;
        let names: Vec<_> = declarations.iter().map(|column| connection.quote_name(column.name())).collect();
        let fields = connection.query(&select(&names.join(", ")), 1)?;
        let column = |(field, declaration): (&Field, &Declaration)| {
            let mut column = field.writing(dialect).0;
            // MySQL's own driver gives every time the scale 0.
            if let [digits] = type_arguments(declaration.data_type())[..]
                && column.kind.is_temporal()
            {
                column.fraction_digits = digits.try_into().unwrap_or(FRACTION_DIGITS);
            }
            declaration.describe(column)
        };
        let columns = fields.iter().zip(&declarations).map(column).collect();
        return Ok((fields, columns));
    }
    let mut fields = connection.columns_of_table(&select("*"))?;
    repertoire::look_up(connection, table, &mut fields)?;
    let mut columns: Vec<_> = fields.iter().map(|field| target_column(field, dialect)).collect();
    for listed in connection.listed_columns(table)? {
        if let Some(column) = columns.iter_mut().find(|it| it.column.name == listed.name) {
            column.is_generated = listed.is_computed;
            column.has_default = listed.is_filled;
            column.is_required = !listed.is_nullable;
        }
    }
    if connection.is_really(Dialect::Postgres) {
        match postgres::attributes::describe(connection, table, &mut columns) {
            // Some of its kin have another catalogue.
            Err(error) if error.kind == ErrorKind::Database => debug!("{error}"),
            described => described?,
        }
    }
    Ok((fields, columns))
}

impl JdbcSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Self> {
        let mut connection = Connection::for_run(&spec.database, environment)?;
        let (table, fields, columns) = if spec.mode == LoadMode::Call {
            let (procedure, parameters) = connection.procedure(&spec.table)?;
            let columns = parameters.iter().map(|field| target_column(field, connection.dialect)).collect();
            (procedure, parameters, columns)
        } else {
            let table = Table::find(&mut connection, &spec.table)?;
            stage_table::check(&mut connection, spec, &table)?;
            let (fields, columns) = describe(&mut connection, &table)?;
            (table, fields, columns)
        };
        let target = target::of(spec, &table, &columns)?;
        Ok(Self {
            connection,
            table,
            fields,
            target,
            mode: spec.mode.clone(),
            stage: spec.options.stage.clone(),
            environment: environment.clone(),
        })
    }

    fn work(&self, columns: &[Column]) -> Result<Work> {
        if let Some(keyed) = Keyed::of(&self.mode, columns, &self.connection)? {
            return Ok(Work::Change(keyed));
        }
        if self.mode == LoadMode::Insert {
            let names: Vec<_> = columns.iter().map(|column| self.connection.quote_name(&column.name)).collect();
            return Ok(Work::Run(statements::insert(&self.connection.options.hinted(&self.table.sql), &names)));
        }
        let place = |field: &Field| {
            let lacking = || {
                Error::invalid(format!(
                    "the argument {} gets no value. Only the last ones may be left out",
                    quoted(&field.name)
                ))
            };
            columns.iter().position(|column| column.name == field.name).ok_or_else(lacking)
        };
        let parameters = self.fields.iter().take(columns.len()).map(place).collect::<Result<_>>()?;
        Ok(Work::Run(statements::call(&self.table.sql, parameters)))
    }

    /// Begins a transaction in which no other upsert can add one of this one's keys meanwhile.
    fn begin_upsert(&mut self, key: &[String]) -> Result<()> {
        let Self { connection, table, .. } = self;
        if connection.is_really(Dialect::MySql) {
            mysql::session::take_turn(connection, table)?;
            return connection.begin_transaction(Isolation::Unchanged);
        }
        if connection.is_really(Dialect::Postgres) {
            connection.begin(Isolation::ReadCommitted)?;
            return postgres::session::take_turn(connection, table);
        }
        let primary = connection.key_columns(table)?;
        let is_in_key = |name: &String| find_name(key.iter().map(String::as_str), name).is_some();
        if !primary.is_empty() && primary.iter().all(is_in_key) {
            // The database refuses the second row.
            return connection.begin_transaction(Isolation::Unchanged);
        }
        // Oracle's serializable level is a snapshot, which does not keep others from adding a key.
        if connection.is_really(Dialect::Oracle) {
            connection.begin(Isolation::Unchanged)?;
            connection.execute(&format!("LOCK TABLE {} IN EXCLUSIVE MODE", table.sql), 0)?;
            return Ok(());
        }
        connection.begin_transaction(Isolation::Serializable)
    }

    fn fields_of(&self, columns: &[Column]) -> Vec<Field> {
        let field = |column: &Column| self.fields.iter().find(|field| field.name == column.name).cloned();
        columns.iter().filter_map(field).collect()
    }

    fn encoder(&self, columns: &[Column], work: &Work) -> Encoder {
        let binding = |(column, field): (&Column, Field)| Binding::new(column, &field, self.connection.dialect);
        Encoder {
            bindings: columns.iter().zip(self.fields_of(columns)).map(binding).collect(),
            key: match work {
                Work::Change(keyed) | Work::LookUp(keyed) => keyed.key.clone(),
                Work::Run(_) => Vec::new(),
            },
            codec_context: self.environment.codec_context.clone(),
        }
    }

    fn into_load(self, columns: &[Column], work: Work, growth: Option<Growth>) -> Result<Box<dyn Load>> {
        let encoder = self.encoder(columns, &work);
        let fields = self.fields_of(columns);
        let Self { connection, table, target, mode, environment, .. } = self;
        let mut loading = Loading {
            is_undoable: connection.has_transactions && mode != LoadMode::Call && !matches!(work, Work::LookUp(_)),
            table: connection.options.hinted(&table.sql),
            connection,
            title: target.name,
            fields,
            work,
            nulls: Vec::new(),
            sent: 0,
            passed_over: PassedOver::default(),
            growth,
            environment: environment.clone(),
        };
        loading.prepare_statements(loading.connection.options.batch_size)?;
        Ok(TableLoad::boxed(encoder, loading, &environment))
    }
}

impl Sink for JdbcSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        self.work(columns)?;
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns;
        if !self.connection.has_transactions {
            warn!("This driver has no transactions, so a run that fails leaves the rows that it has sent.");
        }
        if self.connection.options.identity_insert {
            self.connection.execute(&format!("SET IDENTITY_INSERT {} ON", self.table.sql), 0)?;
        }
        if self.connection.is_really(Dialect::MySql) {
            mysql::session::prepare_to_load(&mut self.connection)?;
        }
        match self.mode.clone() {
            LoadMode::Upsert { key } => self.begin_upsert(&key)?,
            _ => self.connection.begin_transaction(Isolation::Unchanged)?,
        }
        stage_table::clear(&mut self.connection, self.stage.as_ref())?;
        let growth = Growth::watch(&mut self.connection, &self.table, &self.mode, &self.environment)?;
        let work = self.work(columns)?;
        self.into_load(columns, work, growth)
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        match self.work(columns)? {
            Work::Change(keyed) if !keyed.inserts_the_rest => self.into_load(columns, Work::LookUp(keyed), None),
            work => Ok(load::only_encoding(self.encoder(columns, &work))),
        }
    }
}
