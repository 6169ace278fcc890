//! Lists the quirks of particular hosts, and what Tenon does about each.

mod checks;
mod table;
mod warnings;
mod workarounds;

pub use self::warnings::Warning;
pub(crate) use self::workarounds::{fit_result, is_added_by_host, needs_structured_text};

use self::checks::ListedTool;
use crate::util::json::Members;

/// One way in which a host departs from the specification, or accepts less than it allows.
struct Quirk {
    host: &'static str,
    /// The version in which the quirk was seen. `None` if it is known from public reports.
    version: Option<&'static str>,
    /// What happens. For a warning this is the message, and `{}` stands for what was found.
    reason: &'static str,
    remedy: Remedy,
}

enum Remedy {
    /// Ignore an argument that the host adds. The function gets its key, and all the arguments.
    IgnoreArgument(fn(&str, &Members<'_>) -> bool),
    /// Adjust results for the client of this name, so that it cannot misread their first text.
    StructureText(&'static str),
    /// Work around the quirk for every client, since a proxy hides the client's name.
    ForAllClients,
    /// Warn the author of each tool for which the function returns true.
    Warn(fn(&ListedTool<'_>) -> bool),
    /// Warn the author once for each finding that the function returns.
    WarnOfEach(fn(&ListedTool<'_>) -> Vec<String>),
    /// Warn the author of a prompt that refuses placeholders such as `$1` as its arguments.
    WarnOfPlaceholders,
}
