//! What one run of a handler has been told, and what it is still asking.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::{protocol::model::InputRequest, util::RawJson};

/// What a call carries from one round to the next. It is the content of a `requestState`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Journal {
    /// When the state stops being accepted, in milliseconds since 1970.
    pub expires: u64,
    pub rounds: u32,
    /// By the id of their question: its digest, and how many like it came before.
    pub answers: BTreeMap<String, RawJson>,
    /// The ids of the last round's questions, by their keys on the wire.
    pub asked: BTreeMap<String, String>,
    pub memos: BTreeMap<String, RawJson>,
    pub progress: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Round {
    pub journal: Journal,
    /// Answers that came without a state, by key.
    pub unasked: BTreeMap<String, RawJson>,
    /// The questions that wait for an answer, by their ids.
    pub open: BTreeMap<String, Open>,
    pub phase: Phase,
    /// What a task last said about its progress.
    pub status: Option<String>,
    /// Whether `open` or `status` has changed since a task last stored them.
    pub has_news: bool,
    digests_seen: HashMap<String, u32>,
    keys_used: HashMap<String, u32>,
    script: Option<VecDeque<RawJson>>,
}

#[derive(Clone)]
pub(crate) struct Open {
    pub key: String,
    pub request: InputRequest,
    /// Orders the questions of a round as the handler asked them.
    pub position: usize,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    #[default]
    Call,
    WantsTask,
    Task,
    Over,
}

/// Why a run stops before its handler has ended.
pub(crate) enum Interruption {
    Questions(BTreeMap<String, Open>),
    Task,
}

impl Round {
    pub fn new(journal: Journal, unasked: BTreeMap<String, RawJson>) -> Self {
        Self { journal, unasked, ..Self::default() }
    }

    pub(super) fn scripted(answers: VecDeque<RawJson>) -> Self {
        Self { script: Some(answers), ..Self::default() }
    }

    /// Opens a question unless its answer is known, and gives its id.
    pub(super) fn pose(
        &mut self,
        digest: &str,
        request: InputRequest,
        key: Option<String>,
        is_unbound: bool,
    ) -> String {
        let id = format!("{digest}.{}", count(&mut self.digests_seen, digest));
        let unasked = key.as_ref().filter(|_| is_unbound).and_then(|key| self.unasked.remove(key));
        if let Some(answer) = unasked.or_else(|| self.script.as_mut()?.pop_front()) {
            self.journal.answers.insert(id.clone(), answer);
        }
        // An answered question keeps its key, so that a later round gives that key to no other.
        let key = self.fresh_key(key.unwrap_or_else(|| "question".to_owned()));
        if !self.journal.answers.contains_key(&id) {
            self.open.insert(id.clone(), Open { key, request, position: self.open.len() });
            self.has_news = true;
        }
        id
    }

    fn fresh_key(&mut self, wanted: String) -> String {
        match count(&mut self.keys_used, &wanted) {
            1 => wanted,
            uses => self.fresh_key(format!("{wanted}_{uses}")),
        }
    }

    pub(super) fn answer(&mut self, id: &str) -> Option<Result<RawJson, &'static str>> {
        // A task never runs again, so it has no use for old answers.
        let answers = &mut self.journal.answers;
        match if self.phase == Phase::Task { answers.remove(id) } else { answers.get(id).cloned() }
        {
            Some(answer) => Some(Ok(answer)),
            None if self.script.is_some() => Some(Err("There are more questions than answers.")),
            None => {
                (self.phase == Phase::Over).then_some(Err("The call that could ask has ended."))
            }
        }
    }

    pub(super) fn withdraw(&mut self, id: &str) {
        self.has_news |= self.open.remove(id).is_some();
    }

    /// Gives a task the answers that have come for its open questions, by key.
    pub fn deliver(&mut self, answers: &BTreeMap<String, RawJson>) {
        for (id, open) in self.open.extract_if(.., |_, open| answers.contains_key(&open.key)) {
            self.journal.answers.insert(id, answers[&open.key].clone());
        }
    }

    pub fn interruption(&mut self) -> Option<Interruption> {
        if self.phase == Phase::WantsTask {
            return Some(Interruption::Task);
        }
        (!self.open.is_empty()).then(|| Interruption::Questions(std::mem::take(&mut self.open)))
    }
}

/// Counts one more of `key`, and gives the count.
fn count(counts: &mut HashMap<String, u32>, key: &str) -> u32 {
    let count = counts.entry(key.to_owned()).or_default();
    *count += 1;
    *count
}
