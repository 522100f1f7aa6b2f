//! Change capture from the row binlog. The server keeps nothing for a job, so its position is all the state there is.

mod cascades;
mod cells;
mod dump;
mod events;
mod forms;
mod json;
mod needs;
pub mod position;
mod routes;
mod statements;
mod tables;
mod transactions;

use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::Value;

use self::forms::Helper;
use self::position::{Files, Position};
use self::tables::{Listed, Shape};
use super::client::Client;
use super::source::MySqlDriver;
use crate::connectors::change_log::{Need, Subscription};
use crate::connectors::joint::TableError;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::capture::{Capture, Log, LoggedTable};
use crate::connectors::shared::sql::source::Driver;
use crate::connectors::{Environment, Wanted};
use crate::data::error::{Error, Result};

type Tables<'a> = &'a [LoggedTable<Binlog>];

pub struct Binlog {
    driver: MySqlDriver,
    client: Client,
    is_dry: bool,
    environment: Environment,
    /// The rest is set as the batch goes on.
    listed: Vec<Listed>,
    end: Option<Position>,
}

impl Log for Binlog {
    type Driver = MySqlDriver;
    type Position = Position;
    type Shape = Shape;

    fn connect(
        database: &DatabaseSpec,
        _subscriber: &str,
        wanted: &Wanted,
        is_dry: bool,
        environment: &Environment,
    ) -> Result<Self> {
        let (driver, client) = MySqlDriver::connect(database, wanted, environment)?;
        Ok(Self { driver, client, is_dry, environment: environment.clone(), listed: Vec::new(), end: None })
    }

    fn start_over(&mut self) -> Result<(&MySqlDriver, &mut Client)> {
        self.end = None;
        Ok((&self.driver, &mut self.client))
    }

    fn inspect(&mut self, tables: Tables) -> Result<Vec<Need>, TableError> {
        let asks_all = self.is_dry || tables.iter().any(|table| table.start.is_none());
        let mut needs = needs::of_server(&mut self.client, tables)?;
        if asks_all {
            needs.extend(needs::of_user(&mut self.client, &self.driver.login, tables, &self.environment)?);
        }
        self.listed.clear();
        for (index, table) in tables.iter().enumerate() {
            let listed = Listed::read(&mut self.client, table, &mut needs).map_err(TableError::of(index))?;
            self.listed.push(listed);
        }
        Ok(needs)
    }

    fn check_is_same_log(&mut self, tables: Tables) -> Result<()> {
        let server = position::server_of(&mut self.client)?;
        let files = Files::list(&mut self.client)?;
        let mut checked = Vec::new();
        for position in tables.iter().filter_map(LoggedTable::position) {
            if !checked.contains(&position) {
                position.check_is_in(&mut self.client, &server, &files)?;
                checked.push(position);
            }
        }
        Ok(())
    }

    fn shapes(&mut self, tables: Tables) -> Result<Vec<Shape>> {
        if self.end.is_some() {
            return tables
                .iter()
                .map(|table| Ok(Shape::of(&tables::columns_of(&mut self.client, table)?, table)))
                .collect();
        }
        Ok(self.listed.iter().zip(tables).map(|(listed, table)| Shape::of(&listed.columns, table)).collect())
    }

    /// The statements in the log tell of a table that was replaced.
    fn can_go_on(&self, _index: usize, table: &LoggedTable<Self>) -> bool {
        table.followed.keeps_history
    }

    fn fix_end(&mut self, of_snapshot: Option<&str>) -> Result<()> {
        self.end = Some(match of_snapshot {
            Some(text) => serde_json::from_str(text).map_err(Error::internal)?,
            None => Position::present(&mut self.client)?,
        });
        Ok(())
    }

    fn read(&mut self, tables: Tables, capture: &mut Capture) -> Result<Position, TableError> {
        let end = self.end.clone().ok_or_else(|| Error::internal("the log is read before its end is known"))?;
        let control = &self.environment.context.control;
        let files = Files::list(&mut self.client)?;
        let login = self.driver.login.clone();
        let helper = Arc::new(Helper { login, control: Arc::clone(control), client: Mutex::default() });
        transactions::read(&self.listed, tables, &files, end, &helper, capture)
    }
}

impl Subscription for Binlog {
    fn acknowledge(&mut self, positions: &[&Value]) -> Result<u64> {
        let files = Files::list(&mut self.client)?;
        let mut most = 0;
        for position in positions {
            most = most.max(files.bytes_after(&Position::deserialize(*position).map_err(Error::internal)?.place));
        }
        Ok(most)
    }
}
