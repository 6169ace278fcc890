//! Evaluates arithmetic by recursive descent.

/// Each parenthesis and each power takes room on the stack.
const DEEPEST: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("Error at position {position}: {cause}.")]
pub struct Fault {
    /// In characters, from 1.
    position: usize,
    cause: String,
}

/// With an `x`, the text is a function: it can also have `x`, constants and functions such as `sin`,
/// and where it is undefined its value is NaN or infinite.
pub fn evaluate(text: &str, x: Option<f64>) -> Result<f64, Fault> {
    let mut parser = Parser { text, offset: 0, x };
    let value = parser.sum(0)?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    x: Option<f64>,
}

impl Parser<'_> {
    fn sum(&mut self, depth: usize) -> Result<f64, Fault> {
        self.chain(['+', '-'], |parser| parser.chain(['*', '/'], |parser| parser.signed(depth)))
    }

    /// Operands with `operators` between them, from left to right.
    fn chain(
        &mut self,
        operators: [char; 2],
        operand: impl Fn(&mut Self) -> Result<f64, Fault>,
    ) -> Result<f64, Fault> {
        let mut left = operand(self)?;
        while let Some(operator) = self.take(&operators) {
            let at = self.offset - 1;
            let right = operand(self)?;
            left = match operator {
                '+' => left + right,
                '-' => left - right,
                '*' => left * right,
                _ if right == 0.0 && self.x.is_none() => {
                    return Err(self.fault(at, "division by zero"));
                }
                _ => left / right,
            };
            if !left.is_finite() && self.x.is_none() {
                return Err(self.fault(at, "overflow, the result is too large for a 64-bit float"));
            }
        }
        Ok(left)
    }

    fn signed(&mut self, depth: usize) -> Result<f64, Fault> {
        let mut sign = 1.0;
        while let Some(symbol) = self.take(&['+', '-']) {
            sign *= if symbol == '-' { -1.0 } else { 1.0 };
        }
        let base = self.operand(depth)?;
        if self.x.is_none() || self.take(&['^']).is_none() {
            return Ok(sign * base);
        }
        Ok(sign * base.powf(self.signed(self.deeper(depth, "powers")?)?))
    }

    fn operand(&mut self, depth: usize) -> Result<f64, Fault> {
        match (self.peek(), self.x) {
            (Some('('), _) => self.parenthesized(depth),
            (Some(first), Some(x)) if first.is_ascii_alphabetic() => self.name(x, depth),
            _ => self.number(),
        }
    }

    fn parenthesized(&mut self, depth: usize) -> Result<f64, Fault> {
        self.take(&['(']).ok_or_else(|| self.expected("`(`"))?;
        let value = self.sum(self.deeper(depth, "parentheses")?)?;
        self.take(&[')']).ok_or_else(|| self.expected("an operator or `)`"))?;
        Ok(value)
    }

    fn deeper(&self, depth: usize, what: &str) -> Result<usize, Fault> {
        let cause = || format!("{what} nest deeper than {DEEPEST} levels");
        if depth < DEEPEST { Ok(depth + 1) } else { Err(self.fault(self.offset - 1, cause())) }
    }

    fn name(&mut self, x: f64, depth: usize) -> Result<f64, Fault> {
        let (start, rest) = (self.offset, &self.text[self.offset..]);
        let name = rest.split(|next: char| !next.is_ascii_alphabetic()).next().unwrap_or(rest);
        self.offset += name.len();
        let function: fn(f64) -> f64 = match name {
            "x" => return Ok(x),
            "pi" => return Ok(std::f64::consts::PI),
            "e" => return Ok(std::f64::consts::E),
            "sin" => f64::sin,
            "cos" => f64::cos,
            "tan" => f64::tan,
            "exp" => f64::exp,
            "ln" => f64::ln,
            "sqrt" => f64::sqrt,
            "abs" => f64::abs,
            _ => return Err(self.fault(start, format!("unknown name `{name}`"))),
        };
        Ok(function(self.parenthesized(depth)?))
    }

    fn number(&mut self) -> Result<f64, Fault> {
        if !self.peek().is_some_and(|first| first.is_ascii_digit() || first == '.') {
            let wanted =
                if self.x.is_some() { "a number, a name or `(`" } else { "a number or `(`" };
            return Err(self.expected(wanted));
        }
        let (start, mut previous) = (self.offset, ' ');
        let is_over = |next: char| {
            let is_exponent_sign = matches!((previous, next), ('e' | 'E', '+' | '-'));
            previous = next;
            !(next.is_ascii_digit() || matches!(next, '.' | 'e' | 'E') || is_exponent_sign)
        };
        self.offset =
            self.text[start..].find(is_over).map_or(self.text.len(), |length| start + length);
        match self.text[start..self.offset].parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            Ok(_) => Err(self.fault(start, "overflow, the number is too large for a 64-bit float")),
            Err(_) => {
                Err(self
                    .fault(start, "malformed number, expected one such as `12`, `0.5` or `1e-3`"))
            }
        }
    }

    /// The next character after white space.
    fn peek(&mut self) -> Option<char> {
        let rest = self.text[self.offset..].trim_start();
        self.offset = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn take(&mut self, symbols: &[char]) -> Option<char> {
        let symbol = self.peek().filter(|next| symbols.contains(next))?;
        self.offset += symbol.len_utf8();
        Some(symbol)
    }

    fn expected(&mut self, wanted: &str) -> Fault {
        let found =
            self.peek().map_or("the end".to_owned(), |found| format!("`{}`", found.escape_debug()));
        self.fault(self.offset, format!("expected {wanted}, found {found}"))
    }

    fn fault(&self, offset: usize, cause: impl Into<String>) -> Fault {
        Fault { position: self.text[..offset].chars().count() + 1, cause: cause.into() }
    }
}
