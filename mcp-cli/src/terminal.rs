//! All output. A server's text is not trusted, so nothing in it can steer the terminal.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use mcp_core::{
    RawJson,
    model::{LogParams, ProgressParams},
};
use serde::Serialize;

const BAR_STEPS: u16 = 1000;

/// Control characters, and those that turn the direction of text around.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, kept: &[char]) -> String {
    let escape = |character: char| match is_unsafe(character) && !kept.contains(&character) {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Safe text that cannot pass for a line of our own.
pub fn line(text: &str) -> String {
    escaped(text, &[])
}

fn lines(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Prints to stdout.
pub fn print(text: &str) -> Result<()> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write_out(&(lines(text) + end))
}

/// Prints one line of a report, after a `label` that has `style` on a terminal.
pub fn print_finding(label: &str, style: Style, text: &str) -> Result<()> {
    write_out(&format!("{} {}\n", style.apply_to(format!("{label:8}")), line(text)))
}

/// Passes on to stderr what the user's own compiler or server has written.
pub fn pass_on(bytes: &[u8]) {
    let _nobody_reads = io::stderr().write_all(bytes);
}

/// A reader that has had enough, such as `head`, is no failure.
fn write_out(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a value on one line.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = RawJson::new(value)?;
    // Inside a string these are escaped already.
    print_json_text(&json.as_str().replace(['\n', '\r', '\t'], " "))
}

/// Prints the same JSON, with JSON's own escapes.
pub fn print_json_text(json: &str) -> Result<()> {
    let escape = |character: char| match is_unsafe(character) && character != '\n' {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.to_string(),
    };
    print(&json.chars().map(escape).collect::<String>())
}

/// Aligns columns under their `heads`. On a terminal the last one is cut to fit.
pub fn table(heads: [&str; 3], rows: Vec<[String; 3]>) -> String {
    let rows: Vec<_> = [heads.map(String::from)]
        .into_iter()
        .chain(rows)
        .map(|row| row.map(|cell| line(&cell)))
        .collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    // One long cell must not push all others off the screen.
    let widths = [0, 1].map(|column| width(column).unwrap_or_default().min(44));
    let screen = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    let row = |row: &[String; 3]| {
        let [first, second] =
            [0, 1].map(|column| pad_str(&row[column], widths[column], Alignment::Left, None));
        let start = format!("{first}  {second}  ");
        let room = screen.saturating_sub(measure_text_width(&start)).max(20);
        format!("{start}{}", truncate_str(&row[2], room, "…")).trim_end().to_owned() + "\n"
    };
    rows.iter().map(row).collect()
}

/// Stderr. If that is a terminal, it ends in a bar once there is progress.
#[derive(Clone)]
pub struct Terminal {
    screen: Arc<Mutex<Screen>>,
    /// True with `--json`.
    pub wants_json: bool,
}

#[derive(Default)]
struct Screen {
    bar: Option<ProgressBar>,
    is_asking: bool,
}

impl Terminal {
    pub fn new(wants_json: bool) -> Self {
        Self { screen: Arc::default(), wants_json }
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Shows a spinner until [`clear`](Self::clear).
    pub fn spin(&self, work: &str) {
        let bar = ProgressBar::new_spinner().with_message(line(work));
        bar.enable_steady_tick(Duration::from_millis(100));
        self.screen().bar.replace(bar).inspect(ProgressBar::finish_and_clear);
    }

    pub fn advance(&self, progress: &ProgressParams) {
        let mut screen = self.screen();
        if screen.is_asking {
            return;
        }
        let bar = screen.bar.get_or_insert_with(|| ProgressBar::new(BAR_STEPS.into()));
        let share =
            progress.total.filter(|total| *total > 0.0).map(|total| progress.progress / total);
        let template = if share.is_some() {
            "{bar:30} {percent:>3}% {wide_msg}"
        } else {
            "{spinner} {wide_msg}"
        };
        bar.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        bar.update(|state| {
            state.set_pos((share.unwrap_or_default() * f64::from(BAR_STEPS)) as u64)
        });
        bar.set_message(line(progress.message.as_deref().unwrap_or_default()));
    }

    pub fn clear(&self) {
        self.screen().bar.take().inspect(ProgressBar::finish_and_clear);
    }

    pub fn log(&self, message: &LogParams) {
        let text = message.data.as_str().map_or_else(|| message.data.to_string(), String::from);
        self.note(&format!("{}: {text}", format!("{:?}", message.level).to_lowercase()));
    }

    /// Writes one line above the bar.
    pub fn note(&self, text: &str) {
        self.write_line(&line(text));
    }

    pub fn warn(&self, text: &str) {
        let label = Style::new().for_stderr().yellow().bold().apply_to("warning:");
        self.write_line(&format!("{label} {}", line(text)));
    }

    /// Reports a failure. All its lines but the first are indented, so that none passes for ours.
    pub fn error(&self, text: &str) {
        let label = Style::new().for_stderr().red().bold().apply_to("error:");
        self.write_line(&format!("{label} {}", lines(text.trim_end()).replace('\n', "\n  ")));
    }

    fn write_line(&self, text: &str) {
        let write = || writeln!(io::stderr(), "{text}");
        let _nobody_reads = self.screen().bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    /// Shows `prompt`, and waits for a line. `None` at the end of the input.
    pub fn ask(&self, prompt: &str) -> Option<String> {
        self.screen().is_asking = true;
        self.clear();
        let _nobody_reads = write!(io::stderr(), "{} ", lines(prompt));
        let answer = io::stdin().lines().next().and_then(Result::ok);
        self.screen().is_asking = false;
        answer
    }
}
