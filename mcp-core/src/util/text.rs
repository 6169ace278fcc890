//! Wording that error messages share.

/// The start of a caller's text, short enough for a message and on one line.
pub(crate) fn excerpt(text: &str) -> String {
    shorten(text, 80)
}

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

/// `a, b or c`, where `word` is "or".
pub(crate) fn join(parts: impl IntoIterator<Item = impl ToString>, word: &str) -> String {
    let parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    match parts.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {word} {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// Names longer than any that the protocol allows resemble nothing, which bounds the work.
const LONGEST_NAME: usize = 128;

/// A sentence that names the candidate nearest to `asked`, or nothing if there is none.
pub(crate) fn suggest<'a>(asked: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let asked = shorten(asked, LONGEST_NAME).to_ascii_lowercase();
    let scored = candidates.map(|name| (strsim::jaro(&asked, &name.to_ascii_lowercase()), name));
    match scored.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((_, name)) => format!(" The nearest is `{name}`."),
        None => String::new(),
    }
}

/// How far `given` is from `known`, if it looks like an attempt at it. Another case is nearest,
/// then a typo, then some of its words.
pub(crate) fn resemblance(given: &str, known: &str) -> Option<usize> {
    if given.len() > LONGEST_NAME {
        return None;
    }
    let (given_words, known_words) = (words(given), words(known));
    let (given, known) = (given_words.concat(), known_words.concat());
    let typos = match known.len().min(given.len()) {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    let within = |part: &[String], whole: &[String], spare: usize| {
        !part.is_empty()
            && whole.len() <= part.len().saturating_add(spare)
            && part.iter().all(|word| whole.contains(word))
    };
    let shares_words = within(&given_words, &known_words, usize::MAX)
        || (known.len() > 2 && within(&known_words, &given_words, 1));
    let distance = strsim::osa_distance(&given, &known);
    (distance <= typos).then_some(distance).or(shares_words.then_some(usize::MAX))
}

/// Gives the lower-case words of a name in snake, kebab or camel case.
pub(crate) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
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
