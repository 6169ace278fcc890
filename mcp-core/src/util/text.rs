//! Wording that error messages share.

/// Shortens a peer's text to 80 characters on one line, for quoting in a message.
pub(crate) fn excerpt(text: &str) -> String {
    shorten(text, 80)
}

/// Cuts `text` after `limit` characters with an ellipsis, and escapes its control characters.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    let mut rest = text.chars();
    let mut short = String::new();
    for character in rest.by_ref().take(limit) {
        if character.is_control() {
            short.extend(character.escape_default());
        } else {
            short.push(character);
        }
    }
    if rest.next().is_some() {
        short.push('…');
    }
    short
}

/// Joins `parts` as in `a, b or c`, where "or" is the `conjunction`.
pub(crate) fn join(parts: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    match parts.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {conjunction} {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// The longest name that the protocol allows. Comparing no more than this bounds the work.
const LONGEST_NAME: usize = 128;

/// Returns a sentence that names the candidate most like `asked`, or "" if there are no candidates.
pub(crate) fn suggest<'a>(asked: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let asked = shorten(asked, LONGEST_NAME).to_ascii_lowercase();
    let scored = candidates.map(|name| (strsim::jaro(&asked, &name.to_ascii_lowercase()), name));
    match scored.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((_, name)) => format!(" The nearest is `{name}`."),
        None => String::new(),
    }
}

/// Returns the distance from `given` to `known`, if `given` looks like a mistake for it. A change
/// of case or separators is nearest, then a typo, then a name that shares words with `known`.
pub(crate) fn resemblance(given: &str, known: &str) -> Option<usize> {
    if given.len() > LONGEST_NAME {
        return None;
    }
    let (given_words, known_words) = (words(given), words(known));
    let (given, known) = (given_words.concat(), known_words.concat());
    let max_typos = match known.len().min(given.len()) {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    let is_subset = |part: &[String], whole: &[String], max_extra: usize| {
        !part.is_empty()
            && whole.len() <= part.len().saturating_add(max_extra)
            && part.iter().all(|word| whole.contains(word))
    };
    let shares_words = is_subset(&given_words, &known_words, usize::MAX)
        || (known.len() > 2 && is_subset(&known_words, &given_words, 1));
    let distance = strsim::osa_distance(&given, &known);
    (distance <= max_typos).then_some(distance).or(shares_words.then_some(usize::MAX))
}

/// Splits a name in snake, kebab or camel case into lower-case words.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for character in name.chars() {
        if character.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let parts = spaced.split(|character: char| !character.is_alphanumeric());
    parts.filter(|word| !word.is_empty()).map(String::from).collect()
}
