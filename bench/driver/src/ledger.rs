//! Issues requests and settles each reply against an outstanding one.
//!
//! Parsing every reply would cost more than the fastest servers spend on a call. So a
//! call's first reply is parsed and checked in full, and a later one passes if it has the
//! same bytes apart from its id. Any other reply gets the full check.

use std::collections::VecDeque;
use std::io::Write;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Result;
use crate::era::Era;
use crate::expected::Expected;
use crate::workload::Call;

pub struct Ledger {
    era: Era,
    entries: Vec<Entry>,
    next_id: usize,
    outstanding: VecDeque<usize>,
    id_key: Finder<'static>,
}

struct Entry {
    request_after_id: String,
    expected: Expected,
    proven: Option<ProvenReply>,
}

struct ProvenReply {
    before_id: Vec<u8>,
    after_id: Vec<u8>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
}

impl Ledger {
    pub fn new(calls: Vec<Call>, era: Era) -> Self {
        let entry = |call: Call| Entry {
            request_after_id: format!(
                r#","method":"{}","params":{}}}"#,
                call.method,
                era.render_params(&call.params)
            ),
            expected: call.expected,
            proven: None,
        };
        Self {
            era,
            entries: calls.into_iter().map(entry).collect(),
            next_id: 1,
            outstanding: VecDeque::new(),
            id_key: Finder::new(br#""id":"#),
        }
    }

    /// Keeps the ids of two ledgers apart when they share a connection.
    pub fn continue_after(&mut self, earlier: &Self) {
        self.next_id = earlier.next_id;
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding.len()
    }

    /// Appends the next request to `out` and returns its id.
    pub fn issue(&mut self, out: &mut Vec<u8>) -> Result<usize> {
        let id = self.next_id;
        self.next_id += 1;
        self.outstanding.push_back(id);
        write!(out, r#"{{"jsonrpc":"2.0","id":{id}"#)?;
        out.extend_from_slice(self.entry(id).request_after_id.as_bytes());
        Ok(id)
    }

    /// Checks a reply and returns the id of the call that it answers.
    pub fn settle(&mut self, reply: &[u8]) -> Result<usize> {
        self.check(reply).map_err(|fault| {
            let start = String::from_utf8_lossy(&reply[..reply.len().min(200)]);
            format!("{fault}: {start}").into()
        })
    }

    fn check(&mut self, reply: &[u8]) -> Result<usize> {
        let id = match self.recognize(reply) {
            Some(id) => id,
            None => self.prove(reply)?,
        };
        let position = self.outstanding.iter().position(|&open| open == id);
        let position = position.ok_or("no such call is outstanding")?;
        self.outstanding.remove(position);
        Ok(id)
    }

    fn recognize(&mut self, reply: &[u8]) -> Option<usize> {
        let id_start = self.id_key.find(reply)? + self.id_key.needle().len();
        let (before_id, rest) = reply.split_at(id_start);
        let (digits, after_id) = rest.split_at(rest.iter().position(|it| !it.is_ascii_digit())?);
        let id = serde_json::from_slice(digits).ok()?;
        let proven = self.entry(id).proven.as_ref()?;
        (proven.before_id == before_id && proven.after_id == after_id).then_some(id)
    }

    fn prove(&mut self, reply: &[u8]) -> Result<usize> {
        let digits = serde_json::from_slice::<Envelope>(reply)?.id.get();
        let id = digits.parse().map_err(|_| "not an id that was sent")?;
        let era = self.era;
        let entry = self.entry(id);
        entry.expected.check(&serde_json::from_slice(reply)?, era)?;

        // The parser's own position is used, as a search could find an `id` inside the result.
        let id_start = digits.as_ptr().addr() - reply.as_ptr().addr();
        entry.proven = Some(ProvenReply {
            before_id: reply[..id_start].to_vec(),
            after_id: reply[id_start + digits.len()..].to_vec(),
        });
        Ok(id)
    }

    fn entry(&mut self, id: usize) -> &mut Entry {
        let index = id % self.entries.len();
        &mut self.entries[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Workload;

    /// Calls 1 to 6 are outstanding. The even ones must give 42, and the odd ones 43.
    fn ledger() -> Ledger {
        let mut calls = Workload::Add.calls();
        calls.truncate(2);
        let mut ledger = Ledger::new(calls, Era::Handshake);
        for _ in 0..6 {
            ledger.issue(&mut Vec::new()).unwrap();
        }
        ledger
    }

    fn reply(id: &str, text: &str) -> Vec<u8> {
        let result = format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
        format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into_bytes()
    }

    #[test]
    fn replies_may_come_in_any_order_and_layout() {
        let mut ledger = ledger();
        let reordered = br#"{"result": {"content": [{"text": "42.0", "type": "text"}]},
            "id": 2, "jsonrpc": "2.0"}"#;
        assert_eq!(ledger.settle(&reply("6", "42")).unwrap(), 6);
        assert_eq!(ledger.settle(&reply("4", "42")).unwrap(), 4);
        assert_eq!(ledger.settle(reordered).unwrap(), 2);
        assert_eq!(ledger.outstanding(), 3);
    }

    #[test]
    fn wrong_replies_are_refused_before_and_after_a_right_one() {
        let mut ledger = ledger();
        for right in ["2", "6"] {
            for (id, text) in [
                ("4", "41"),
                ("3", "42"),
                ("8", "42"),
                ("04", "42"),
                ("\"4\"", "42"),
                ("null", "42"),
            ] {
                assert!(ledger.settle(&reply(id, text)).is_err(), "{id} {text}");
            }
            ledger.settle(&reply(right, "42")).unwrap();
        }
    }

    #[test]
    fn a_second_reply_to_one_call_is_refused() {
        let mut ledger = ledger();
        ledger.settle(&reply("2", "42")).unwrap();
        assert!(ledger.settle(&reply("2", "42")).is_err());
    }

    #[test]
    fn a_damaged_reply_is_refused() {
        let mut ledger = ledger();
        ledger.settle(&reply("2", "42")).unwrap();
        let whole = reply("4", "42");
        assert!(ledger.settle(&whole[..whole.len() - 1]).is_err());
        assert!(ledger.settle(&whole.repeat(2)).is_err());
        assert!(ledger.settle(b"").is_err());
    }
}
