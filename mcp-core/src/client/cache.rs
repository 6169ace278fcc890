//! What a client remembers: results that are still fresh, and the tools that it has seen listed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use crate::{
    backend::Topic,
    protocol::{
        Method, Request,
        model::{ToolAnnotations, ToolInfo},
    },
    schema::Mirror,
    util::{
        RawJson, Stopwatch,
        json::{Members, decoded_bytes},
        lock,
    },
};

/// Past this, the cache of results starts anew.
const MOST_BYTES: usize = 32 << 20;
/// What a known tool takes beside its name and its schemas.
const BYTES_PER_TOOL: usize = 512;
/// Annotations outlast a shorter `ttlMs` by this much, or each call would fetch the list again.
const LEAST_ANNOTATION_TIME: Duration = Duration::from_secs(1);

pub(super) struct Cache {
    entries: Mutex<Entries>,
    clock: Stopwatch,
    most_tool_bytes: usize,
}

#[derive(Default)]
struct Entries {
    /// By what a change notice would name, and then by method and parameters.
    results: HashMap<Topic, HashMap<String, (Duration, RawJson)>>,
    bytes: usize,
    /// Counts the changes, so that a result which was on its way during one is not kept.
    epoch: u64,
    /// What the results were fetched with.
    credentials: u64,
    tools: HashMap<String, Arc<KnownTool>>,
    /// Past `Limits::list_bytes`, the table of tools starts anew.
    tool_bytes: usize,
    /// Counts the events that end a list of tools: a change, a new connection and a new token.
    tools_generation: u64,
}

impl Entries {
    fn clear(&mut self) {
        (self.results, self.bytes, self.epoch) = (HashMap::new(), 0, self.epoch + 1);
        self.tools_generation += 1;
    }
}

/// A tool as it was last listed. A stale schema is better than none, but a stale annotation could
/// allow what is no longer safe.
pub(super) struct KnownTool {
    pub output_schema: Option<serde_json::Value>,
    pub mirrors: Vec<Mirror>,
    annotations: Option<ToolAnnotations>,
    generation: u64,
    expires: Duration,
    bytes: usize,
}

/// How long what a page says about its tools holds.
#[derive(Clone, Copy)]
pub(super) struct ListAge {
    /// The [`Cache::tools_generation`] from before the page was asked for.
    pub generation: u64,
    pub ttl: Option<Duration>,
}

/// Where a request's result would be kept.
pub(super) struct CacheSlot {
    pub topic: Topic,
    key: String,
    epoch: u64,
}

/// How long a result stays fresh, if its server has said so.
pub(super) fn time_to_live(result: &Members<'_>) -> Option<Duration> {
    let millis: f64 = result.get("ttlMs")?.parse().ok()?;
    Some(Duration::from_millis(millis as u64))
}

impl Cache {
    pub fn new(clock: Stopwatch, most_tool_bytes: usize) -> Self {
        Self { entries: Mutex::default(), clock, most_tool_bytes }
    }

    /// Drops what was fetched with other credentials than these.
    pub fn use_credentials(&self, credentials: u64) {
        let entries = &mut *lock(&self.entries);
        if std::mem::replace(&mut entries.credentials, credentials) != credentials {
            entries.clear();
        }
    }

    /// The fresh result of `request`, or else the place for one if it can have one.
    pub fn recall(&self, request: &Request) -> Result<RawJson, Option<CacheSlot>> {
        let topic = match Method::of(request) {
            Some(Method::ListTools) => Topic::Tools,
            Some(Method::ListPrompts) => Topic::Prompts,
            Some(Method::ListResources | Method::ListResourceTemplates) => Topic::Resources,
            Some(Method::ReadResource) => {
                Topic::Resource(request.params.require("uri").map_err(|_| None)?)
            }
            _ => return Err(None),
        };
        let key = RawJson::of(&(&request.method, &request.params)).as_str().to_owned();
        let cache = lock(&self.entries);
        match cache.results.get(&topic).and_then(|results| results.get(&key)) {
            Some((expires, result)) if !self.clock.has_reached(*expires) => Ok(result.clone()),
            _ => Err(Some(CacheSlot { topic, key, epoch: cache.epoch })),
        }
    }

    pub fn keep(&self, CacheSlot { topic, key, epoch }: CacheSlot, result: &RawJson) {
        let ttl = Members::parse(result.as_str())
            .and_then(|members| time_to_live(&members))
            .filter(|ttl| !ttl.is_zero());
        let (size, cache) = (key.len() + result.as_str().len(), &mut *lock(&self.entries));
        let Some(ttl) = ttl.filter(|_| epoch == cache.epoch && size <= MOST_BYTES) else { return };
        if cache.bytes + size > MOST_BYTES {
            (cache.results, cache.bytes) = (HashMap::new(), 0);
        }
        cache.bytes += size;
        cache
            .results
            .entry(topic)
            .or_default()
            .insert(key, (self.clock.after(ttl), result.clone()));
    }

    pub fn invalidate(&self, topic: &Topic) {
        let cache = &mut *lock(&self.entries);
        cache.epoch += 1;
        cache.results.remove(topic);
    }

    /// Ends the annotations of all tools that have been listed so far.
    pub fn end_annotations(&self) {
        lock(&self.entries).tools_generation += 1;
    }

    pub fn tools_generation(&self) -> u64 {
        lock(&self.entries).tools_generation
    }

    /// The annotations of a tool, unless its list or connection has ended.
    pub fn annotations(&self, name: &str) -> Option<ToolAnnotations> {
        let tool = self.known_tool(name)?;
        tool.annotations.clone().filter(|_| tool.generation == self.tools_generation())
    }

    /// Whether the list that had this tool has ended or gone stale.
    pub fn is_tool_stale(&self, name: &str) -> bool {
        self.known_tool(name).is_some_and(|tool| {
            tool.generation != self.tools_generation() || self.clock.has_reached(tool.expires)
        })
    }

    /// Drops all results, when anything may have changed.
    pub fn clear(&self) {
        lock(&self.entries).clear();
    }

    pub fn known_tool(&self, name: &str) -> Option<Arc<KnownTool>> {
        lock(&self.entries).tools.get(name).cloned()
    }

    /// Remembers a listed tool, and says whether it can be used. Over HTTP one whose header marks
    /// break the rules cannot.
    pub fn learn(&self, tool: &ToolInfo, age: ListAge, sends_headers: bool) -> bool {
        let mirrors = match Mirror::all(&tool.input_schema) {
            Err(cause) if sends_headers => {
                tracing::warn!(tool = tool.name, cause, "left a tool out of the list");
                return false;
            }
            mirrors => mirrors.unwrap_or_default(),
        };
        let ttl = age.ttl.unwrap_or(Duration::MAX).max(LEAST_ANNOTATION_TIME);
        let kept = RawJson::of(&(&tool.name, &tool.output_schema, &tool.annotations));
        let mirrored = (!mirrors.is_empty()).then(|| RawJson::of(&tool.input_schema));
        let bytes = mirrored.iter().chain([&kept]).map(|json| decoded_bytes(json.as_str()));
        let known = KnownTool {
            bytes: BYTES_PER_TOOL + bytes.sum::<usize>(),
            output_schema: tool.output_schema.clone(),
            mirrors,
            annotations: tool.annotations.clone(),
            generation: age.generation,
            expires: self.clock.after(ttl),
        };
        let Entries { tools, tool_bytes, .. } = &mut *lock(&self.entries);
        *tool_bytes -= tools.remove(&tool.name).map_or(0, |earlier| earlier.bytes);
        if *tool_bytes + known.bytes > self.most_tool_bytes {
            (*tools, *tool_bytes) = (HashMap::new(), 0);
        }
        *tool_bytes += known.bytes;
        tools.insert(tool.name.clone(), Arc::new(known));
        true
    }
}
