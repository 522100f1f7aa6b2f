//! Limits how many requests of one user wait for other hosts, so that no user can take up all the server's threads.

use std::collections::HashMap;
use std::sync::Mutex;

use super::Result;
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;

const MAX_FOR_A_USER: usize = 64;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<Option<String>, usize>>);

/// One request that waits for another host. Dropping the turn ends it.
pub struct Turn<'a> {
    turns: &'a Turns,
    user: Option<String>,
}

impl Turns {
    pub fn take(&self, caller: &Caller) -> Result<Turn<'_>> {
        let mut taken = lock(&self.0);
        let count = taken.entry(caller.user.clone()).or_default();
        if *count == MAX_FOR_A_USER {
            return Err(Code::Busy.because(format_args!(
                "{MAX_FOR_A_USER} of your requests are waiting for a database or for HDFS. Send this one when they have ended"
            )));
        }
        *count += 1;
        Ok(Turn { turns: self, user: caller.user.clone() })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.turns.0).retain(|user, count| {
            if *user == self.user {
                *count -= 1;
            }
            *count > 0
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_at_the_limit_leaves_room_for_others() {
        let turns = Turns::default();
        let [ann, bob] = ["ann", "bob"].map(|name| Caller { user: Some(name.into()), ..Caller::default() });
        let mut held: Vec<_> = (0..MAX_FOR_A_USER).map(|_| turns.take(&ann).unwrap()).collect();
        assert!(turns.take(&ann).is_err() && turns.take(&bob).is_ok());
        held.pop();
        assert!(turns.take(&ann).is_ok());
    }
}
