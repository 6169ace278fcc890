//! The check of one handler's arguments.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Arguments, Rules,
    check::{Check, IgnoredKeys, Mended, Mode, is_blank},
    decode::Doubts,
    rules::Origin,
    supplied::Validator,
    words::refusal,
};
use crate::{
    protocol::Result,
    util::{Limits, RawJson, at_limit, json::has_more_values},
};

pub(crate) struct Checker {
    rules: Arc<Rules>,
    /// It has the last word, since `rules` only know the keywords that Rust types need.
    validator: Option<Validator>,
    ignored_keys: IgnoredKeys,
}

/// Arguments as a handler will get them, as far as they can be made to fit.
pub(crate) struct Preview {
    pub converted: String,
    /// The same with the defaults that serde will fill in, if there are any.
    pub with_defaults: Option<String>,
}

impl Checker {
    /// For the schema of the Rust type that will read the arguments.
    pub fn derived(exact: &Value) -> Result<Self, String> {
        Ok(Self::of(Rules::new(exact, Origin::Derived)?, None))
    }

    /// For a schema that the protocol keeps simple, such as that of a form.
    pub fn simple(schema: &Value) -> Result<Self, String> {
        Ok(Self::of(Rules::new(schema, Origin::Supplied)?, None))
    }

    pub(super) fn of(rules: Rules, validator: Option<Validator>) -> Self {
        Self { rules: Arc::new(rules), validator, ignored_keys: IgnoredKeys::Passed }
    }

    /// Refuses a key that would be ignored, since it may have been meant to hold the call back.
    pub fn refusing_ignored(self, refuses: bool) -> Self {
        if refuses { Self { ignored_keys: IgnoredKeys::Refused, ..self } } else { self }
    }

    /// Unless `strict`, values are first converted to what the schema expects.
    pub fn check(
        &self,
        given: Option<RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Result<Arguments> {
        let json = text_of(given, strict);
        let (mended, doubts) = self.mend(&json, strict, limits)?;
        Ok(Arguments { json: mended.map_or(json, Into::into), doubts })
    }

    /// As [`check`](Self::check), for a tool. The arguments that hosts add are dropped if the call
    /// would fail with them. Otherwise they stay, since a map may have a use for such a key.
    pub fn check_call(
        &self,
        given: Option<RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Result<Arguments> {
        let json = text_of(given, strict);
        match self.mend(&json, strict, limits) {
            Ok((mended, doubts)) => Ok(Arguments { json: mended.map_or(json, Into::into), doubts }),
            Err(refusal) => {
                let also_declared = self.validator.as_ref().map_or(&[][..], Validator::arguments);
                let rest = self.rules.without_added(&json, also_declared).ok_or(refusal)?;
                self.check(Some(RawJson(rest.into())), strict, limits)
            }
        }
    }

    /// `None` if the defaults would be larger than a message may be.
    pub fn preview(
        &self,
        given: Option<&RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Option<Preview> {
        let converted = match self.check_call(given.cloned(), strict, limits) {
            Ok(arguments) => arguments.json.into(),
            // A layer may yet add what is missing.
            Err(_) => {
                let json = text_of(given.cloned(), strict);
                self.rules.walk(&json, self.mode(strict, limits)).0.unwrap_or(json.into())
            }
        };
        if !self.rules.has_defaults() {
            return Some(Preview { converted, with_defaults: None });
        }
        let filling = Mode { room_for_defaults: Some(limits.message_bytes), ..Mode::default() };
        let (with_defaults, Check { fuel, .. }) = self.rules.walk(&converted, filling);
        fuel.map(|_| Preview { converted, with_defaults })
    }

    fn mode(&self, strict: bool, limits: &Limits) -> Mode<'static> {
        let (nesting, ignored_keys) = (limits.nesting, self.ignored_keys);
        Mode { converts: !strict, nesting, ignored_keys, ..Mode::default() }
    }

    fn mend(&self, json: &str, strict: bool, limits: &Limits) -> Result<(Mended, Option<Doubts>)> {
        let (mended, check) = self.rules.walk(json, self.mode(strict, limits));
        let (json, limit) = (mended.as_deref().unwrap_or(json), limits.json_values);
        let is_derived = self.rules.origin == Origin::Derived;
        // Without a Rust type, the validator and most handlers decode all of it as a tree.
        if check.tally.untyped_values > limit || (!is_derived && has_more_values(json, limit)) {
            at_limit("json_values");
            let problem = format!("`arguments`: more than {limit} JSON values (`json_values`)");
            return Err(refusal(&[problem], 1));
        }
        if check.fuel.is_none() {
            return Err(refusal(&["`arguments`: too intricate to check".to_owned()], 1));
        }
        if check.tally.problems > 0 {
            return Err(refusal(&check.problems, check.tally.problems));
        }
        if let Some(validator) = &self.validator {
            validator.check_arguments(json)?;
        }
        let doubts = if is_derived { Doubts::after(&check, &self.rules) } else { None };
        Ok((mended, doubts))
    }
}

fn text_of(given: Option<RawJson>, strict: bool) -> Box<str> {
    given
        .filter(|json| strict || !is_blank(json.as_str()))
        .map_or_else(|| "{}".into(), |json| json.0)
}
