//! `tenon snapshot` and `tenon diff`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use console::Style;
use mcp_core::client::{Client, Difference, Snapshot};
use serde_json::json;

use super::{explain, session::Connection};
use crate::{
    Exit,
    files::TextFile,
    mistake,
    terminal::{self, Terminal, print_finding},
};

pub async fn print(client: &Client) -> Result<()> {
    terminal::print_json_text(&client.snapshot().await?.to_string())
}

pub async fn diff(file: &Path, connection: Connection, terminal: &Terminal) -> Result<()> {
    // Exit code 1 is kept for a change that can break a caller.
    let differences = compare(file, connection, terminal)
        .await
        .map_err(|error| if error.is::<Exit>() { error } else { mistake(explain(&error)) })?;
    let breaking = differences.iter().filter(|difference| difference.is_breaking).count();
    if terminal.wants_json {
        terminal::print_json(&json!({ "breaking": breaking > 0, "differences": differences }))?;
    } else if differences.is_empty() {
        print_finding("ok", Style::new().green(), "Nothing has changed.")?;
    } else {
        for difference in &differences {
            let (label, style) = match difference.is_breaking {
                true => ("breaking", Style::new().red()),
                false => ("changed", Style::new().yellow()),
            };
            print_finding(label, style, &difference.to_string())?;
        }
    }
    if breaking > 0 {
        bail!(
            "{breaking} of {} changes could break a caller; if they are meant, renew the file with `tenon snapshot`",
            differences.len()
        );
    }
    Ok(())
}

async fn compare(
    file: &Path,
    connection: Connection,
    terminal: &Terminal,
) -> Result<Vec<Difference>> {
    let name = file.display();
    let saved = TextFile::read(file)?
        .with_context(|| format!("there is no file {name}; `tenon snapshot` prints one"))?;
    let old: Snapshot = saved.text.parse().with_context(|| format!("cannot read {name}"))?;
    let new = connection.run(terminal, async |client| Ok(client.snapshot().await?)).await?;
    Ok(old.differences(&new))
}
