//! Three runs compete for one folder. At seeded calls each crashes, loses a reply, or pauses while the next one runs.
//!
//! In the end the folder must hold what the runs that have committed give in some order, and nothing else.

mod store;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use self::store::{Client, Fault, Hook, Store};
use super::lock::list_whole;
use super::markers::Kind;
use super::stage::{Identity, Move, Stage};
use super::staged_run::{StagedRun, remove_leftovers, settle_own};
use crate::data::control::{Control, lock};
use crate::data::error::Result;
use crate::data::journal::Phase;
use crate::storage::{Entry, FileSystem, join};

const TARGET: &str = "/lake/t";
/// Short of any lease, past the lock's, and past the stage's.
const PAUSES_MS: [i64; 3] = [2_000, 120_000, 900_000];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
/// A row is a letter.
const OLD_ROWS: [u8; 2] = *b"xy";
const NEW_ROWS: [[u8; 2]; 3] = [*b"ab", *b"cd", *b"ef"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Append,
    Replace,
    Merge,
}

#[derive(Debug, Clone, Copy)]
enum Event {
    Crash,
    LostReply,
    Pause(i64),
}

struct World {
    store: Arc<Mutex<Store>>,
    has_renames: bool,
    has_lock: bool,
    old_rows: Vec<u8>,
    modes: [Mode; 3],
    /// For each run, the numbers of the calls at which something happens.
    events: [Vec<(usize, Event)>; 3],
    started: AtomicUsize,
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
        let modes = [(); 3].map(|()| [Mode::Append, Mode::Replace, Mode::Merge][random.usize(..3)]);
        let mut event = || {
            let pause = Event::Pause(PAUSES_MS[random.usize(..3)]);
            (random.usize(..90), [Event::Crash, Event::LostReply, pause, pause][random.usize(..4)])
        };
        let events = [(); 3].map(|()| vec![event(), event(), event()]);
        let world = Self {
            store: Arc::new(Mutex::new(Store::new(has_renames))),
            has_renames,
            has_lock,
            old_rows,
            modes,
            events,
            started: AtomicUsize::new(0),
            journals: Mutex::default(),
            seen: Mutex::default(),
        };
        let files = world.sound_client();
        files.make_folder(if world.old_rows.is_empty() { "/lake" } else { TARGET }).unwrap();
        for (number, row) in world.old_rows.iter().enumerate() {
            files.write(&join(TARGET, &format!("part-{number}")), &[*row]).unwrap();
        }
        Arc::new(world)
    }

    fn sound_client(&self) -> Arc<dyn FileSystem> {
        Arc::new(Client { store: Arc::clone(&self.store), hook: Box::new(|_| None), sees_only: None })
    }

    fn hook(self: &Arc<Self>, number: usize) -> Hook {
        let world = Arc::clone(self);
        let calls = Mutex::new(0);
        let is_dead = AtomicBool::new(false);
        Box::new(move |call| {
            // A pause holds all threads of a process.
            let mut calls = lock(&calls);
            *calls += 1;
            match world.events[number].iter().find(|(at, _)| *at == *calls).map(|(_, event)| *event) {
                _ if is_dead.load(SeqCst) => return Some(Fault::Refuse),
                Some(Event::Crash) => {
                    is_dead.store(true, SeqCst);
                    return Some(Fault::Refuse);
                }
                Some(Event::LostReply) => return Some(Fault::LoseReply),
                // The manual names this limit: S3 cannot refuse a deletion that a paused run has already decided on.
                Some(Event::Pause(_)) if !world.has_renames && call == "remove" => {}
                Some(Event::Pause(length_ms)) => {
                    lock(&world.store).now_ms += length_ms;
                    world.read();
                    world.start_next();
                }
                None => {}
            }
            None
        })
    }

    fn read(&self) {
        let files = self.sound_client();
        if let Ok(entries) = list_whole(files.as_ref(), TARGET, &impatient()) {
            lock(&self.seen).push(rows_of(files.as_ref(), &data(entries)).unwrap());
        }
    }

    fn start_next(self: &Arc<Self>) {
        let number = self.started.fetch_add(1, SeqCst);
        if number >= self.modes.len() {
            return;
        }
        let own_stage = Arc::new(Mutex::new(String::new()));
        let sees_only = if self.has_lock { None } else { Some(Arc::clone(&own_stage)) };
        let files: Arc<dyn FileSystem> =
            Arc::new(Client { store: Arc::clone(&self.store), hook: self.hook(number), sees_only });
        let Ok(folder) = files.nearest_existing(TARGET) else { return };
        let mut run = StagedRun::inside(&files, folder);
        lock(&own_stage).clone_from(&run.stage.folder);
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
        for (index, row) in NEW_ROWS[number].iter().enumerate() {
            names.push(if mode == Mode::Append { format!("part-{number}-{index}") } else { format!("part-{index}") });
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
        let old = data(files.list(TARGET)?);
        let stage = &mut run.stage;
        if mode == Mode::Merge {
            names.push("part-merged".to_owned());
            files.write(&join(&stage.new_files(), "part-merged"), &rows_of(files, &old)?)?;
        }
        if mode != Mode::Append {
            for (index, entry) in old.iter().enumerate() {
                let to = join(&stage.folder, &index.to_string());
                stage.retire.push(Move { from: join(TARGET, &entry.name), to, identity: Identity::of(entry) });
            }
        }
        for name in names {
            let from = join(&stage.new_files(), &name);
            let identity = files.status(&from)?.as_ref().and_then(Identity::of);
            stage.publish.push(Move { from, to: join(TARGET, &name), identity });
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
    while world.started.load(SeqCst) < world.modes.len() {
        world.start_next();
        world.read();
        lock(&world.store).now_ms += PAUSES_MS[random.usize(..3)];
    }
    lock(&world.store).now_ms += PAUSES_MS[2];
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
    let mut commits = 0;
    let mut faults = Vec::new();
    for seed in seeds() {
        match simulate(seed, true) {
            Ok(count) => commits += count,
            Err(fault) => faults.push(format!("seed {seed}: {fault}")),
        }
    }
    assert!(faults.is_empty(), "{} seeds fail:\n{}", faults.len(), faults[..faults.len().min(20)].join("\n"));
    assert!(commits > seeds().count() / 2, "only {commits} runs have committed");
}

#[test]
fn without_the_lock_rows_are_lost_or_mixed() {
    assert!(seeds().any(|seed| simulate(seed, false).is_err_and(|fault| fault.starts_with("the rows are"))));
}
