//! A web page as Markdown.

use std::time::{Duration, Instant};
use std::{io, iter};

use dsh_http::Url;
use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use html5ever::tendril::TendrilSink;
use markup5ever_rcdom::{Handle, NodeData, RcDom};

/// The converter recurses, and its parser slows with the square of the depth.
const MAX_DEPTH: usize = 256;
const PARSE_TIME: Duration = Duration::from_secs(30);
const PIECE_BYTES: usize = 4096;
const STACK_BYTES: usize = 32 << 20;
const UNSEEN: [&str; 9] =
    ["head", "script", "style", "noscript", "template", "svg", "iframe", "select", "nav"];

/// Links are made absolute against `url`, since the reader has no page to resolve them in.
pub fn to_markdown(html: &str, url: Option<Url>) -> io::Result<String> {
    let convert = || {
        let page = parse(html)?;
        let base = base_of(&page).and_then(|base| Url::options().base_url(url.as_ref()).parse(&base).ok());
        let url = base.or(url);
        let options = Options {
            nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            ..Options::default()
        };
        htmd::HtmlToMarkdown::builder()
            .options(options)
            .skip_tags(UNSEEN.into())
            .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
                link(handlers, element, url.as_ref())
            })
            .add_handler(vec!["table"], super::table::table)
            .add_handler(vec!["sup", "del", "s"], keep_tag)
            .build()
            .convert(page)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, convert)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the converter failed")))
    })
}

/// Parses a piece at a time, so as to give up early: no cancellation reaches this thread.
fn parse(mut html: &str) -> io::Result<Handle> {
    let dom = RcDom::default();
    let (root, started) = (dom.document.clone(), Instant::now());
    let mut parser = html5ever::parse_document(dom, Default::default());
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
        let mut open = iter::successors(Some(root.clone()), |node| node.children.borrow().last().cloned());
        if open.nth(MAX_DEPTH + 2).is_some() {
            return Err(io::Error::other(format!("the page is nested over {MAX_DEPTH} deep")));
        } else if started.elapsed() > PARSE_TIME {
            return Err(io::Error::other("the page takes too long to parse"));
        }
    }
    Ok(parser.finish().document)
}

/// The address that the page says its links are relative to.
fn base_of(page: &Handle) -> Option<String> {
    let base = child(&child(&child(page, "html")?, "head")?, "base")?;
    let NodeData::Element { attrs, .. } = &base.data else { return None };
    let attributes = attrs.borrow();
    attributes.iter().find(|it| &*it.name.local == "href").map(|it| it.value.to_string())
}

fn child(node: &Handle, tag: &str) -> Option<Handle> {
    let children = node.children.borrow();
    children
        .iter()
        .find(|it| matches!(&it.data, NodeData::Element { name, .. } if &*name.local == tag))
        .cloned()
}

/// Without its tag, `2<sup>10</sup>` would be 210, and what is struck out would stand.
fn keep_tag(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let (tag, text) = (element.tag, handlers.walk_children_content(element.node, element.context));
    let kept = if text.trim().is_empty() { text } else { format!("<{tag}>{text}</{tag}>") };
    Some(kept.into())
}

fn link(handlers: &dyn Handlers, element: &Element, base: Option<&Url>) -> Option<HandlerResult> {
    let attribute = |name: &str| element.node.attr(name).map(|value| value.to_string());
    let (mark, text, target) = match element.tag {
        "img" => ("!", attribute("alt").unwrap_or_default(), attribute("src")),
        _ => ("", handlers.walk_children_content(element.node, element.context), attribute("href")),
    };
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let target = target
        .filter(|target| !(element.context.literal || words.is_empty() || target.starts_with('#')))
        .and_then(|target| Url::options().base_url(base).parse(&target).ok())
        .filter(|target| matches!(target.scheme(), "http" | "https" | "mailto"));
    let Some(target) = target else { return Some(text.into()) };
    let space = |present: bool| if present { " " } else { "" };
    let (before, after) = (space(text.starts_with(' ')), space(text.ends_with(' ')));
    let target = target.as_str().replace('(', "%28").replace(')', "%29");
    Some(format!("{before}{mark}[{words}]({target}){after}").into())
}
