//! A job of one table, while inputs are read into it or shown from it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::job::{Checkpoint, Endpoint, IncrementMode, Job, LinkRef, Mode, Settings, Side, Table};
use crate::repository::JobContent;

#[derive(Clone, PartialEq)]
pub(super) struct Editor {
    /// Without its table.
    pub job: Job,
    /// Its `incremental` is explicit, so that it does not change with the mode.
    pub table: Table,
    /// The checkpoint's value for the table.
    pub watermark: Option<String>,
    original: Table,
}

impl Editor {
    pub fn new(content: &JobContent) -> Self {
        let mut job = content.job.clone();
        let original = std::mem::take(&mut job.tables).into_iter().next().unwrap_or_default();
        let mut table = original.clone();
        table.incremental.get_or_insert(IncrementMode::default_for(job.mode_of(&original)));
        let watermark = content.checkpoint.watermark(&table.name).map(str::to_owned);
        Self { job, table, watermark, original }
    }

    pub fn blank() -> Self {
        Self::new(&JobContent::default())
    }

    /// `are_tables` tells for the source and the target whether their names are those of tables.
    pub fn finish(self, are_tables: [bool; 2]) -> (Job, Checkpoint) {
        let Self { mut job, mut table, watermark, original } = self;
        let names = |table: &Table| (Side::BOTH.map(|side| table.name_at(side).to_owned()), table.query.is_some());
        if names(&table) != names(&original) {
            table.take_natural_name(are_tables);
        }
        let is_default = table.incremental == Some(IncrementMode::default_for(job.mode_of(&table)));
        let has_column = table.watermark.is_some() && are_tables[0];
        if !has_column || (is_default && original.incremental.is_none()) {
            table.incremental = None;
        }
        let checkpoint = Checkpoint::of(&table.name, watermark);
        job.tables = vec![table];
        (job, checkpoint)
    }

    /// Forgets all of one end, for a link of another connector.
    pub fn clear(&mut self, side: Side) {
        *self.job.endpoint_mut(side) = Endpoint::default();
        let table = std::mem::take(&mut self.table);
        if side == Side::Source {
            let Table { name, to, mode, key, onto, java_types, target, .. } = table;
            let incremental = Some(IncrementMode::Append);
            self.table = Table { name, to, mode, key, onto, java_types, target, incremental, ..Table::default() };
            self.watermark = None;
        } else {
            self.table =
                Table { to: None, mode: None, key: Vec::new(), onto: None, target: Settings::default(), ..table };
        }
    }

    pub fn set_link(&mut self, side: Side, id: i64) {
        self.job.endpoint_mut(side).link = Some(LinkRef::Id(id));
    }

    /// The table's name, or the folder's path. `None` if it has none yet.
    pub fn name(&self, side: Side) -> Option<String> {
        let name = self.table.name_at(side);
        if name.is_empty() { None } else { Some(self.job.endpoint(side).folder(name)) }
    }

    pub fn set_name(&mut self, side: Side, name: &str) {
        if self.name(side).as_deref() != Some(name) {
            self.job.endpoint_mut(side).url = None;
            self.table.set_name_at(side, Some(name.to_owned()));
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        self.job.mode_of(&self.table)
    }

    /// No mode that an input can ask for has a key.
    pub fn set_mode(&mut self, mode: Mode) {
        if self.mode() != Some(mode) {
            self.table.mode = Some(mode);
            self.table.key.clear();
            self.table.onto = None;
        }
    }

    /// The settings of one end's connector.
    pub fn settings<T: DeserializeOwned + Default>(&self, side: Side) -> T {
        self.job.endpoint(side).settings.overridden_by(self.table.settings(side)).parse().unwrap_or_default()
    }

    /// Leaves the settings as they were written, unless `change` changes them.
    pub fn change_settings<T>(&mut self, side: Side, change: impl FnOnce(&mut T))
    where
        T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
    {
        let before: T = self.settings(side);
        let mut after = before.clone();
        change(&mut after);
        if after == before {
            return;
        }
        self.job.endpoint_mut(side).settings = Settings::of(&after);
        match side {
            Side::Source => self.table.source = Settings::default(),
            Side::Target => self.table.target = Settings::default(),
        }
    }
}
