//! Two or three runs compete for one folder. At any call, each can crash, lose a reply, or pause while others go on.
//!
//! In the end the folder must hold what the runs that have committed give in some order, and nothing else.

mod store;
mod turns;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use self::store::{Client, Fault, Store};
use self::turns::Turns;
use super::deletions::needs_unique_names;
use super::lock::list_whole;
use super::markers::Kind;
use super::stage::{Identity, Move, SUCCESS_MARKER, Stage};
use super::staged_run::{StagedRun, remove_leftovers, settle_own};
use crate::data::control::{Control, lock};
use crate::data::error::Result;
use crate::data::journal::Phase;
use crate::storage::{Entry, FileSystem, join};

const TARGET: &str = "/lake/t";
const LONGEST_PAUSE_MS: i64 = 900_000;
/// Short of any lease, past the lock's, and past the stage's.
const PAUSES_MS: [i64; 6] = [0, 0, 2_000, 120_000, 120_000, LONGEST_PAUSE_MS];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
/// A row is a letter.
const OLD_ROWS: [u8; 2] = *b"xy";
/// Each row gets a file, so that one run deletes a name that another uses.
const NEW_ROWS: [&[u8]; 3] = [b"a", b"cd", b"ef"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Append,
    Replace,
    Merge,
}

struct World {
    store: Arc<Mutex<Store>>,
    has_renames: bool,
    has_lock: bool,
    old_rows: Vec<u8>,
    /// One for each run.
    modes: Vec<Mode>,
    /// Something happens at one call in so many.
    calls_per_event: usize,
    random: Mutex<fastrand::Rng>,
    turns: Turns,
    journals: Mutex<[Option<(Phase, Stage)>; 3]>,
    /// What readers have taken for the whole folder.
    seen: Mutex<Vec<Vec<u8>>>,
}

/// A run that would have to wait fails instead.
fn impatient() -> Control {
    let control = Control::default();
    control.stop();
    control
}

fn data(entries: Vec<Entry>) -> Vec<Entry> {
    entries.into_iter().filter(|entry| !entry.is_hidden()).collect()
}

fn rows_of(files: &dyn FileSystem, entries: &[Entry]) -> Result<Vec<u8>> {
    let mut rows = Vec::new();
    for entry in entries {
        rows.extend(files.read(&join(TARGET, &entry.name))?);
    }
    rows.sort_unstable();
    Ok(rows)
}

impl World {
    fn new(seed: u64, has_lock: bool) -> Arc<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let has_renames = random.u8(..3) > 0;
        let old_rows = if random.u8(..4) > 0 { OLD_ROWS.to_vec() } else { Vec::new() };
        let modes: Vec<_> =
            (0..random.usize(2..=3)).map(|_| [Mode::Append, Mode::Replace, Mode::Merge][random.usize(..3)]).collect();
        let world = Self {
            store: Arc::new(Mutex::new(Store::new(has_renames))),
            has_renames,
            has_lock,
            old_rows,
            turns: Turns::new(modes.len(), random.fork()),
            modes,
            calls_per_event: [10, 20, 40][random.usize(..3)],
            random: Mutex::new(random),
            journals: Mutex::default(),
            seen: Mutex::default(),
        };
        let files = world.sound_client();
        files.make_folder(if world.old_rows.is_empty() { "/lake" } else { TARGET }).unwrap();
        for (number, row) in world.old_rows.iter().enumerate() {
            files.write(&join(TARGET, &format!("part-m-{number}")), &[*row]).unwrap();
        }
        Arc::new(world)
    }

    fn sound_client(&self) -> Arc<dyn FileSystem> {
        Arc::new(Client { store: Arc::clone(&self.store), hook: Box::new(|| None), sees_only: None })
    }

    /// A process of one run, whose calls all fail once it has crashed.
    fn process(self: &Arc<Self>, number: usize, own_stage: &Arc<Mutex<String>>) -> Arc<dyn FileSystem> {
        let world = Arc::clone(self);
        let is_dead = AtomicBool::new(false);
        let hook = Box::new(move || {
            if is_dead.load(SeqCst) {
                return Some(Fault::Refuse);
            }
            if world.below(world.calls_per_event) > 0 {
                return None;
            }
            match world.below(8) {
                0 => {
                    is_dead.store(true, SeqCst);
                    Some(Fault::Refuse)
                }
                1 => Some(Fault::LoseReply),
                _ => {
                    world.pause(number);
                    None
                }
            }
        });
        let sees_only = if self.has_lock { None } else { Some(Arc::clone(own_stage)) };
        Arc::new(Client { store: Arc::clone(&self.store), hook, sees_only })
    }

    fn below(&self, limit: usize) -> usize {
        lock(&self.random).usize(..limit)
    }

    fn pause(&self, number: usize) {
        lock(&self.store).now_ms += PAUSES_MS[self.below(PAUSES_MS.len())];
        self.read();
        self.turns.pause(number);
    }

    fn read(&self) {
        let files = self.sound_client();
        if let Ok(entries) = list_whole(files.as_ref(), TARGET, &impatient()) {
            lock(&self.seen).push(rows_of(files.as_ref(), &data(entries)).unwrap());
        }
    }

    /// One machine makes its run, and may recover in a new process while the others still work.
    fn machine(self: &Arc<Self>, number: usize) {
        let own_stage = Arc::default();
        self.run(number, self.process(number, &own_stage), &own_stage);
        self.pause(number);
        if self.below(2) == 0 {
            let _ = self.recover(number, &self.process(number, &own_stage));
        }
    }

    fn run(&self, number: usize, files: Arc<dyn FileSystem>, own_stage: &Mutex<String>) {
        let Ok(folder) = files.nearest_existing(TARGET) else { return };
        let mut run = StagedRun::inside(&files, folder);
        lock(own_stage).clone_from(&run.stage.folder);
        self.write_journal(number, Phase::Writing, &run.stage);
        // What fails here is left to the recovery at the end.
        if self.prepare(number, files.as_ref(), &mut run).is_err() {
            self.write_journal(number, Phase::Writing, &run.stage);
            let _ = run.remove();
            return;
        }
        self.write_journal(number, Phase::Committing, &run.stage);
        if run.commit().is_ok() {
            self.write_journal(number, Phase::Committed, &run.stage);
            let _ = run.remove();
        } else {
            drop(run);
            let _ = self.recover(number, &files);
        }
    }

    fn write_journal(&self, number: usize, phase: Phase, stage: &Stage) {
        lock(&self.journals)[number] = Some((phase, stage.clone()));
    }

    fn prepare(&self, number: usize, files: &dyn FileSystem, run: &mut StagedRun) -> Result<()> {
        let mode = self.modes[number];
        let mut names = Vec::new();
        run.open()?;
        files.make_folder(&run.stage.new_files())?;
        let is_tagged = mode == Mode::Append || (!self.has_renames && needs_unique_names(files, TARGET)?);
        let tag = if is_tagged { format!("-{number}") } else { String::new() };
        for (index, row) in NEW_ROWS[number].iter().enumerate() {
            names.push(format!("part-m-{index}{tag}"));
            files.write(&join(&run.stage.new_files(), &names[index]), &[*row])?;
        }
        if run.stage.parent() != TARGET {
            if !files.exists(TARGET)? {
                run.stage.publish = vec![Move::new(run.stage.new_files(), TARGET.to_owned())];
                return run.record();
            }
            run.move_into(TARGET)?;
        }
        run.lock(&impatient())?;
        let mut old = files.list(TARGET)?;
        old.retain(|entry| !entry.name.starts_with('.'));
        let stage = &mut run.stage;
        if mode == Mode::Merge {
            let name = format!("part-r-0{tag}");
            files.write(&join(&stage.new_files(), &name), &rows_of(files, &data(old.clone()))?)?;
            names.push(name);
        }
        if mode != Mode::Append {
            for (index, entry) in old.iter().enumerate() {
                let to = join(&stage.folder, &index.to_string());
                stage.retire.push(Move {
                    from: join(TARGET, &entry.name),
                    to,
                    identity: Identity::of(entry),
                    table: 0,
                });
            }
            files.write(&join(&stage.new_files(), SUCCESS_MARKER), b"")?;
            names.push(SUCCESS_MARKER.to_owned());
        }
        for name in names {
            let from = join(&stage.new_files(), &name);
            let identity = files.status(&from)?.as_ref().and_then(Identity::of);
            stage.publish.push(Move { from, to: join(TARGET, &name), identity, table: 0 });
        }
        if !self.has_renames {
            stage.arm(files)?;
        }
        run.record()
    }

    /// Whether the run has committed. `None` if that is unknown.
    fn recover(&self, number: usize, files: &Arc<dyn FileSystem>) -> Result<Option<bool>> {
        let Some((mut phase, stage)) = lock(&self.journals)[number].clone() else { return Ok(Some(false)) };
        if phase == Phase::Committing {
            let Some(outcome) = settle_own(files, &stage, &impatient())? else { return Ok(None) };
            phase = if outcome == Kind::Committed { Phase::Committed } else { Phase::Writing };
            self.write_journal(number, phase, &stage);
        }
        remove_leftovers(files, &stage, false)?;
        Ok(Some(phase == Phase::Committed))
    }

    /// The folder's rows before and after each run that has committed.
    fn states(&self, order: [usize; 3], has_committed: &[bool; 3]) -> Vec<Vec<u8>> {
        let mut states = vec![self.old_rows.clone()];
        for number in order.into_iter().filter(|number| has_committed[*number]) {
            let mut rows = NEW_ROWS[number].to_vec();
            if self.modes[number] != Mode::Replace {
                rows.extend(states.last().unwrap());
            }
            rows.sort_unstable();
            states.push(rows);
        }
        states
    }
}

/// Gives the number of runs that have committed, or what is wrong.
fn simulate(seed: u64, has_lock: bool) -> Result<usize, String> {
    let world = World::new(seed, has_lock);
    let mut random = fastrand::Rng::with_seed(!seed);
    thread::scope(|scope| {
        for number in 0..world.modes.len() {
            let world = &world;
            scope.spawn(move || world.turns.take(number, || world.machine(number)));
        }
    });
    lock(&world.store).now_ms += LONGEST_PAUSE_MS;
    let files = world.sound_client();
    let mut has_committed = [false; 3];
    for number in ORDERS[random.usize(..ORDERS.len())] {
        let outcome = world.recover(number, &files).map_err(|error| error.to_string())?;
        has_committed[number] = outcome.ok_or_else(|| format!("the outcome of run {number} is unknown"))?;
    }
    let rows = rows_of(files.as_ref(), &data(files.list(TARGET).unwrap())).unwrap();
    let seen = lock(&world.seen);
    let explains = |states: Vec<Vec<u8>>| states.last() == Some(&rows) && seen.iter().all(|it| states.contains(it));
    if !ORDERS.into_iter().any(|order| explains(world.states(order, &has_committed))) {
        let rows = String::from_utf8_lossy(&rows);
        return Err(format!("the rows are {rows} after {:?} of which {has_committed:?} committed", world.modes));
    }
    // The next runs in these folders remove what no journal leads to.
    for folder in ["/lake", TARGET] {
        if files.exists(folder).unwrap() {
            let mut run = StagedRun::inside(&files, folder);
            run.open().and_then(|()| run.lock(&impatient())).and_then(|()| run.remove()).unwrap();
        }
    }
    if rows != rows_of(files.as_ref(), &data(files.list(TARGET).unwrap())).unwrap() {
        return Err("removing the leftovers has changed the rows".to_owned());
    }
    let mut left = lock(&world.store).paths_from("/lake");
    left.retain(|path| path.contains("/.") && !path.ends_with(".committed") && !path.ends_with(".undone"));
    if !left.is_empty() {
        return Err(format!("left behind: {left:?}"));
    }
    Ok(has_committed.into_iter().filter(|has| *has).count())
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LADLE_TEST_LOCK_SEEDS").map_or(500, |count| count.parse().unwrap())
}

#[test]
fn the_folder_holds_the_committed_runs_in_some_order() {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let commits = AtomicUsize::new(0);
    let faults = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for first in 0..threads {
            let (commits, faults) = (&commits, &faults);
            scope.spawn(move || {
                for seed in seeds().skip(first).step_by(threads) {
                    match simulate(seed, true) {
                        Ok(count) => _ = commits.fetch_add(count, SeqCst),
                        Err(fault) => lock(faults).push(format!("seed {seed}: {fault}")),
                    }
                }
            });
        }
    });
    let commits = commits.into_inner();
    let faults = lock(&faults);
    assert!(faults.is_empty(), "{} seeds fail:\n{}", faults.len(), faults[..faults.len().min(20)].join("\n"));
    assert!(commits > seeds().count() / 2, "only {commits} runs have committed");
}

#[test]
fn without_the_lock_rows_are_lost_or_mixed() {
    assert!(seeds().any(|seed| simulate(seed, false).is_err_and(|fault| fault.starts_with("the rows are"))));
}
