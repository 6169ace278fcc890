//! What the model can do with notes.

use std::time::Duration;

use mcp_core::{middleware::ConcurrencyLimit, prelude::*};

use super::notebook::{Note, Notebook, Summary};

const ONE_LINE: &str = r"^[^\r\n]*$";
/// An export stops once it holds this much text, since hosts and servers bound a message's size.
const EXPORT_BYTES: usize = 4 << 20;

pub fn router() -> Router {
    Router::new()
        .tool::<search>()
        .tool::<read>()
        .tool::<create>()
        .tool::<update>()
        .tool::<delete>()
        .tool::<export>()
}

#[data]
struct Found {
    notes: Vec<Summary>,
}

/// Finds notes by the words in their title and text, the best match first.
#[tool(read_only, open_world = false)]
async fn search(
    notebook: &Notebook,
    /// Words, or their beginnings, that must all occur. Leave it out for the newest notes.
    #[arg(default, max_length = 200)]
    query: String,
    #[arg(default = 10, min = 1, max = 50)] limit: u32,
) -> Result<Json<Found>> {
    let notes = match query.trim() {
        "" => notebook.before(i64::MAX, limit).await?,
        words => notebook.search(words, limit).await?,
    };
    Ok(Json(Found { notes }))
}

/// Reads a whole note.
#[tool(read_only, open_world = false)]
async fn read(notebook: &Notebook, id: i64) -> Result<Json<Note>> {
    Ok(Json(notebook.get(id).await?.ok_or_else(|| missing(id))?))
}

/// Writes a new note.
// A call that was dropped while SQLite writes would change a note and tell nobody.
#[tool(destructive = false, open_world = false, finish_on_cancel)]
async fn create(
    notebook: &Notebook,
    /// One line.
    #[arg(min_length = 1, max_length = 200, pattern = ONE_LINE)]
    title: String,
    /// The text, in Markdown.
    #[arg(default, max_length = 100_000)]
    body: String,
) -> Result<Json<Note>> {
    Ok(Json(notebook.create(title, body).await?))
}

/// Replaces a note's title, its text, or both.
#[tool(destructive, open_world = false)]
async fn update(
    notebook: &Notebook,
    id: i64,
    /// One line.
    #[arg(min_length = 1, max_length = 200, pattern = ONE_LINE)]
    title: Option<String>,
    /// The whole new text, in Markdown.
    #[arg(max_length = 100_000)]
    body: Option<String>,
) -> Result<Json<Note>> {
    if title.is_none() && body.is_none() {
        return Err(Error::new("Give a new `title`, a new `body`, or both."));
    }
    Ok(Json(notebook.update(id, title, body).await?.ok_or_else(|| missing(id))?))
}

/// Deletes a note for good, if the user confirms it.
#[tool(destructive, open_world = false)]
async fn delete(notebook: &Notebook, ask: &Ask, id: i64) -> Result<String> {
    let note = notebook.get(id).await?.ok_or_else(|| missing(id))?;
    // If the note changes while the user thinks, they are asked again.
    let question = ask.confirm(format!("Delete note {id}, “{}”?", note.title)).bind(&note.revision);
    if !question.await? {
        Ok(format!("The user did not confirm, so note {id} was kept."))
    } else if notebook.delete(&note).await? {
        Ok(format!("Deleted note {id}."))
    } else {
        Err(Error::new(format!("Note {id} has just changed, so this call did not delete it.")))
    }
}

#[data]
struct Export {
    notes: Vec<Note>,
    /// If there are more notes than one result holds, the `after` that gets the next ones.
    next: Option<i64>,
}

/// Exports all notes in full, the oldest first.
// Each export holds its notes in memory, so only a few run at once.
#[tool(task, read_only, open_world = false, layer = ConcurrencyLimit::new(4).wait(Duration::from_secs(60)))]
async fn export(
    notebook: &Notebook,
    progress: &Progress,
    /// Starts after the note with this id.
    #[arg(default = 0)]
    after: i64,
) -> Result<Json<Export>> {
    let total = notebook.count_after(after).await?;
    let (mut notes, mut last, mut bytes) = (Vec::new(), after, 0);
    loop {
        // Other calls get their turn at the database between batches.
        let batch = notebook.after(last, 20).await?;
        if batch.is_empty() {
            return Ok(Json(Export { notes, next: None }));
        }
        for note in batch {
            if bytes >= EXPORT_BYTES {
                return Ok(Json(Export { notes, next: Some(last) }));
            }
            (last, bytes) = (note.id, bytes + note.title.len() + note.body.len());
            notes.push(note);
        }
        progress.report_with(total.min(notes.len() as i64), total, "Exporting notes");
    }
}

fn missing(id: i64) -> Error {
    Error::new(format!("There is no note {id}. `search` finds the ids."))
}
