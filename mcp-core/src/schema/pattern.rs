//! Makes a `pattern` mean the same to hosts and to the server's own check.
//!
//! JSON Schema uses ECMA-262 patterns with the flag `u`. Authors write the syntax of Rust's
//! `regex`, and the server runs `regex-lite`. The three differ in syntax, and in `\s` and `.`.

use std::convert::Infallible;

use regex_lite::Regex;
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetBinaryOp, ClassSetItem, Group,
    GroupKind, HexLiteralKind, Literal, LiteralKind, Span, SpecialLiteralKind, parse::Parser,
};

/// The only characters that a backslash may escape in ECMA-262, besides `-` inside a class.
const SYNTAX_CHARACTERS: &str = r"^$\.*+?()[]{}|/";

/// What `\s` and `\S` match in ECMA-262, as the inside of a class. `regex-lite` knows only ASCII.
const SPACE: &str =
    r"\t-\r\x20\xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}";
const NOT_SPACE: &str = concat!(
    r"\x00-\x08\x0E-\x1F\x21-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}",
    r"\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}",
);
/// What `.` matches in ECMA-262.
const NOT_A_LINE_END: &str = r"[^\n\r\x{2028}\x{2029}]";

/// A pattern that is compiled for the server's own check.
#[derive(Debug)]
pub(super) struct Pattern {
    pub source: String,
    pub regex: Regex,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(&for_checking(source))
            .map_err(|error| format!("the pattern `{source}` cannot be used: {error}"))?;
        Ok(Self { source: source.to_owned(), regex })
    }
}

/// Translates `source` for JavaScript. Returns `None` if no translation is sure to be right.
pub(crate) fn for_hosts(source: &str) -> Option<String> {
    let found = Differences::of(source).filter(|found| !found.is_untranslatable)?;
    Some(apply(source, found.for_hosts))
}

/// Translates `source` for `regex-lite`, so that `\s` and `.` match what they do in JavaScript.
fn for_checking(source: &str) -> String {
    let Some(mut found) = Differences::of(source) else { return source.to_owned() };
    // A pattern with flags is valid only in Rust, where `(?s)` decides what a dot matches.
    if found.has_flags {
        found.for_checking.retain(|(_, replacement)| replacement != NOT_A_LINE_END);
    }
    apply(source, found.for_checking)
}

/// Returns true if JavaScript is known to reject `source`, or to give it another meaning.
pub(crate) fn is_foreign_to_javascript(source: &str) -> bool {
    Differences::of(source).is_some_and(|found| found.is_foreign)
}

/// A span of the pattern, and its replacement.
type Edit = (Span, String);

fn apply(source: &str, edits: Vec<Edit>) -> String {
    let mut edited = source.to_owned();
    for (span, replacement) in edits.into_iter().rev() {
        edited.replace_range(span.start.offset..span.end.offset, &replacement);
    }
    edited
}

/// Where a pattern differs between the dialects. The edits are in the order of the source.
#[derive(Default)]
struct Differences<'a> {
    source: &'a str,
    for_hosts: Vec<Edit>,
    for_checking: Vec<Edit>,
    is_foreign: bool,
    is_untranslatable: bool,
    has_flags: bool,
}

impl<'a> Differences<'a> {
    /// Returns `None` if `source` is not valid in Rust's syntax, which lacks look-around.
    fn of(source: &'a str) -> Option<Self> {
        let Ok(found) =
            ast::visit(&Parser::new().parse(source).ok()?, Self { source, ..Self::default() });
        Some(found)
    }

    fn translate(&mut self, span: Span, replacement: impl Into<String>) {
        self.is_foreign = true;
        self.for_hosts.push((span, replacement.into()));
    }

    fn only_in_rust(&mut self) {
        self.is_foreign = true;
        self.is_untranslatable = true;
    }

    fn flags(&mut self) {
        self.has_flags = true;
        self.only_in_rust();
    }

    fn group(&mut self, group: &Group) {
        match &group.kind {
            // Python needs `(?P<name>` and JavaScript `(?<name>`. Validation uses no names.
            GroupKind::CaptureName { starts_with_p, .. } => {
                self.is_foreign |= *starts_with_p;
                let opening = Span::new(group.span.start, group.ast.span().start);
                self.for_hosts.push((opening, "(".to_owned()));
            }
            GroupKind::NonCapturing(flags) if !flags.items.is_empty() => self.flags(),
            GroupKind::NonCapturing(_) | GroupKind::CaptureIndex(_) => {}
        }
    }

    fn literal(&mut self, &Literal { span, ref kind, c: character }: &Literal, in_class: bool) {
        let can_escape = SYNTAX_CHARACTERS.contains(character) || (in_class && character == '-');
        let is_portable = match kind {
            // In JavaScript, `[--a]` is a range.
            LiteralKind::Verbatim if in_class => {
                character != ']' && !self.source[span.start.offset..].starts_with("--")
            }
            LiteralKind::Verbatim => !"]{}".contains(character),
            LiteralKind::Meta | LiteralKind::Superfluous => can_escape,
            LiteralKind::Special(special) => *special != SpecialLiteralKind::Bell,
            LiteralKind::HexFixed(hex) => *hex != HexLiteralKind::UnicodeLong,
            LiteralKind::HexBrace(hex) => *hex == HexLiteralKind::UnicodeShort,
            LiteralKind::Octal => false,
        };
        match character {
            _ if is_portable => {}
            _ if can_escape => self.translate(span, format!("\\{character}")),
            _ if character.is_control() => {
                self.translate(span, format!("\\x{:02X}", u32::from(character)))
            }
            _ => self.translate(span, character),
        }
    }
}

fn space_ranges(class: &ClassPerl) -> Option<&'static str> {
    (class.kind == ClassPerlKind::Space).then_some(if class.negated { NOT_SPACE } else { SPACE })
}

impl ast::Visitor for Differences<'_> {
    type Output = Self;
    type Err = Infallible;

    fn finish(self) -> Result<Self, Infallible> {
        Ok(self)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        match node {
            Ast::Flags(_) => self.flags(),
            Ast::Group(group) => self.group(group),
            Ast::Literal(literal) => self.literal(literal, false),
            Ast::Dot(span) => self.for_checking.push((**span, NOT_A_LINE_END.to_owned())),
            Ast::ClassPerl(class) => {
                if let Some(ranges) = space_ranges(class) {
                    self.for_checking.push((class.span, format!("[{ranges}]")));
                }
            }
            // The dialects name Unicode's properties differently.
            Ast::ClassUnicode(_) => self.is_untranslatable = true,
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartText => self.translate(assertion.span, "^"),
                AssertionKind::EndText => self.translate(assertion.span, "$"),
                AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::WordBoundary
                | AssertionKind::NotWordBoundary => {}
                _ => self.only_in_rust(),
            },
            // JavaScript refuses `a++`, `^*` and `a{1, 2}`.
            Ast::Repetition(repetition) => {
                let Span { start, end } = repetition.op.span;
                if matches!(*repetition.ast, Ast::Repetition(_) | Ast::Assertion(_))
                    || self.source[start.offset..end.offset].contains(char::is_whitespace)
                {
                    self.only_in_rust();
                }
            }
            Ast::Empty(_) | Ast::ClassBracketed(_) | Ast::Alternation(_) | Ast::Concat(_) => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        match item {
            ClassSetItem::Literal(literal) => self.literal(literal, true),
            ClassSetItem::Range(range) => {
                self.literal(&range.start, true);
                self.literal(&range.end, true);
            }
            ClassSetItem::Perl(class) => {
                if let Some(ranges) = space_ranges(class) {
                    self.for_checking.push((class.span, ranges.to_owned()));
                }
            }
            ClassSetItem::Ascii(_) => self.only_in_rust(),
            ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => self.is_untranslatable = true,
            ClassSetItem::Empty(_) | ClassSetItem::Union(_) => {}
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<(), Infallible> {
        self.is_untranslatable = true;
        Ok(())
    }
}
