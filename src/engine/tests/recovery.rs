//! Recovery after the process has died.

use super::*;
use crate::data::journal::JOURNAL_VERSION;

/// Checks that the target has all rows or none, as recovery says, and that nothing else is left.
fn expect_settled(scene: &Scene, what: &str) -> Recovered {
    let recovered = scene.recover().unwrap();
    match &recovered {
        Recovered::Committed(totals) => assert!(totals.rows == 8 && scene.memory.target() == ALL_IDS, "{what}"),
        Recovered::RolledBack => assert!(scene.memory.target().is_empty(), "{what}"),
        Recovered::Unknown(reason) => panic!("{what}: {reason}"),
    }
    assert!(!scene.memory.has_staged_data(), "{what}");
    assert_eq!(scene.recover().unwrap(), recovered, "{what}: a second recovery gives another answer");
    recovered
}

fn crashed(step: Step, call: usize, crash: Fault) -> Scene {
    let scene = Scene::new();
    scene.memory.inject_at(step, call, crash);
    // What a dead process would have reported does not count.
    let _outcome = scene.run();
    scene
}

#[test]
fn after_a_crash_at_any_call_the_target_has_all_rows_or_none() {
    let clean = Scene::new();
    clean.succeeds();
    let calls = clean.memory.calls();
    let commit = calls.iter().position(|step| *step == Step::Commit).unwrap();
    for (index, step) in calls.iter().enumerate() {
        let call = calls[..=index].iter().filter(|other| *other == step).count();
        for (crash, has_committed) in [(Fault::Crash, index > commit), (Fault::CrashAfter, index >= commit)] {
            let what = format!("call {call} of {step:?}");
            let recovered = expect_settled(&crashed(*step, call, crash), &what);
            assert_eq!(recovered != Recovered::RolledBack, has_committed, "{what}");
        }
    }
}

#[test]
fn recovery_that_fails_or_dies_can_be_repeated() {
    for (crash, outcome) in [(Fault::Crash, Phase::Writing), (Fault::CrashAfter, Phase::Committed)] {
        for step in [Step::Recover, Step::Journal(outcome)] {
            for fault in [transient(), lost_reply(), Fault::Crash, Fault::CrashAfter, Fault::Panic] {
                let scene = crashed(Step::Commit, 1, crash.clone());
                scene.memory.inject(step, fault);
                assert!(scene.recover().is_err());
                expect_settled(&scene, &format!("{step:?}"));
                assert_eq!(scene.phase(), Some(outcome));
            }
        }
    }
}

#[test]
fn a_target_that_cannot_tell_leaves_the_journal_as_it_is() {
    let scene = crashed(Step::Commit, 1, Fault::CrashAfter);
    scene.memory.inject(Step::Recover, unknown());
    assert!(matches!(scene.recover(), Ok(Recovered::Unknown(_))));
    assert_eq!(scene.phase(), Some(Phase::Committing));
}

#[test]
fn the_journal_of_a_newer_release_is_not_touched() {
    let scene = crashed(Step::Commit, 1, Fault::Crash);
    lock(&scene.entry).as_mut().unwrap().version = JOURNAL_VERSION + 1;
    assert!(scene.recover().unwrap_err().message().contains("newer Ladle"));
    assert!(scene.memory.has_staged_data());
}
