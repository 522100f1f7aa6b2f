//! The tables of a job in one catalog, or in folders side by side.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use super::catalog::{self, Catalog};
use super::commit;
use super::config::IcebergSinkSpec;
use super::destination::{Destination, Origin};
use super::files::Files;
use super::key_bounds::KeyBounds;
use super::load::{TableLoad, TableRun};
use super::merge::{DeletedRows, Keys};
use super::{notes, recovery};
use crate::connectors::joint::{Holding, JointLoad, JointRun, JointTable, StagedTable, TableError};
use crate::connectors::merging::{Deleted, MergeResult, MergeTargets};
use crate::connectors::shared::key_sink::{self, KeyTarget};
use crate::connectors::shared::replaced_rows::KeySearch;
use crate::connectors::{Description, Environment, Load, LoadStart, Receipt, Sink, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums};
use crate::data::schema::Column;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::data::target::Target;
use crate::formats::iceberg::cells;
use crate::formats::iceberg::storing::FieldStoring;
use crate::job::Mode;
use crate::storage::side_by_side;

/// With a commit every few seconds, a few rows would have most files written again, and days of snapshots would pile up.
const OF_A_FOLLOWING_TABLE: [(&str, &str); 3] = [
    ("write.merge.mode", "merge-on-read"),
    ("history.expire.max-snapshot-age-ms", "600000"),
    ("history.expire.min-snapshots-to-keep", "100"),
];

struct Member {
    destination: Arc<Destination>,
    maker: String,
    is_merged: bool,
    replaces: bool,
    environment: Environment,
    /// Set once it is planned.
    run: Option<Arc<TableRun>>,
    staged: Mutex<Option<StagedTable>>,
}

struct IcebergLoad {
    catalog: Arc<dyn Catalog>,
    members: Vec<Member>,
    control: Arc<Control>,
    is_dry: bool,
    is_prepared: bool,
}

pub fn join_tables(tables: &[JointTable<IcebergSinkSpec>], run: &JointRun) -> Result<Box<dyn JointLoad>, TableError> {
    let files = Files::new(&tables[0].environment.options.hadoop, run.context);
    let catalog = catalog::connect(&tables[0].spec.table, &files)?;
    let mut names = HashSet::new();
    if let Some(index) = tables.iter().position(|it| !names.insert((&it.spec.table.namespace, &it.spec.table.name))) {
        let error = Error::invalid("another table of the job goes to the same Iceberg table");
        return Err(TableError::of(index)(error.hint("Give it another name with {to}")));
    }
    let id = Uuid::new_v4();
    let connect = |table: &JointTable<IcebergSinkSpec>| {
        if table.spec.options.keep_other_partitions {
            return Err(
                Error::invalid("a job file replaces whole tables").hint("Leave out {target.keep_other_partitions}")
            );
        }
        let origin = match (table.source.has_ordered_rows, table.is_merged) {
            (true, _) => Origin::Ordered,
            (false, true) => Origin::Merged,
            (false, false) => Origin::Unordered,
        };
        let mut destination = Destination::connect(table.spec, None, origin, &catalog, &files, id)?;
        if table.follows_log && destination.base.is_none() {
            for (name, value) in OF_A_FOLLOWING_TABLE {
                destination.spec.options.table_properties.0.entry(name.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        if !run.is_dry {
            destination.catch_up()?;
        }
        Ok(destination)
    };
    let connected = side_by_side(tables, |table| Ok(connect(table)))?;
    let mut members = Vec::new();
    for (index, (table, destination)) in tables.iter().zip(connected).enumerate() {
        members.push(Member {
            destination: destination.map_err(TableError::of(index))?.into(),
            maker: run.maker_of(&table.source),
            is_merged: table.is_merged,
            replaces: matches!(table.spec.mode, Mode::Create | Mode::Fill | Mode::Replace),
            environment: table.environment.clone(),
            run: None,
            staged: Mutex::default(),
        });
    }
    let control = Arc::clone(&run.context.control);
    Ok(Box::new(IcebergLoad { catalog, members, control, is_dry: run.is_dry, is_prepared: false }))
}

impl IcebergLoad {
    fn run(&self, table: usize) -> Result<&Arc<TableRun>> {
        self.members[table].run.as_ref().ok_or_else(|| Error::internal("a table is loaded before it is planned"))
    }

    fn runs(&self) -> impl Iterator<Item = &Arc<TableRun>> {
        self.members.iter().filter_map(|member| member.run.as_ref())
    }
}

impl Member {
    fn prepare(&self) -> Result<()> {
        let Some(StagedTable { mut load, receipts, .. }) = lock(&self.staged).take() else { return Ok(()) };
        load.prepare(&receipts)?;
        if let Some(run) = self.run.as_ref().filter(|_| self.is_merged && self.replaces) {
            run.merge_result
                .get_or_init(|| MergeResult { rows: receipts.iter().map(Receipt::rows).sum(), deleted: None });
        }
        Ok(())
    }

    /// It takes as much memory as its writers did.
    fn searches_keys(&self) -> bool {
        !self.replaces && self.destination.spec.mode == Mode::Upsert
    }
}

impl JointLoad for IcebergLoad {
    fn checkpoint(&self, table: usize, stream: &Stream) -> Result<Option<TableCheckpoint>> {
        let destination = &self.members[table].destination;
        let Some(base) = &destination.base else { return Ok(None) };
        notes::checkpoint(base, destination.source_id(stream), &destination.files)
    }

    fn all_checkpoints(&self, table: usize) -> Result<Vec<TableCheckpoint>> {
        self.members[table].destination.base.as_deref().map_or(Ok(Vec::new()), notes::all_checkpoints)
    }

    fn holding(&self, table: usize, counts_rows: bool) -> Result<Holding> {
        let Member { destination, maker, .. } = &self.members[table];
        Ok(Holding {
            exists: destination.base.is_some(),
            has_rows: destination.has_rows,
            rows: if counts_rows { Some(destination.count_rows()?) } else { None },
            is_own: destination.is_made_by(maker),
        })
    }

    fn has_other_masks(&self, table: usize) -> Result<bool> {
        let Member { destination, environment, .. } = &self.members[table];
        let last = destination.last_load.as_ref().filter(|_| destination.has_rows);
        Ok(last.is_some_and(|last| last.note.masks != environment.codec_context.masks.fingerprint()))
    }

    fn time_zone_of_rows(&self, table: usize, _arriving: &Description) -> Result<Option<String>> {
        Ok(self.members[table].destination.last_load.as_ref().and_then(|last| last.note.time_zone.clone()))
    }

    fn sized_types(&self, table: usize) -> Result<Option<Vec<Column>>> {
        let Member { destination, replaces, environment, .. } = &self.members[table];
        destination.sized_types(*replaces, &environment.options).map(Some)
    }

    fn plan(&mut self, tables: &[&Description]) -> Result<(), TableError> {
        for (index, (member, arriving)) in self.members.iter_mut().zip(tables).enumerate() {
            let Member { destination, replaces, environment, .. } = member;
            let planned = destination.plan(&arriving.columns, *replaces, self.is_dry, environment);
            let mut run = TableRun::new(Arc::clone(destination), planned.map_err(TableError::of(index))?, *replaces);
            run.maker = Some(member.maker.clone());
            run.has_local_times = arriving.has_local_times;
            member.run = Some(run.into());
        }
        Ok(())
    }

    fn alterations(&self, table: usize) -> Result<Vec<String>> {
        Ok(self.run(table)?.planned.alterations.clone())
    }

    /// Each table makes its folders when its first rows come.
    fn open(&mut self) -> Result<(), TableError> {
        Ok(())
    }

    fn order(&self) -> Option<Vec<usize>> {
        None
    }

    fn sink(&self, table: usize, environment: &Environment) -> Result<Box<dyn Sink>> {
        Ok(Box::new(MemberSink { run: Arc::clone(self.run(table)?), environment: environment.clone() }))
    }

    fn add(&self, table: usize, load: StagedTable) -> Result<()> {
        *lock(&self.members[table].staged) = Some(load);
        Ok(())
    }

    fn prepare_tables(&mut self) -> Result<(), TableError> {
        let unless_searching = |member: &Member| Ok(if member.searches_keys() { None } else { Some(member.prepare()) });
        for (index, prepared) in side_by_side(&self.members, unless_searching)?.into_iter().enumerate() {
            prepared.unwrap_or_else(|| self.members[index].prepare()).map_err(TableError::of(index))?;
        }
        // Where tables commit one by one, a conflict must show before the first of them does.
        let all = Vec::from_iter(self.runs().filter_map(|run| run.pending.get()));
        if all.len() > 1 {
            side_by_side(&all, |pending| pending.check(self.catalog.as_ref()))?;
        }
        self.is_prepared = true;
        Ok(())
    }
}

impl MergeTargets for IcebergLoad {
    fn is_written_alike(&self, table: usize, columns: &[Column]) -> Result<bool> {
        let Member { destination, is_merged, environment, .. } = &self.members[table];
        let Some((base, last)) = destination.base.as_ref().zip(destination.last_load.as_ref()) else {
            return Ok(false);
        };
        // What cannot be followed shows again when the table is planned, unless all its rows are replaced.
        let Ok(evolution) = destination.evolve(base, columns, false, &environment.options) else { return Ok(false) };
        let has_these_columns = evolution.alterations.is_empty()
            && last.note.filled == BTreeSet::from_iter(evolution.filling.into_values());
        Ok(has_these_columns && (!is_merged || (last.is_untouched && !self.has_other_masks(table)?)))
    }

    fn replaces_by_all_rows(&mut self, table: usize) -> bool {
        self.members[table].replaces = true;
        true
    }

    fn key_sums(&self, table: usize, _key: &[Column], ranges: &KeyRanges) -> Result<Option<KeySums>> {
        let run = self.run(table)?;
        let sums = Keys::of(&run.planned, &self.control)?.sums(ranges)?;
        let old_rows = sums.iter().flatten().map(|(_, sum)| sum.rows).sum();
        *lock(&run.deleted) = Some(DeletedRows { old_rows, ..DeletedRows::default() });
        Ok(sums)
    }

    fn key_sink(
        &self,
        table: usize,
        key: &[Column],
        deleted: &Deleted,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let run = Arc::clone(self.run(table)?);
        let control = Arc::clone(&environment.context.control);
        let keys = Keys::of(&run.planned, &control)?;
        let storing = |(column, field)| FieldStoring::new(column, field, &environment.codec_context);
        let storings = key.iter().zip(&keys.fields).map(storing).collect::<Result<_>>()?;
        let bounds = Mutex::new(match deleted {
            Deleted::Unlisted(suspects) => KeyBounds::of_suspects(suspects),
            Deleted::Listed => KeyBounds::default(),
        });
        Ok(key_sink::of(SourceKeys { run, keys, storings, deleted: deleted.clone(), bounds, control }, deleted))
    }

    fn delete_rows(&self, _table: usize, mut keys: Box<dyn Load>, receipts: &[Receipt]) -> Result<()> {
        keys.prepare(receipts)
    }

    fn merge_result(&self, table: usize) -> Option<MergeResult> {
        self.members[table].run.as_ref()?.merge_result.get().copied()
    }
}

impl Load for IcebergLoad {
    fn recovery_record(&self) -> serde_json::Value {
        let may_have_files = |run: &&Arc<TableRun>| !self.is_prepared || run.pending.get().is_some();
        recovery::record_of(self.runs().filter(may_have_files).map(|run| run.record()).collect())
    }

    fn writer(&self, _part: usize) -> Result<Box<dyn Writer + '_>> {
        Err(Error::internal("each table has its own writers"))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        self.prepare_tables().map_err(|failed| failed.error)
    }

    fn commit(&mut self) -> Result<()> {
        commit::commit_run(self.catalog.as_ref(), &Vec::from_iter(self.runs().filter_map(|run| run.pending.get())))
    }

    fn abort(&mut self) -> Result<()> {
        side_by_side(&Vec::from_iter(self.runs()), |run| run.discard()).map(drop)
    }

    /// A compaction takes as much memory as a writer, so they go one at a time.
    fn tidy(&mut self) -> Result<()> {
        self.runs().try_for_each(|run| run.tidy())
    }
}

struct MemberSink {
    run: Arc<TableRun>,
    environment: Environment,
}

impl Sink for MemberSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        self.run.planned.layout.mapper(columns, &self.environment.codec_context).map(drop)
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        Ok(Box::new(TableLoad::new(self.run, start.columns, &self.environment)?))
    }

    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Err(Error::internal("a job's table is not scanned"))
    }
}

/// Takes keys from the source, and finds the table's rows that are deleted.
struct SourceKeys {
    run: Arc<TableRun>,
    keys: Keys,
    storings: Vec<FieldStoring>,
    deleted: Deleted,
    /// Where the first column of a deleted row's key may lie.
    bounds: Mutex<KeyBounds>,
    control: Arc<Control>,
}

impl KeyTarget for SourceKeys {
    fn remember(&self, batch: &Batch, search: &mut KeySearch) -> Result<()> {
        let stored = |(storing, array): (&FieldStoring, &_)| {
            storing.apply(&Batch { arrays: vec![Arc::clone(array)], ..batch.clone() })
        };
        let arrays = self.storings.iter().zip(&batch.arrays).map(stored).collect::<Result<Vec<_>>>()?;
        if matches!(self.deleted, Deleted::Listed) {
            self.keys.widen(&mut lock(&self.bounds), &arrays[0])?;
        }
        cells::each_key(&arrays, |_, key| search.add(0, key, true))
    }

    fn find_deleted(&self, search: KeySearch) -> Result<()> {
        let bounds = std::mem::take(&mut *lock(&self.bounds)).sorted();
        let removals = self.keys.find_deleted(search, &self.deleted.suspects(), &bounds, &self.control)?;
        *lock(&self.run.deleted) = Some(DeletedRows { old_rows: self.keys.count_rows()?, removals });
        Ok(())
    }
}
