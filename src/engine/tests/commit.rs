//! Commit and abort, while the process lives.

use super::*;

const COMMITTING: Step = Step::Journal(Phase::Committing);
const COMMITTED: Step = Step::Journal(Phase::Committed);

fn is_committed(recovered: Result<Recovered>) -> bool {
    matches!(recovered, Ok(Recovered::Committed(totals)) if totals.rows == 8)
}

#[test]
fn the_journal_announces_each_step() {
    let scene = Scene::new();
    scene.succeeds();
    let calls = scene.memory.calls();
    assert_eq!(calls[5..9], [Step::Begin, Step::Journal(Phase::Writing), Step::Read, Step::OpenWriter]);
    assert!(calls.ends_with(&[Step::Finish, Step::Prepare, COMMITTING, Step::Commit, COMMITTED, Step::Tidy]));
}

#[test]
fn without_a_journal_a_lost_reply_is_still_settled() {
    let scene = Scene::with([(Step::Commit, lost_reply())]);
    crate::engine::plan(&scene.spec, &scene.context).unwrap().run(None).unwrap();
    assert_eq!(scene.memory.target(), ALL_IDS);
    assert_eq!(scene.phase(), None);
}

#[test]
fn a_stop_during_the_commit_comes_too_late() {
    for step in [COMMITTING, Step::Commit, COMMITTED, Step::Tidy] {
        let scene = Scene::new();
        scene.memory.inject(step, Fault::Stop(scene.context.control.clone()));
        scene.succeeds();
    }
}

#[test]
fn a_commit_whose_reply_is_lost_succeeds_and_is_not_repeated() {
    let scene = Scene::with([(Step::Commit, lost_reply()), (Step::Recover, transient())]);
    scene.succeeds();
    assert_eq!([Step::Commit, Step::Recover].map(|step| scene.memory.calls_of(step)), [1, 2]);
}

#[test]
fn a_commit_that_had_no_effect_fails_or_is_retried() {
    assert_eq!(Scene::with([(Step::Commit, lasting("no"))]).fails_cleanly().message(), "no");
    let scene = Scene::with([(Step::Commit, transient())]);
    scene.succeeds();
    assert_eq!([Step::Commit, Step::Abort].map(|step| scene.memory.calls_of(step)), [2, 0]);
}

#[test]
fn a_commit_in_doubt_is_never_retried_and_is_left_to_recovery() {
    for (commit, has_committed) in [(lost_reply(), true), (transient(), false)] {
        for answers in [vec![unknown()], vec![lasting("no access")], vec![transient(); 3]] {
            let scene = Scene::with(answers.into_iter().map(|answer| (Step::Recover, answer)));
            scene.memory.inject(Step::Commit, commit.clone());
            assert!(scene.needs_recovery().message().contains("Whether the rows were committed is unknown"));
            assert_eq!(scene.memory.calls_of(Step::Commit), 1);
            assert_eq!(scene.phase(), Some(Phase::Committing));
            assert_eq!(is_committed(scene.recover()), has_committed);
            assert_eq!(scene.memory.target().len(), if has_committed { 8 } else { 0 });
        }
    }
}

#[test]
fn a_panic_in_the_commit_or_after_it_leaves_the_journal_for_recovery() {
    for (step, has_committed) in [(COMMITTING, false), (Step::Commit, false), (COMMITTED, true), (Step::Tidy, true)] {
        let scene = Scene::with([(step, Fault::Panic)]);
        scene.needs_recovery();
        assert_eq!(is_committed(scene.recover()), has_committed, "{step:?}");
        assert!(!scene.memory.has_staged_data());
    }
}

#[test]
fn if_the_journal_cannot_announce_the_commit_the_load_is_undone() {
    for fault in [lasting("the disk is full"), Fault::LoseReply(Error::storage("the disk is full"))] {
        let scene = Scene::with([(COMMITTING, fault)]);
        assert_eq!(scene.fails_cleanly().message(), "the disk is full");
        assert_eq!(scene.phase(), Some(Phase::Writing));
        assert_eq!(scene.memory.calls_of(Step::Commit), 0);
    }
}

#[test]
fn if_the_journal_cannot_take_that_back_either_the_load_is_left_untouched() {
    let scene = Scene::with([(COMMITTING, lost_reply())]);
    scene.memory.inject_at(Step::Journal(Phase::Writing), 2, lasting("the disk is full"));
    scene.needs_recovery();
    assert_eq!([Step::Abort, Step::Commit].map(|step| scene.memory.calls_of(step)), [0, 0]);
    assert_eq!(scene.recover().unwrap(), Recovered::RolledBack);
    assert!(!scene.memory.has_staged_data());
}

#[test]
fn no_error_after_the_commit_fails_the_run() {
    Scene::with([(Step::Tidy, lasting("no"))]).succeeds();
    for faults in [vec![(COMMITTED, transient())], vec![(Step::Tidy, transient()), (Step::Recover, lasting("no"))]] {
        let scene = Scene::with(faults);
        assert!(scene.run().unwrap().needs_recovery);
        assert!(scene.memory.has_staged_data(), "the proof of the commit must stay");
        assert!(is_committed(scene.recover()));
        assert_eq!(scene.memory.target(), ALL_IDS);
        assert!(!scene.memory.has_staged_data());
    }
}

#[test]
fn an_abort_that_fails_says_so_and_needs_recovery() {
    let left = Fault::Fail(Error::storage("the stage stays").hint("Check {target.url}"));
    let scene = Scene::with([(Step::Prepare, lasting("no")), (Step::Abort, left)]);
    assert_eq!(scene.needs_recovery().to_string(), "no. Also, the stage stays. Check `target.url`");
    assert_eq!(scene.memory.calls_of(Step::Recover), 0);
    assert_eq!(scene.recover().unwrap(), Recovered::RolledBack);
    assert!(!scene.memory.has_staged_data());
}

#[test]
fn an_abort_over_a_broken_connection_is_finished_over_a_new_one() {
    assert_eq!(
        Scene::with([(Step::Prepare, lasting("no")), (Step::Abort, transient())]).fails_cleanly().message(),
        "no"
    );
    Scene::with([(Step::Prepare, transient()), (Step::Abort, lasting("it is closed"))]).succeeds();
}

#[test]
fn a_run_is_not_retried_unless_the_target_confirms_its_abort() {
    for (abort, answer, message) in [
        (None, unknown(), "it hung up"),
        (None, lasting("no access"), "it hung up. Also, no access"),
        (Some(lasting("rows stay")), unknown(), "it hung up. Also, rows stay"),
        (Some(lasting("rows stay")), lasting("no access"), "it hung up. Also, rows stay"),
    ] {
        let scene = Scene::with([(Step::Prepare, transient()), (Step::Recover, answer)]);
        if let Some(abort) = abort {
            scene.memory.inject(Step::Abort, abort);
        }
        assert_eq!(scene.needs_recovery().message(), message);
        assert_eq!(scene.memory.calls_of(Step::Open), 1);
    }
}
