//! One caller's notes. Handlers reach the database only through this, so none can forget the owner.

use mcp_core::{Needs, model::Completion, prelude::*};
use rusqlite::{
    Row,
    TransactionBehavior::{self, Deferred, Immediate},
    params_from_iter,
    types::Value,
};

use super::database::Database;

#[data]
pub struct Note {
    pub id: i64,
    pub title: String,
    /// The text, in Markdown.
    pub body: String,
    /// It starts at 1, and each change adds 1.
    pub revision: i64,
    /// When it last changed, as RFC 3339.
    pub updated: String,
}

#[data]
pub struct Summary {
    pub id: i64,
    pub title: String,
    /// A short part of the text.
    pub excerpt: String,
}

pub fn uri(id: i64) -> String {
    format!("note://{id}")
}

pub struct Notebook {
    database: State<Database>,
    owner: Caller,
    /// Its notices reach only the owner.
    catalog: Catalog,
}

impl FromContext for Notebook {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self {
            database: State::from_context(cx).await?,
            owner: cx.caller().clone(),
            catalog: Catalog::from_context(cx).await?.only_for(cx.caller()),
        })
    }

    fn needs(needs: &mut Needs) {
        needs.add::<State<Database>>();
        needs.add::<Catalog>();
    }
}

impl Notebook {
    pub async fn create(&self, title: String, body: String) -> Result<Note> {
        let sql = "INSERT INTO notes (owner, title, body) VALUES (?1, ?2, ?3) RETURNING *";
        let created = self.change(sql, [title.into(), body.into()]).await?;
        Ok(created.ok_or("The note was not stored.")?)
    }

    pub async fn update(
        &self,
        id: i64,
        title: Option<String>,
        body: Option<String>,
    ) -> Result<Option<Note>> {
        let sql = "UPDATE notes
            SET title = coalesce(?3, title), body = coalesce(?4, body),
                revision = revision + 1, updated = strftime('%Y-%m-%dT%H:%M:%fZ')
            WHERE owner IS ?1 AND id = ?2 RETURNING *";
        self.change(sql, [id.into(), title.into(), body.into()]).await
    }

    /// Deletes the note unless it has changed since it was read, and says whether it did.
    pub async fn delete(&self, note: &Note) -> Result<bool> {
        let sql = "DELETE FROM notes WHERE owner IS ?1 AND id = ?2 AND revision = ?3 RETURNING *";
        Ok(self.change(sql, [note.id.into(), note.revision.into()]).await?.is_some())
    }

    pub async fn get(&self, id: i64) -> Result<Option<Note>> {
        let sql = "SELECT * FROM notes WHERE owner IS ?1 AND id = ?2";
        Ok(self.query(Deferred, sql, [id.into()], note).await?.pop())
    }

    /// The next notes in the order of their ids.
    pub async fn after(&self, id: i64, limit: u32) -> Result<Vec<Note>> {
        let sql = "SELECT * FROM notes WHERE owner IS ?1 AND id > ?2 ORDER BY id LIMIT ?3";
        self.query(Deferred, sql, [id.into(), limit.into()], note).await
    }

    pub async fn count_after(&self, id: i64) -> Result<i64> {
        let sql = "SELECT count(*) FROM notes WHERE owner IS ?1 AND id > ?2";
        Ok(self.query(Deferred, sql, [id.into()], |row| row.get::<_, i64>(0)).await?.iter().sum())
    }

    /// The notes that are older than `id`, the newest first.
    pub async fn before(&self, id: i64, limit: u32) -> Result<Vec<Summary>> {
        let sql = "SELECT id, title, substr(body, 1, 200) FROM notes
            WHERE owner IS ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
        self.query(Deferred, sql, [id.into(), limit.into()], summary).await
    }

    /// The notes in which each word of `text` starts some word, the best match first.
    pub async fn search(&self, text: &str, limit: u32) -> Result<Vec<Summary>> {
        let words = distinct_words(text)?;
        let Some(first) = words.first().map(|word| word.to_string()) else { return Ok(Vec::new()) };
        // Within quotes nothing is an operator.
        let phrases: Vec<_> =
            words.iter().map(|word| format!("\"{}\"*", word.replace('"', "\"\""))).collect();
        // FTS5's own `snippet` takes the square of the number of matches in a note.
        let sql = "SELECT id, notes.title,
                substr(notes.body, max(1, instr(lower(notes.body), lower(?3)) - 60), 200)
            FROM words JOIN notes ON id = words.rowid
            WHERE owner IS ?1 AND words MATCH ?2 ORDER BY bm25(words, 5, 1), id DESC LIMIT ?4";
        self.query(Deferred, sql, [phrases.join(" ").into(), first.into(), limit.into()], summary)
            .await
    }

    /// The ids that start with `text`, and then those of the titles that hold it: the first 100.
    pub async fn ids_like(&self, text: &str) -> Result<Completion> {
        let sql = "SELECT CAST(id AS TEXT), count(*) OVER () FROM notes
            WHERE owner IS ?1 AND (instr(id, ?2) = 1 OR instr(lower(title), lower(?2)))
            ORDER BY instr(id, ?2) <> 1, id LIMIT 100";
        let rows: Vec<(String, i64)> =
            self.query(Deferred, sql, [text.to_owned().into()], |row| row.try_into()).await?;
        let total = rows.first().map_or(0, |(_, total)| *total);
        Ok(Completion::new(rows.into_iter().map(|(id, _)| id).collect::<Vec<_>>())
            .with_total(total))
    }

    /// Runs a statement that changes at most one note, and tells the owner's clients.
    async fn change<const N: usize>(
        &self,
        sql: &'static str,
        values: [Value; N],
    ) -> Result<Option<Note>> {
        Ok(self.query(Immediate, sql, values, note).await?.pop().inspect(|note| {
            self.catalog.resource_updated(uri(note.id));
            self.catalog.list_changed(List::Resources);
        }))
    }

    /// `?1` is the owner, and `values` follow. `sql` is `'static`, so no input can be a part of it.
    async fn query<T: Send + 'static, const N: usize>(
        &self,
        behavior: TransactionBehavior,
        sql: &'static str,
        values: [Value; N],
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let owner = Value::from(self.owner.key().map(str::to_owned));
        let values = params_from_iter([owner].into_iter().chain(values));
        self.database
            .transact(behavior, move |db| db.prepare(sql)?.query_map(values, read)?.collect())
            .await
    }
}

/// The words of a search, each once. Ranking takes the square of their number, and every caller
/// waits for the database meanwhile.
fn distinct_words(text: &str) -> Result<Vec<&str>> {
    const MOST_WORDS: usize = 12;
    let mut words: Vec<&str> = Vec::new();
    // NUL would end the query early.
    for word in text.split(|c: char| c.is_whitespace() || c == '\0') {
        if !word.is_empty() && !words.iter().any(|known| known.eq_ignore_ascii_case(word)) {
            words.push(word);
        }
    }
    // To the index, `a-b` is two words.
    let parts = words.iter().flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    if parts.filter(|part| !part.is_empty()).count() > MOST_WORDS {
        return Err(Error::new(format!("Search for at most {MOST_WORDS} different words.")));
    }
    Ok(words)
}

fn note(row: &Row) -> rusqlite::Result<Note> {
    Ok(Note {
        id: row.get("id")?,
        title: row.get("title")?,
        body: row.get("body")?,
        revision: row.get("revision")?,
        updated: row.get("updated")?,
    })
}

fn summary(row: &Row) -> rusqlite::Result<Summary> {
    Ok(Summary { id: row.get(0)?, title: row.get(1)?, excerpt: row.get(2)? })
}
