//! [`Checker`], which converts and validates the arguments of one handler.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Arguments, Rules,
    decode::PendingChecks,
    report::invalid_arguments,
    rules::Origin,
    supplied::Validator,
    walk::{IgnoredKeys, Mode, NewText, Walk, is_blank},
};
use crate::{
    protocol::Result,
    util::{Limits, RawJson, at_limit, json::has_more_values},
};

pub(crate) struct Checker {
    rules: Arc<Rules>,
    /// Runs after `rules`, which know only the keywords that Rust types need.
    validator: Option<Validator>,
    ignored_keys: IgnoredKeys,
    /// The schema has defaults, and no Rust type that would fill them in.
    fills_defaults: bool,
}

/// The arguments as a handler will get them. Invalid ones are converted as far as possible.
pub(crate) struct Preview {
    pub converted: String,
    /// `converted` with the defaults that will be filled in, if there are any.
    pub with_defaults: Option<String>,
}

impl Checker {
    /// Creates a checker for the exact schema of the Rust type that will read the arguments.
    pub fn derived(exact: &Value) -> Result<Self, String> {
        Ok(Self::of(Rules::new(exact, Origin::Derived)?, None))
    }

    /// Creates a checker that fills in no defaults, as for an elicitation form.
    pub fn simple(schema: &Value) -> Result<Self, String> {
        Ok(Self::of(Rules::new(schema, Origin::Supplied)?, None))
    }

    fn of(rules: Rules, validator: Option<Validator>) -> Self {
        let ignored_keys = IgnoredKeys::Passed;
        Self { rules: Arc::new(rules), validator, ignored_keys, fills_defaults: false }
    }

    pub(super) fn filling_defaults(mut rules: Rules, validator: Option<Validator>) -> Self {
        rules.drop_invalid_defaults();
        Self { fills_defaults: rules.has_defaults(), ..Self::of(rules, validator) }
    }

    /// Adds the defaults of a supplied schema to checked arguments, unless they would then fail it.
    pub fn with_defaults(&self, arguments: Arguments, limits: &Limits) -> Arguments {
        if !self.fills_defaults {
            return arguments;
        }
        let filled = self.fill_defaults(arguments.as_str(), limits).flatten();
        let checked = |json: String| self.check(Some(RawJson(json.into())), true, limits).ok();
        filled.and_then(checked).unwrap_or(arguments)
    }

    /// Returns the new text, if there is one. The outer `None` means that it would be too large.
    fn fill_defaults(&self, json: &str, limits: &Limits) -> Option<NewText> {
        let filling = Mode { room_for_defaults: Some(limits.message_bytes), ..Mode::default() };
        let (with_defaults, Walk { read_budget, .. }) = self.rules.walk(json, filling);
        read_budget.map(|_| with_defaults)
    }

    /// Makes unknown keys an error if `refuses`. An ignored `dry_run` would let the call go ahead.
    pub fn refusing_ignored(self, refuses: bool) -> Self {
        if refuses { Self { ignored_keys: IgnoredKeys::Refused, ..self } } else { self }
    }

    /// Validates `given`. Unless `strict`, values are first converted to what the schema expects.
    pub fn check(
        &self,
        given: Option<RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Result<Arguments> {
        let json = text_of(given, strict);
        let (new_text, pending) = self.run(&json, strict, limits)?;
        Ok(Arguments { json: new_text.map_or(json, Into::into), pending })
    }

    /// Like [`check`](Self::check), for a tool call. Arguments that the host added are dropped if
    /// the call would fail with them. Otherwise they stay, since a map may have a use for them.
    pub fn check_call(
        &self,
        given: Option<RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Result<Arguments> {
        let json = text_of(given, strict);
        match self.run(&json, strict, limits) {
            Ok((new_text, pending)) => {
                Ok(Arguments { json: new_text.map_or(json, Into::into), pending })
            }
            Err(error) => {
                let also_declared = self.validator.as_ref().map_or(&[][..], Validator::arguments);
                let rest = self.rules.without_added(&json, also_declared).ok_or(error)?;
                self.check(Some(RawJson(rest.into())), strict, limits)
            }
        }
    }

    /// Previews the arguments for middleware. Returns `None` if the defaults exceed
    /// `message_bytes`.
    pub fn preview(
        &self,
        given: Option<&RawJson>,
        strict: bool,
        limits: &Limits,
    ) -> Option<Preview> {
        let converted: String = match self.check_call(given.cloned(), strict, limits) {
            Ok(arguments) => arguments.json.into(),
            // Middleware may still add what is missing.
            Err(_) => {
                let json = text_of(given.cloned(), strict);
                self.rules.walk(&json, self.mode(strict, limits)).0.unwrap_or(json.into())
            }
        };
        let with_defaults = match self.rules.origin {
            _ if !self.rules.has_defaults() => None,
            Origin::Derived => self.fill_defaults(&converted, limits)?,
            _ => {
                let filled = self.with_defaults(RawJson(converted.as_str().into()).into(), limits);
                Some(filled.json.into()).filter(|filled| *filled != converted)
            }
        };
        Some(Preview { converted, with_defaults })
    }

    fn mode(&self, strict: bool, limits: &Limits) -> Mode<'static> {
        let ignored_keys = self.ignored_keys;
        Mode { converts: !strict, nesting: limits.nesting, ignored_keys, ..Mode::default() }
    }

    fn run(
        &self,
        json: &str,
        strict: bool,
        limits: &Limits,
    ) -> Result<(NewText, Option<PendingChecks>)> {
        let (new_text, walk) = self.rules.walk(json, self.mode(strict, limits));
        let json = new_text.as_deref().unwrap_or(json);
        let limit = limits.json_values;
        let is_derived = self.rules.origin == Origin::Derived;
        // Without a Rust type, the validator and most handlers parse all arguments into a tree.
        if walk.tally.untyped_values > limit || (!is_derived && has_more_values(json, limit)) {
            at_limit("json_values");
            let problem = format!("`arguments`: more than {limit} JSON values (`json_values`)");
            return Err(invalid_arguments(&[problem], 1));
        }
        if walk.read_budget.is_none() {
            return Err(invalid_arguments(&["`arguments`: too intricate to check".to_owned()], 1));
        }
        if walk.tally.problems > 0 {
            return Err(invalid_arguments(&walk.problems, walk.tally.problems));
        }
        if let Some(validator) = &self.validator {
            validator.check_arguments(json)?;
        }
        let pending = if is_derived { PendingChecks::after(&walk, &self.rules) } else { None };
        Ok((new_text, pending))
    }
}

fn text_of(given: Option<RawJson>, strict: bool) -> Box<str> {
    match given {
        Some(json) if strict || !is_blank(json.as_str()) => json.0,
        _ => "{}".into(),
    }
}
