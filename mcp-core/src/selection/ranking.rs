//! Ranks tools against a query, by BM25 over their names, descriptions, tags and arguments.

use std::{
    collections::{BTreeMap, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, OnceLock},
};

use bm25::{Embedder, EmbedderBuilder, Embedding, Scorer, TokenEmbedding, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};

use crate::{
    protocol::model::ToolInfo,
    service::filter::tags_in,
    util::{distinct, lock, text::words},
};

/// How many lists keep their index. Callers who see the same tools share one.
const MOST_INDEXES: usize = 8;
/// How much of a description is indexed. Its start says what the tool is for.
const DESCRIPTION_BYTES: usize = 2048;
/// How much a word of the details counts, beside one of the headline.
const DETAILS_WEIGHT: f32 = 0.25;
/// How many words of a query count.
const MOST_WORDS: usize = 32;
/// The verbs that tools are usually named with, and what people say for each.
const VERBS: [(&str, &[&str]); 5] = [
    ("get", &["show", "view", "display", "fetch", "retrieve"]),
    ("search", &["find", "lookup", "query"]),
    ("create", &["new", "make", "add"]),
    ("update", &["edit", "change", "modify"]),
    ("delete", &["remove", "erase"]),
];
/// Words that say nothing about a tool. With them, any sentence would match nearly every one.
const STOP_WORDS: [&str; 24] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "i", "in", "is", "it", "its",
    "of", "on", "or", "s", "that", "the", "this", "to", "with",
];

/// The indexes of the lists that were searched last.
#[derive(Default)]
pub(super) struct Indexes {
    hasher: RandomState,
    /// Each index with the hash of its documents, the most recently used first.
    recent: Mutex<VecDeque<(u64, Arc<Index>)>>,
}

impl Indexes {
    pub fn of(&self, tools: &[ToolInfo]) -> Arc<Index> {
        let documents: Vec<Document> = tools.iter().map(document).collect();
        let hash = self.hasher.hash_one(&documents);
        let mut recent = lock(&self.recent);
        let known = recent.iter().position(|(known, _)| *known == hash);
        let index =
            known.and_then(|at| recent.remove(at)).map(|(_, index)| index).unwrap_or_default();
        recent.push_front((hash, index.clone()));
        recent.truncate(MOST_INDEXES);
        drop(recent);
        index.0.get_or_init(|| Ranker::new(&documents));
        index
    }
}

/// Is built outside the lock of [`Indexes`], and only once if several searches need it.
#[derive(Default)]
pub(super) struct Index(OnceLock<Ranker>);

impl Index {
    /// Returns the positions of the best `count` among `tools`, and how many have a word of `query`.
    pub fn best(&self, query: &str, count: usize, tools: &[ToolInfo]) -> (Vec<usize>, usize) {
        let Ranker { embedder, scorer } = self.0.wait();
        let mut terms = embedder.embed(&with_other_spellings(query));
        terms.0 = distinct(terms.0);
        let mut matches = scorer.matches(&terms);
        let total = matches.len();
        // The scorer leaves equal scores in no fixed order. Among them, a tool that reads is the
        // more harmless guess.
        let least = matches.get(count).map_or(0.0, |first_left_out| first_left_out.score);
        matches.retain(|found| found.score >= least);
        let order = |position: usize| (!tools[position].is_read_only(), position);
        matches.sort_by(|a, b| b.score.total_cmp(&a.score).then(order(a.id).cmp(&order(b.id))));
        (matches.into_iter().take(count).map(|found| found.id).collect(), total)
    }
}

/// Returns the first words of `query`, and those that a tool's name may have in their place: another
/// verb, or two words as one, as `reopen` for "re-open".
fn with_other_spellings(query: &str) -> String {
    let mut words = words(query);
    words.truncate(MOST_WORDS);
    let joined = words.windows(2).map(<[String]>::concat);
    let verbs = VERBS.iter().filter(|(_, others)| words.iter().any(|it| others.contains(&&**it)));
    let others: Vec<String> = joined.chain(verbs.map(|(verb, _)| (*verb).to_owned())).collect();
    [words, others].concat().join(" ")
}

struct Ranker {
    embedder: Embedder<u64, Stems>,
    scorer: Scorer<usize, u64>,
}

impl Ranker {
    fn new(documents: &[Document]) -> Self {
        let fitted_to = |part: fn(&Document) -> &str| {
            let corpus: Vec<&str> = documents.iter().map(part).collect();
            EmbedderBuilder::with_tokenizer_and_fit_to_corpus(Stems, &corpus).build()
        };
        let (of_headline, embedder) = (fitted_to(|it| &it.headline), fitted_to(|it| &it.details));
        let mut scorer = Scorer::new();
        for (position, Document { headline, details }) in documents.iter().enumerate() {
            // An embedding repeats a word's whole weight each time that the word occurs.
            let weights = |words: Embedding<u64>| {
                BTreeMap::from_iter(words.0.iter().map(|it| (it.index, it.value)))
            };
            let mut all = weights(of_headline.embed(headline));
            for (word, weight) in weights(embedder.embed(details)) {
                *all.entry(word).or_default() += DETAILS_WEIGHT * weight;
            }
            let all = all.into_iter().map(|(index, value)| TokenEmbedding { index, value });
            scorer.upsert(&position, Embedding(all.collect()));
        }
        Self { embedder, scorer }
    }
}

/// The text by which a tool is found. BM25 favours short texts, so each part is weighed alone, and
/// a long description does not count against a fitting name.
#[derive(Hash)]
struct Document {
    /// The name, the title and the first line of the description.
    headline: String,
    details: String,
}

fn document(tool: &ToolInfo) -> Document {
    let description = tool.description.as_deref().unwrap_or_default().trim_start();
    let description = &description[..description.floor_char_boundary(DESCRIPTION_BYTES)];
    let (first_line, rest) = description.split_once('\n').unwrap_or((description, ""));
    let headline = [&*tool.name, &tool.name, tool.title.as_deref().unwrap_or_default(), first_line];
    let mut parts = vec![rest];
    let arguments = tool.input_schema["properties"].as_object().into_iter().flatten();
    parts.extend(arguments.take(MOST_WORDS).map(|(name, _)| name.as_str()));
    parts.extend(tags_in(&tool.meta).flat_map(|tag| [tag, tag]));
    Document { headline: headline.join(" "), details: parts.join(" ") }
}

/// Splits text and names in any case into words, and reduces each to its English stem.
struct Stems;

impl Tokenizer for Stems {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let stemmer = Stemmer::create(Algorithm::English);
        let mut stems = Vec::new();
        for word in words(text).iter().filter(|word| !STOP_WORDS.contains(&word.as_str())) {
            // Chinese and Japanese have no spaces, so each of their characters counts as a word.
            if word.contains(|character| matches!(character, '\u{3040}'..='\u{9fff}')) {
                stems.extend(word.chars().map(String::from));
            } else {
                stems.push(stemmer.stem(word).into_owned());
            }
        }
        stems
    }
}
