//! Pass pipelines, in the text of `--pass-pipeline` and `Pass::printAsTextualPipeline`.

use std::fmt::{self, Display, Formatter};

use crate::ir::{Context, Operation};
use crate::print::Renderer;
use crate::secrets::{MASK, mask_text};
use crate::target::Addr;

/// Deeper than any IR that passes are nested over.
const MAX_DEPTH: usize = 1000;

/// An `OpPassManager`: `func.func(cse,canonicalize{top-down=true})`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    /// The name of the ops that it runs on, or `any`.
    pub anchor: String,
    pub elements: Vec<Element>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element {
    /// A pass's flag, and perhaps its options in braces. Only the pass knows their syntax.
    Pass(String),
    Nested(Pipeline),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the pipeline's brackets do not match at byte {0}")]
pub struct PipelineError(usize);

impl Pipeline {
    /// Runs `elements` on ops like `op`, starting from the root around it.
    pub fn around(op: Operation, elements: Vec<Element>) -> Self {
        let nest =
            |op: Operation, elements: Vec<_>| Self { anchor: op.name().to_string(), elements };
        (op.ancestors().skip(1))
            .fold(nest(op, elements), |inner, op| nest(op, vec![Element::Nested(inner)]))
    }

    /// From the value of `--pass-pipeline`.
    pub fn parse(text: &str) -> Option<Self> {
        match <[_; 1]>::try_from(Element::parse_list(text).ok()?) {
            Ok([Element::Nested(pipeline)]) => Some(pipeline),
            _ => None,
        }
    }

    /// Each pass's text, in order.
    pub fn passes(&self) -> Vec<&str> {
        let passes = self.elements.iter().flat_map(|element| match element {
            Element::Pass(text) => vec![text.as_str()],
            Element::Nested(inner) => inner.passes(),
        });
        passes.collect()
    }

    /// The class of a pass that has no flag, and so cannot be asked for.
    pub fn unnamed_pass(&self) -> Option<&str> {
        self.passes()
            .into_iter()
            .find_map(|text| text.strip_prefix("unknown<")?.split('{').next()?.strip_suffix('>'))
    }

    /// Keeps the passes that `keep` accepts, in order, and the nesting that they need.
    pub fn retain(&mut self, keep: &mut dyn FnMut(&str) -> bool) {
        self.elements.retain_mut(|element| match element {
            Element::Pass(text) => keep(text),
            Element::Nested(inner) => {
                inner.retain(keep);
                !inner.elements.is_empty()
            }
        });
    }

    /// The same with [`MASK`] for each secret among the options of its passes.
    pub fn masked(&self) -> Self {
        let mask = |element: &Element| match element {
            Element::Pass(text) => Element::Pass(mask_options(text)),
            Element::Nested(inner) => Element::Nested(inner.masked()),
        };
        Self { anchor: self.anchor.clone(), elements: self.elements.iter().map(mask).collect() }
    }

    /// What stands between its parentheses.
    pub fn body(&self) -> String {
        self.elements.iter().map(Element::to_string).collect::<Vec<_>>().join(",")
    }
}

impl Element {
    /// Asks a pass or an adaptor to spell itself. Unlike a `PassName`, the text is not escaped.
    pub fn of_pass(cx: &Context, pass: Addr, renderer: &Renderer) -> Option<Vec<Self>> {
        let text = renderer.sandbox(cx)?.pass_info(pass).ok()?.pipeline;
        Self::parse_list(&String::from_utf8_lossy(&text)).ok()
    }

    /// What one pass or one adaptor prints for itself, or a whole pass manager for its passes.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, PipelineError> {
        let mut open: Vec<Pipeline> = Vec::new();
        let (mut elements, mut start, mut at) = (Vec::new(), 0, 0);
        loop {
            let word = || text[start..at].trim().to_owned();
            match text.as_bytes().get(at) {
                Some(b'{') => at = closing(text, at, *b"{}")?,
                // A pass without a flag prints as `unknown<Class>`.
                Some(b'<') => at = closing(text, at, *b"<>")?,
                Some(b'(') if open.len() == MAX_DEPTH => return Err(PipelineError(at)),
                Some(b'(') => {
                    open.push(Pipeline { anchor: word(), elements: std::mem::take(&mut elements) });
                    start = at + 1;
                }
                end @ (Some(b',' | b')') | None) => {
                    elements.extend(Some(word()).filter(|it| !it.is_empty()).map(Self::Pass));
                    start = at + 1;
                    match end {
                        Some(b')') => {
                            let mut inner = open.pop().ok_or(PipelineError(at))?;
                            std::mem::swap(&mut inner.elements, &mut elements);
                            elements.push(Self::Nested(inner));
                        }
                        None if open.is_empty() => return Ok(elements),
                        None => return Err(PipelineError(at)),
                        _ => {}
                    }
                }
                Some(_) => {}
            }
            at += 1;
        }
    }
}

/// Unlike [`mask_text`], it leaves the brackets whole. A switch or a small number is no secret
/// whatever its name, and passes do have options such as `num-tokens`.
fn mask_options(mut text: &str) -> String {
    let mut masked = String::new();
    while let Some((before, rest)) = text.split_once('=') {
        masked.extend([before, "="]);
        let mut depth = 0;
        let is_end = |c: char| {
            depth += i64::from("{(".contains(c)) - i64::from("})".contains(c));
            depth < 0 || depth == 0 && c == ' '
        };
        let (value, after) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
        let name = before.rsplit([' ', '{', '(', ',']).next().unwrap_or(before);
        let is_plain = matches!(value, "" | "true" | "false") || value.parse::<i16>().is_ok();
        text = after;
        if !is_plain && mask_text(&format!("{name}=x")).ends_with(MASK) {
            masked.push_str(MASK);
        } else if value.contains(['{', '(']) && value.contains('=') {
            // It may hold pipelines, whose options come next.
            text = rest;
        } else {
            masked.push_str(&mask_text(value));
        }
    }
    masked + text
}

/// Where the bracket at `start` is closed. Like MLIR, it counts those in quotes too.
fn closing(text: &str, start: usize, [open, close]: [u8; 2]) -> Result<usize, PipelineError> {
    let mut depth = 0;
    let len = text.bytes().skip(start).position(|byte| {
        depth += i64::from(byte == open) - i64::from(byte == close);
        depth == 0
    });
    len.map(|len| start + len).ok_or(PipelineError(start))
}

impl Display for Pipeline {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.anchor, self.body())
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass(text) => f.write_str(text),
            Self::Nested(inner) => inner.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Pipeline {
        Pipeline { anchor: "m".into(), elements: Element::parse_list(text).unwrap() }
    }

    #[test]
    fn options_and_class_names_are_opaque() {
        let inline = "inline{default-pipeline=canonicalize op-pipelines={a.b(cse,x{y=1}),c.d()} }";
        let unnamed = "unknown<(anonymous namespace)::P<int, long>>";
        let pipeline = parse(&format!("f.g({inline}, any(cse)),\n h.i(),{unnamed}"));
        assert_eq!(pipeline.passes(), [inline, "cse", unnamed]);
        assert_eq!(pipeline.to_string(), format!("m(f.g({inline},any(cse)),h.i(),{unnamed})"));
    }

    #[test]
    fn dropping_passes_drops_their_nesting() {
        let mut pipeline = parse("a(b(x),y),c(x),z");
        pipeline.retain(&mut |pass| pass != "x");
        assert_eq!(pipeline.to_string(), "m(a(y),z)");
    }

    #[test]
    fn masks_secrets_and_keeps_the_brackets() {
        let given = "a{key= tokens=4 token=t},f(b{p={g(c{secret={x y}})} u=http://me:p@h})";
        let wanted = "m(a{key= tokens=4 token=*},f(b{p={g(c{secret=*})} u=http://me:*@h}))";
        assert_eq!(parse(given).masked().to_string().replace(MASK, "*"), wanted);
    }

    #[test]
    fn unmatched_brackets_are_refused() {
        for (text, at) in [("a(b", 3), ("a)", 1), ("a{b={}", 1)] {
            assert_eq!(Element::parse_list(text), Err(PipelineError(at)));
        }
    }

    proptest::proptest! {
        #[test]
        fn what_parses_prints_as_it_parses(text in "[aé(){}<>, ]{0,12}") {
            if Element::parse_list(&text).is_ok() {
                let pipeline = parse(&text);
                assert_eq!(parse(&pipeline.body()), pipeline);
            }
        }
    }
}
