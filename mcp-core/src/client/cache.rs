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

/// When the cached results would exceed this size, they are all dropped.
const MOST_BYTES: usize = 32 << 20;
/// The memory that a known tool takes, apart from its name and its schemas.
const BYTES_PER_TOOL: usize = 512;
/// Annotations are kept this long even if `ttlMs` is shorter, or each call would list the tools.
const LEAST_ANNOTATION_TIME: Duration = Duration::from_secs(1);

pub(super) struct Cache {
    entries: Mutex<Entries>,
    clock: Stopwatch,
    most_tool_bytes: usize,
}

#[derive(Default)]
struct Entries {
    /// Keyed by the topic that invalidates them, and then by method and parameters.
    results: HashMap<Topic, HashMap<String, (Duration, RawJson)>>,
    bytes: usize,
    /// Counts invalidations, so that a result which was in flight during one is not kept.
    epoch: u64,
    /// The [`Link::credentials`](super::Link::credentials) that the results were fetched with.
    credentials: u64,
    tools: HashMap<String, Arc<KnownTool>>,
    /// When this would exceed `Limits::list_bytes`, all known tools are dropped.
    tool_bytes: usize,
    /// Counts the events that outdate a list of tools: a change, a new connection or a new token.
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

/// How long the annotations on a page of tools stay valid.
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

/// Returns the `ttlMs` of a result, if it has one.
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

    /// Returns the fresh result of `request`, or else a slot for it if the method is cacheable.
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

    /// Caches `result` for its `ttlMs`, unless something was invalidated since the slot was made.
    pub fn keep(&self, CacheSlot { topic, key, epoch }: CacheSlot, result: &RawJson) {
        let ttl = Members::parse(result.as_str())
            .and_then(|members| time_to_live(&members))
            .filter(|ttl| !ttl.is_zero());
        let size = key.len() + result.as_str().len();
        let cache = &mut *lock(&self.entries);
        let Some(ttl) = ttl.filter(|_| epoch == cache.epoch && size <= MOST_BYTES) else { return };
        if cache.bytes + size > MOST_BYTES {
            (cache.results, cache.bytes) = (HashMap::new(), 0);
        }
        cache.bytes += size;
        let entry = (self.clock.after(ttl), result.clone());
        cache.results.entry(topic).or_default().insert(key, entry);
    }

    pub fn invalidate(&self, topic: &Topic) {
        let cache = &mut *lock(&self.entries);
        cache.epoch += 1;
        cache.results.remove(topic);
    }

    /// Stops trusting the annotations of all tools that have been listed so far.
    pub fn expire_annotations(&self) {
        lock(&self.entries).tools_generation += 1;
    }

    pub fn tools_generation(&self) -> u64 {
        lock(&self.entries).tools_generation
    }

    /// Returns a tool's annotations, unless the list, connection or token has changed since.
    pub fn annotations(&self, name: &str) -> Option<ToolAnnotations> {
        let tool = self.known_tool(name)?;
        tool.annotations.clone().filter(|_| tool.generation == self.tools_generation())
    }

    /// Returns true if the tool was listed in an earlier generation, or its `ttlMs` has passed.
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

    /// Remembers a listed tool, and returns true if it can be used. If requests mirror arguments in
    /// HTTP headers, a tool with an invalid `x-mcp-header` cannot.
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
