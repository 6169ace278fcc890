//! What is particular to one host: a table of quirks, and what Tenon does about each.

mod checks;
mod table;
mod warnings;
mod workarounds;

pub use self::warnings::Warning;
pub(crate) use self::workarounds::{fit_result, is_added_by_host, needs_structured_text};

use self::checks::Listed;
use crate::util::json::Members;

/// One way in which a host departs from the specification, or takes less than it allows.
struct Quirk {
    host: &'static str,
    /// The version that was seen to have it. `None` if it is known from public reports.
    version: Option<&'static str>,
    /// What happens. For a warning this is the message, and `{}` stands for what was found.
    reason: &'static str,
    remedy: Remedy,
}

enum Remedy {
    /// A call is not refused for this argument, given all of its arguments.
    IgnoreArgument(fn(&str, &Members<'_>) -> bool),
    /// The client of this name gets results whose first text it cannot misread.
    StructureText(&'static str),
    /// Every client gets what suits this one, since behind a proxy its name is unknown.
    ForAllClients,
    /// The author is warned of a tool that has this.
    Warn(fn(&Listed<'_>) -> bool),
    /// The same, once for each finding.
    WarnOfEach(fn(&Listed<'_>) -> Vec<String>),
    /// The author is warned of a prompt that refuses placeholders.
    WarnOfPlaceholders,
}
