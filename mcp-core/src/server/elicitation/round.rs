//! The state of one run of a handler: the answers that it has, and its open input requests.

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
    /// The answers, by the id of their input request. An id is the request's digest, and its number
    /// among the requests with that digest.
    pub answers: BTreeMap<String, RawJson>,
    /// The ids of the last round's input requests, by their keys on the wire.
    pub asked: BTreeMap<String, String>,
    pub memos: BTreeMap<String, RawJson>,
    pub progress: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Round {
    pub journal: Journal,
    /// Answers that the client sent in advance, without a `requestState`, by key.
    pub early_answers: BTreeMap<String, RawJson>,
    /// The input requests that wait for an answer, by id.
    pub open: BTreeMap<String, OpenRequest>,
    pub phase: Phase,
    /// A task's latest status message.
    pub status: Option<String>,
    /// Whether `open` or `status` has changed since a task last stored them.
    pub needs_storing: bool,
    digests_seen: HashMap<String, u32>,
    keys_used: HashMap<String, u32>,
    /// The answers of `Ask::answering`, for tests.
    script: Option<VecDeque<RawJson>>,
}

pub(crate) struct OpenRequest {
    pub key: String,
    pub request: InputRequest,
    /// The order in which the handler made this request, within its round.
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
    InputRequired(BTreeMap<String, OpenRequest>),
    Task,
}

impl Round {
    pub fn new(journal: Journal, early_answers: BTreeMap<String, RawJson>) -> Self {
        Self { journal, early_answers, ..Self::default() }
    }

    pub(super) fn scripted(answers: VecDeque<RawJson>) -> Self {
        Self { script: Some(answers), ..Self::default() }
    }

    /// Opens an input request unless its answer is known, and returns its id.
    pub(super) fn open_request(
        &mut self,
        digest: &str,
        request: InputRequest,
        key: Option<String>,
        is_unbound: bool,
    ) -> String {
        let id = format!("{digest}.{}", count(&mut self.digests_seen, digest));
        let early =
            key.as_ref().filter(|_| is_unbound).and_then(|key| self.early_answers.remove(key));
        if let Some(answer) = early.or_else(|| self.script.as_mut()?.pop_front()) {
            self.journal.answers.insert(id.clone(), answer);
        }
        // An answered request still takes its key, so that no other gets that key in a later round.
        let key = self.fresh_key(key.unwrap_or_else(|| "question".to_owned()));
        if !self.journal.answers.contains_key(&id) {
            self.open.insert(id.clone(), OpenRequest { key, request, position: self.open.len() });
            self.needs_storing = true;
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
        let answer =
            if self.phase == Phase::Task { answers.remove(id) } else { answers.get(id).cloned() };
        match answer {
            Some(answer) => Some(Ok(answer)),
            None if self.script.is_some() => {
                Some(Err("There are more input requests than answers."))
            }
            None if self.phase == Phase::Over => Some(Err("The call that could ask has ended.")),
            None => None,
        }
    }

    pub(super) fn withdraw(&mut self, id: &str) {
        self.needs_storing |= self.open.remove(id).is_some();
    }

    /// Gives a task the answers that have arrived for its open input requests, by key.
    pub fn deliver(&mut self, answers: &BTreeMap<String, RawJson>) {
        for (id, open) in self.open.extract_if(.., |_, open| answers.contains_key(&open.key)) {
            self.journal.answers.insert(id, answers[&open.key].clone());
        }
    }

    pub fn interruption(&mut self) -> Option<Interruption> {
        if self.phase == Phase::WantsTask {
            return Some(Interruption::Task);
        }
        (!self.open.is_empty()).then(|| Interruption::InputRequired(std::mem::take(&mut self.open)))
    }
}

/// Increments the count of `key`, and returns the new count.
fn count(counts: &mut HashMap<String, u32>, key: &str) -> u32 {
    let count = counts.entry(key.to_owned()).or_default();
    *count += 1;
    *count
}
