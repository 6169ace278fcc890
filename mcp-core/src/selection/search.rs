//! Serves `search_tools`, `call_read_only_tool` and `call_tool` in the place of a list of tools.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, OnceLock},
};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    filtered,
    lists::{Item, Lists},
    ranking::{Index, Indexes},
};
use crate::{
    protocol::{Method, Params, Reply, Request, RpcError, model::*, revision::Shape},
    schema::arguments::Checker,
    service::{
        Context, Service,
        filter::{Indirect, ItemFilter, PINNED, tags_in},
        telemetry::Found,
    },
    util::{RawJson, excerpt, lock, suggest},
};

const SEARCH: &str = "search_tools";
const CALL_READ_ONLY: &str = "call_read_only_tool";
const CALL: &str = "call_tool";
const MOST_RESULTS: usize = 5;
/// How many tags the description of `search_tools` names, to tell the model what it can find.
const MOST_TOPICS: usize = 50;

pub(super) struct ToolSearch {
    /// The service before any filter, since a `Server` caches only its whole list.
    whole: Arc<dyn Service>,
    served: Arc<dyn Service>,
    /// The tools of `served` that the model may call.
    callable: Arc<dyn Service>,
    /// The read-only tools of `callable`.
    reading: Arc<dyn Service>,
    filter: ItemFilter,
    pinned: Vec<String>,
    search_checker: Checker,
    call_checker: Checker,
    /// The list that the service has cached, and its decoded form.
    cached: Mutex<Option<(Arc<RawJson>, Arc<Tools>)>>,
    indexes: Indexes,
}

/// The tools that one caller may see.
struct Tools {
    /// Those that the model may find and call.
    all: Vec<ToolInfo>,
    view_only: Vec<ToolInfo>,
    server_info: Option<Arc<RawJson>>,
    index: OnceLock<Arc<Index>>,
}

#[async_trait]
impl Service for ToolSearch {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        if request.is(Method::ListTools) {
            return self.list(&request.params, &cx).await;
        }
        let name = request.params.text("name").ok().filter(|_| request.is(Method::CallTool));
        match name.as_deref() {
            Some(SEARCH) => self.search(request.params, &cx).await,
            Some(CALL_READ_ONLY) => self.call_through(CALL_READ_ONLY, request, cx).await,
            Some(CALL) if self.filter.only_reading => Err(RpcError::invalid_params(format!(
                "Unknown tool `{CALL}`. This server runs read-only: use `{CALL_READ_ONLY}`."
            ))),
            Some(CALL) => self.call_through(CALL, request, cx).await,
            _ => self.served.call(request, cx).await,
        }
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&*self.served)
    }
}

impl ToolSearch {
    pub fn new(whole: Arc<dyn Service>, filter: ItemFilter, pinned: Vec<String>) -> Self {
        // An argument beside `arguments` is refused, since the tool would never get it.
        let mut closed = call_schema();
        closed["additionalProperties"] = false.into();
        let checker =
            |schema| Checker::simple(&schema).expect("the schema has only simple keywords");
        let for_model = ItemFilter { only_for_model: true, ..filter.clone() };
        Self {
            callable: filtered(whole.clone(), for_model.clone()),
            served: filtered(whole.clone(), filter.clone()),
            reading: filtered(whole.clone(), ItemFilter { only_reading: true, ..for_model }),
            whole,
            filter,
            pinned,
            search_checker: checker(search_schema()),
            call_checker: checker(closed),
            cached: Mutex::default(),
            indexes: Indexes::default(),
        }
    }

    async fn list(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        if params.get::<String>("cursor")?.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(RpcError::invalid_params("Invalid cursor. List again without one."));
        }
        let tools = self.tools(Lists::in_place_of(&*self.whole, params, cx)).await?;
        let mut listed = search_tools(&tools.all);
        listed.retain(|tool| tool.is_read_only() || !self.filter.only_reading);
        let is_pinned = |tool: &&ToolInfo| {
            let is_marked =
                tool.meta.as_ref().and_then(|meta| meta.get(PINNED)) == Some(&json!(true));
            // A host finds a view, and the tools that the view may call, only in the list.
            let is_for_host = tool.view_uri().is_some() || !tool.is_for_model();
            (is_marked || is_for_host || self.pinned.contains(&tool.name))
                && ![SEARCH, CALL_READ_ONLY, CALL].contains(&&*tool.name)
        };
        listed.extend(tools.all.iter().chain(&tools.view_only).filter(is_pinned).cloned());
        Ok(tools.reply(ListToolsResult::new(listed)))
    }

    async fn search(&self, mut params: Params, cx: &Context) -> Result<Reply, RpcError> {
        cx.found(Found::Tool, SEARCH);
        let query: String = match checked(&self.search_checker, &mut params, cx) {
            Ok(arguments) => arguments.require("query")?,
            Err(refusal) => return cx.revision().refuse_arguments(refusal).map(Reply::from),
        };
        let tools = self.tools(Lists::in_place_of(&*self.whole, &params, cx)).await?;
        let index = tools.index.get_or_init(|| self.indexes.of(&tools.all));
        let named = tools.all.iter().position(|tool| tool.name == query.trim());
        let (ranked, matches) = index.best(&query, MOST_RESULTS, &tools.all);
        let best = named.into_iter().chain(ranked.into_iter().filter(|at| Some(*at) != named));
        let best: Vec<_> = best.take(MOST_RESULTS).map(|at| describe(&tools.all[at], cx)).collect();
        let advice = match matches.saturating_sub(best.len()) {
            _ if best.is_empty() => Some("No tool has these words. Try others.".to_owned()),
            0 => None,
            more => Some(format!("{more} more tools match. If none of these fits, add a verb.")),
        };
        let mut found = json!({ "tools": best });
        if let Some(advice) = advice {
            found["advice"] = advice.into();
        }
        let found = RawJson::from(found);
        let result = CallToolResult::new([Content::text(found.as_str())]);
        Ok(tools.reply(result.with_structured_content(found)))
    }

    /// Turns a call of one of the two call tools into a call of the tool that it names. The rest of
    /// `params` stays, so that progress, input requests and tasks work as in a direct call.
    async fn call_through(
        &self,
        through: &str,
        mut request: Request,
        mut cx: Context,
    ) -> Result<Reply, RpcError> {
        let mut call = match checked(&self.call_checker, &mut request.params, &cx) {
            Ok(arguments) => arguments,
            Err(refusal) => return cx.revision().refuse_arguments(refusal).map(Reply::from),
        };
        let name: String = call.require("name")?;
        request.params.insert("name", RawJson::of(&name));
        if let Some(arguments) = call.remove("arguments") {
            request.params.insert("arguments", arguments);
        }
        let service = if through == CALL { &self.callable } else { &self.reading };
        let outer_cx = cx.clone();
        let lists = Lists::for_lookup(&*self.whole, &request.params, &outer_cx);
        cx.insert(Indirect::Call);
        let error = match service.call(request, cx).await {
            Err(error) if error.code == RpcError::INVALID_PARAMS => error,
            outcome => return outcome,
        };
        // To the model the name is an argument, so it should read what is wrong with it.
        let Ok(tools) = self.tools(lists).await else { return Err(error) };
        let advice = match tools.all.iter().find(|tool| tool.name == name) {
            None => {
                let near = tools
                    .all
                    .iter()
                    .filter(|tool| strsim::osa_distance(&excerpt(&name), &tool.name) <= 2);
                let nearest = suggest(&name, near.map(|tool| tool.name.as_str()));
                format!("There is no tool `{}`. Find one with `{SEARCH}`.{nearest}", excerpt(&name))
            }
            Some(tool) if through != CALL && !tool.is_read_only() => {
                format!("The tool `{name}` is not read-only, and has not run. Use `{CALL}`.")
            }
            Some(_) => return Err(error),
        };
        Ok(tools.reply(CallToolResult::error(advice)))
    }

    async fn tools(&self, lists: Lists<'_>) -> Result<Arc<Tools>, RpcError> {
        let first = lists.page(Method::ListTools, None).await?;
        let json = first.as_cached().cloned();
        if let (Some(json), Some((known, tools))) = (&json, &*lock(&self.cached))
            && Arc::ptr_eq(json, known)
        {
            return Ok(tools.clone());
        }
        let mut list = lists.with_later_pages::<ListToolsResult>(first).await?;
        list.items.retain(|tool| tool.is_allowed_by(&self.filter));
        let (all, view_only) = list.items.into_iter().partition(ToolInfo::is_for_model);
        let tools = Tools { all, view_only, server_info: list.server_info, index: OnceLock::new() };
        let tools = Arc::new(tools);
        // A layer may change later pages for each caller.
        if let Some(json) = json.filter(|_| list.is_one_page) {
            *lock(&self.cached) = Some((json, tools.clone()));
        }
        Ok(tools)
    }
}

impl Tools {
    fn reply(&self, result: impl Into<Reply>) -> Reply {
        self.server_info.iter().fold(result.into(), Reply::with_server_info)
    }
}

/// Takes the arguments out of `params`, and checks them.
fn checked(checker: &Checker, params: &mut Params, cx: &Context) -> Result<Params, String> {
    let arguments = checker.check_call(params.remove("arguments"), false, cx.limits());
    let arguments = arguments.map_err(|refusal| refusal.to_string())?;
    Ok(Params::split(arguments.as_str()).unwrap_or_default())
}

/// Returns what the model needs to know of a tool to call it.
fn describe(tool: &ToolInfo, cx: &Context) -> Value {
    let call_with = if tool.is_read_only() { CALL_READ_ONLY } else { CALL };
    let mut tool = ToolInfo { icons: None, meta: None, ..tool.clone() };
    tool.shape(cx.revision());
    tool.extra.insert("callWith".to_owned(), call_with.into());
    json!(tool)
}

fn search_tools(hidden: &[ToolInfo]) -> Vec<ToolInfo> {
    let tags: BTreeSet<&str> = hidden.iter().flat_map(|tool| tags_in(&tool.meta)).collect();
    let topics = match tags.len() {
        1..=MOST_TOPICS => {
            format!(" Their topics: {}.", Vec::from_iter(tags.into_iter().map(excerpt)).join(", "))
        }
        _ => String::new(),
    };
    let search = format!(
        "Searches this server's {} tools, and returns the best {MOST_RESULTS} with their input schemas. \
         Search before you conclude that something cannot be done.{topics}",
        hidden.len()
    );
    let reading = format!("Calls a read-only tool that `{SEARCH}` has found. It changes nothing.");
    let writing = format!(
        "Calls a tool that `{SEARCH}` has found, and that may change or delete data. \
         For a read-only tool, use `{CALL_READ_ONLY}`."
    );
    let tool = |name, description, schema, is_read_only| {
        let annotations = ToolAnnotations::new().with_read_only_hint(is_read_only);
        ToolInfo::new(name, schema).with_description(description).with_annotations(annotations)
    };
    vec![
        tool(SEARCH, search, search_schema(), true),
        tool(CALL_READ_ONLY, reading, call_schema(), true),
        tool(CALL, writing, call_schema(), false),
    ]
}

fn search_schema() -> Value {
    let description =
        "A few words for what you want to do, such as \"close issue\", or a tool's name.";
    let query = json!({ "type": "string", "maxLength": 1000, "description": description });
    json!({ "type": "object", "properties": { "query": query }, "required": ["query"] })
}

fn call_schema() -> Value {
    let properties = json!({
        "name": { "type": "string", "description": "The tool's name." },
        "arguments": {
            "type": "object",
            "additionalProperties": true,
            "description": "The tool's arguments, as its `inputSchema` describes them.",
        },
    });
    json!({ "type": "object", "properties": properties, "required": ["name"] })
}
